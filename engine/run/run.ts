import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { Damaged } from "../../repositories/git/cache.ts";
import type { GitClient } from "../../repositories/git/client.ts";
import type { Remote } from "../../repositories/git/remote.ts";
import { Snapshot } from "../../repositories/git/snapshot.ts";
import { groupBy } from "../../support/collections.ts";
import { type Problem, problem, problemsOf } from "../../support/problem.ts";
import { clusterEdits, commitMessage, type Going } from "../../topology/decide/commit.ts";
import { keepTogether, type Verdict } from "../../topology/decide/decide.ts";
import { readPublished, type Tree } from "../../topology/records/published.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { ownerOf } from "../../topology/schema/resources.ts";
import { stampAll } from "../../topology/stamping/cluster.ts";
import { isPending, type Proposal } from "../../topology/survey/proposal.ts";
import { holdReverted, revertedBy } from "../../topology/survey/reverts.ts";
import { type ClusterSurvey, failedProposal, type Surveying, surveyCluster } from "../../topology/survey/survey.ts";
import { type Branch, prefixOf } from "../load/branches.ts";
import type { Selected } from "../load/session.ts";

const MAX_RACES = 10;

/** All that a run keeps of one repository. */
export interface BranchSurvey {
  readonly unit: Branch;
  /** Undefined if the branch does not exist yet. */
  readonly tip: string | undefined;
  readonly clusters: readonly ClusterSurvey[];
  /** Why it could not be read. */
  readonly problems: readonly Problem[];
}

/** A repository after the run, and what became of each of its proposals. */
export interface Applied {
  readonly summary: BranchSurvey;
  readonly verdicts: ReadonlyMap<Proposal, Verdict>;
  /** The commit that was pushed. */
  readonly commit?: string | undefined;
}

export interface RunSetup {
  readonly git: GitClient;
  readonly selected: Pick<Selected, "fleet" | "assignedTo">;
  readonly surveying: Surveying;
  /** Whether a cluster's changes may be written. */
  readonly isInScope: (cluster: string) => boolean;
  /** Is given a remote before it is read, and says whether it exists. */
  readonly prepare?: ((remote: Remote, unit: Branch) => Promise<boolean>) | undefined;
  /** The first verdict on a proposal that a lost race has brought up. */
  readonly verdictOnNew: (proposal: Proposal) => Verdict;
}

/** StampResult variants are the bulk of memory, so only a few clusters have theirs at a time. */
const stamping = pLimit(availableParallelism() * 4);
const visited = new WeakMap<GitClient, Set<string>>();

/** The two steps that touch a repository. */
export class Run {
  readonly #setup: RunSetup;

  constructor(setup: RunSetup) {
    this.#setup = setup;
  }

