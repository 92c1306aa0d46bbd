import { compareText, partition } from "../../support/collections.ts";
import { problemsOf } from "../../support/problem.ts";
import type { Commit, History } from "./history.ts";
import { lastPublication, type Published, publishedAt, recordsIn } from "./published.ts";
import { isLater, type Publication } from "./record.ts";

// A person who reverts Topovar's commit takes the record back with the output, so the branch's tip alone looks as if
// the change had never been made. The revert shows only against the last commit that Topovar made: a record there is
// later than the one at the tip. What people write in their messages, and how they merge, plays no part.

export const TOPOLOGY_TRAILER = "Topovar-Topology";
/** A person's commit may copy Topovar's message, but it has another parent. */
const PARENT_TRAILER = "Topovar-Parent";
/** Each of Topovar's commits passes on the reverts before it, so a search never goes further back than the last one. */
const REVERTED_TRAILER = "Topovar-Reverted";
const REVERTED = new RegExp(`^${REVERTED_TRAILER}: ([0-9a-f]{40})(?: /(.*))?$`, "gm");

/** A repository that Topovar has never written to is searched this far back, and no further. */
const MAX_COMMITS_SEARCHED = 5000;

/** People have changed the records in a cluster's folder since Topovar's `commit`. */
export interface RevertMark {
  readonly commit: string;
  readonly prefix: string;
}

/** A change that Topovar published, and that a person has taken back. */
export interface Revert {
  readonly commit: string;
  readonly publication: Publication;
}

/** The places where there may be a revert. While the tip is Topovar's own commit, this reads nothing else. */
export async function revertMarks(history: History): Promise<RevertMark[]> {
  const { tip } = history;
  if (!tip) return [];
  const changedSince = async (commit: Commit | undefined): Promise<RevertMark[]> =>
    commit && commit !== tip ? (await tip.recordFolders(commit)).map((prefix) => ({ commit: commit.id, prefix })) : [];
  const marks: RevertMark[] = [];
  for (const own of await lastCommitsByTopovar(history, tip)) {
    marks.push(...(await changedSince(own)));
    for (const [, commit = "", prefix] of own.message.matchAll(REVERTED)) {
      // A trailer without a folder is about the whole repository.
      marks.push(...(prefix === undefined ? await changedSince(await history.find(commit)) : [{ commit, prefix }]));
    }
  }
  return marks;
}

/** A marked folder, as it was at Topovar's commit. */
export interface MarkedFolder extends RevertMark {
  /** Whose it was; undefined if nothing in it says. */
  readonly cluster: string | undefined;
  /** The last change of each workload. */
  readonly publications: readonly Publication[];
}

export async function readMarkedFolder(history: History, mark: RevertMark): Promise<MarkedFolder> {
  const commit = await history.find(mark.commit);
  // Topovar writes nothing in a folder that it cannot read, so there is nothing to revert in one.
  const then = await publishedAt(commit, mark.prefix).catch((error) => void problemsOf(error));
  if (!then) return { ...mark, cluster: undefined, publications: [] };
  const workloads = new Set([...then.workloads.keys(), ...then.removals.map((each) => each.workload)]);
  return {
    ...mark,
    cluster: (recordsIn(then)[0] ?? then.removals.at(-1))?.cluster,
    publications: [...workloads].flatMap((workload) => lastPublication(then, workload) ?? []),
  };
}

/** What the marked folders had that is later than what their cluster has now. The latest is first. */
export function revertsOf(folders: readonly MarkedFolder[], now: Published): Revert[] {
  return folders
    .flatMap(({ commit, publications }) => publications.map((publication) => ({ commit, publication })))
    .filter(({ publication }) => isLater(publication, lastPublication(now, publication.workload)))
    .sort((a, b) => compareText(b.publication.writtenAt, a.publication.writtenAt));
}

/** The trailers by which a later search knows Topovar's commit, and the reverts before it. */
export function historyTrailers(parent: string | undefined, marks: readonly RevertMark[]): string[] {
  return [
    ...(parent ? [`${PARENT_TRAILER}: ${parent}`] : []),
    ...new Set(marks.map(({ commit, prefix }) => `${REVERTED_TRAILER}: ${commit} /${prefix}`)),
  ];
}

/** After a merge there is one on each side. */
async function lastCommitsByTopovar(history: History, tip: Commit): Promise<Commit[]> {
  const found: Commit[] = [];
  const seen = new Set<string>();
  let generation = [tip];
  for (let distance = 1; generation.length > 0 && seen.size < MAX_COMMITS_SEARCHED; distance++) {
    const [own, others] = partition(generation, isByTopovar);
    found.push(...own);
    generation = [];
    for (const id of others.flatMap(({ parents }) => parents)) {
      const parent = seen.has(id) ? undefined : await history.ancestor(id, distance);
      seen.add(id);
      if (parent) generation.push(parent);
    }
  }
  return found;
}

function isByTopovar({ message, parents }: Commit): boolean {
  const trailer = (name: string): string | undefined => new RegExp(`^${name}: (.*)$`, "m").exec(message)?.[1];
  return (
    trailer(TOPOLOGY_TRAILER) !== undefined &&
    parents.length < 2 &&
    (trailer(PARENT_TRAILER) ?? parents[0]) === parents[0]
  );
}