  /** Stamps the repository's clusters, and compares them with what it holds. It never throws for a bad repository. */
  async survey(unit: Branch, { mustRefetch = false, knownTip = "" } = {}): Promise<BranchSurvey> {
    const { git, prepare } = this.#setup;
    const { remote } = unit;
    if (!remote) return this.unreadable(unit, unit.problems);
    try {
      const exists = (await prepare?.(remote, unit)) ?? true;
      return await git.repairing(async (mustFetch) => {
        const readTip = () => (exists ? this.#readTip(remote, unit, mustFetch || mustRefetch) : undefined);
        const tip = knownTip && !mustFetch ? knownTip : await readTip();
        const snapshot = new Snapshot(git.objects, tip);
        const clusters = await Promise.all(
          unit.clusters.map((cluster) => stamping(() => this.#surveyCluster(unit, cluster, snapshot))),
        );
        return { unit, tip, clusters, problems: [] };
      });
    } catch (error) {
      return this.unreadable(unit, problemsOf(error));
    }
  }

  /** Commits and pushes what may go. If the branch has moved, it is surveyed again, and the same changes go on top. */
  async apply(surveyed: BranchSurvey, decided: ReadonlyMap<Proposal, Verdict>): Promise<Applied> {
    const { git, isInScope } = this.#setup;
    let [summary, verdicts] = [surveyed, decided];
    for (let race = 0; ; race++) {
      const { unit, tip } = summary;
      const going = proposalsOf(summary).filter(
        (each) => verdicts.get(each)?.state === "go" && isInScope(each.cluster),
      );
      if (going.length === 0 || !unit.remote) return { summary, verdicts };
      let isDamaged = false;
      try {
        const commit = await this.#commit(
          summary,
          going.map((proposal) => ({ proposal, verdict: verdicts.get(proposal) as Verdict })),
        );
        if (await git.push(unit.remote, unit.branch, commit, tip)) return { summary, verdicts, commit };
        if (race >= MAX_RACES)
          return failing(summary, verdicts, going, [problem("others keep pushing to the branch; run again")]);
      } catch (error) {
        isDamaged = error instanceof Damaged && race < 3;
        if (!isDamaged) return failing(summary, verdicts, going, problemsOf(error));
      }
      await sleep(Math.random() * 50 * race ** 2);
      const fresh = await this.survey(unit, { mustRefetch: isDamaged });
      [summary, verdicts] = [fresh, this.#carryOver(proposalsOf(surveyed), decided, fresh)];
    }
  }

  /** A cluster's folder at any commit of its repository; undefined if the repository does not have that commit. */
  async treeAt({ remote }: Branch, cluster: Cluster, commit: string): Promise<Tree | undefined> {
    const { git } = this.#setup;
    return git.repairing(async (mustFetch) => {
      const isCached = !mustFetch && (await git.objects.find(commit));
      if (!remote || !(isCached || (await git.fetch(remote, commit)))) return undefined;
      return new Snapshot(git.objects, commit).tree(prefixOf(cluster));
    });
  }

  async #readTip(remote: Remote, { key, branch }: Branch, mustFetch: boolean): Promise<string | undefined> {
    const { git } = this.#setup;
    const seen = visited.get(git) ?? new Set();
    const isSurelyMissing = git.cache.wasEmpty && !seen.has(key);
    visited.set(git, seen.add(key));
    if (!mustFetch && !isSurelyMissing) {
      const tip = await git.tipOf(remote, branch);
      if (!tip || (await git.objects.find(tip))) return tip;
    }
    return git.fetch(remote, `refs/heads/${branch}`);
  }

  async #surveyCluster(unit: Branch, cluster: Cluster, snapshot: Snapshot): Promise<ClusterSurvey> {
    const { git, selected, surveying } = this.#setup;
    try {
      const published = await readPublished(await snapshot.tree(prefixOf(cluster)));
      const stamped = await stampAll(cluster, selected.assignedTo(cluster), selected.fleet.findObject);
      let summary = await surveyCluster(cluster.name, stamped, published, surveying);
      const isChanging = summary.proposals.some(({ action }) => action !== "none");
      for (const commit of isChanging ? revertedBy(await snapshot.message()) : []) {
        const undone = await this.treeAt(unit, cluster, commit);
        if (undone) summary = holdReverted(summary, commit, await readPublished(undone), surveying);
      }
      await git.writer.catchUp();
      return summary;
    } catch (error) {
      if (error instanceof Damaged) throw error;
      return this.#failedCluster(cluster, problemsOf(error));
    }
  }

  #commit({ unit, tip, clusters }: BranchSurvey, going: readonly Going[]): Promise<string> {
    const { git, surveying } = this.#setup;
    return git.commit(() => {
      const now = new Date();
      const byCluster = groupBy(going, ({ proposal }) => proposal.cluster);
      const contents = clusters.flatMap((summary, index) => {
        const prefix = prefixOf(unit.clusters[index] as Cluster);
        const edits = clusterEdits(summary, byCluster.get(summary.cluster) ?? [], surveying.writer, now);
        return Array.from(edits, ([path, content]) => [prefix + path, content] as const);
      });
      const reverted = clusters.flatMap(({ proposals }) => proposals.flatMap((each) => each.reverted ?? []));
      return {
        parent: tip,
        contents,
        message: commitMessage(
          going.map(({ proposal }) => proposal),
          reverted,
        ),
      };
    });
  }

  /** A verdict holds for the same change and the same removal, and for nothing else. */
  #carryOver(
    old: readonly Proposal[],
    decided: ReadonlyMap<Proposal, Verdict>,
    fresh: BranchSurvey,
  ): Map<Proposal, Verdict> {
    const keyOf = ({ cluster, workload, desired, removal }: Proposal): string =>
      [cluster, workload, desired, removal?.id].join(" ");
    const earlier = new Map(old.filter(isPending).map((each) => [keyOf(each), decided.get(each)]));
    const verdictOn = (proposal: Proposal): Verdict =>
      (isPending(proposal) && earlier.get(keyOf(proposal))) || this.#setup.verdictOnNew(proposal);
    const verdicts = new Map(proposalsOf(fresh).map((proposal) => [proposal, verdictOn(proposal)]));
    for (const { proposals } of fresh.clusters) keepTogether(proposals, verdicts);
    return verdicts;
  }

  /** The summary of a repository that has not been read. */
  unreadable(unit: Branch, problems: readonly Problem[]): BranchSurvey {
    return {
      unit,
      tip: undefined,
      clusters: unit.clusters.map((cluster) => this.#failedCluster(cluster, problems)),
      problems,
    };
  }

  #failedCluster(cluster: Cluster, problems: readonly Problem[]): ClusterSurvey {
    const proposals = this.#setup.selected
      .assignedTo(cluster)
      .map(({ workload }) =>
        failedProposal(
          { cluster: cluster.name, workload: workload.name, topology: ownerOf(workload.topology) },
          problems,
        ),
      );
    return { cluster: cluster.name, proposals, removals: [], kubernetesFiles: 0, problems };
  }
}

export function proposalsOf({ clusters }: BranchSurvey): Proposal[] {
  return clusters.flatMap(({ proposals }) => proposals);
}

function failing(
  summary: BranchSurvey,
  verdicts: ReadonlyMap<Proposal, Verdict>,
  going: readonly Proposal[],
  problems: readonly Problem[],
): Applied {
  const all = new Map(proposalsOf(summary).map((each) => [each, verdicts.get(each) as Verdict]));
  for (const proposal of going)
    all.set(proposal, { ...all.get(proposal), state: "failed", problems, isRepositoryFault: true });
  return { summary, verdicts: all };
}
