import type { Files } from "../../functions/krm/files.ts";
import { isBuiltIn } from "../../functions/krm/kinds.ts";
import { identify } from "../../functions/krm/resource.ts";
import { printDocuments, printJson } from "../../functions/yaml/print.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { groupBy } from "../../support/collections.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import { type Difference, differences, leavesOf } from "./differences.ts";
import { documentsOf, kindOfId, type Placed, upstreamName } from "./documents.ts";
import { mergeNodes, mergeOrder, type Versions } from "./fields.ts";

export interface Conflict extends Versions<Node> {
  readonly id: string;
  readonly path: string;
  /** Empty where one side removed the whole resource. */
  readonly field: string;
}

export interface Merged {
  readonly files: Map<string, string>;
  readonly documents: readonly Placed[];
  readonly conflicts: readonly Conflict[];
  /** Files that lose a person's comment, because what it was about has gone. */
  readonly uncommented: readonly string[];
}

/** Merges people's edits of the last render into the next one. A resource is itself in whichever file it lies. */
export function mergeFiles(files: Readonly<Record<keyof Versions<Files>, Files>>, policy: ConflictPolicy): Merged {
  const base = documentsOf(files.base);
  const edited = pairUp(base, documentsOf(files.edited), [sameName, sameUpstream, sameKindInFile]);
  const next = pairUp(base, documentsOf(files.next), [sameName]);
  const old = new Map(base.map((each) => [each.id, each]));
  const conflicts: Conflict[] = [];

  const documents = mergeOrder([...old.keys()], [...edited.keys()], [...next.keys()]).flatMap((key) => {
    const versions = { base: old.get(key), edited: edited.get(key), next: next.get(key) };
    const sample = (versions.edited ?? versions.next) as Placed;
    const node = mergeNodes(
      { base: versions.base?.node, edited: versions.edited?.node, next: versions.next?.node },
      "",
      {
        policy,
        isBuiltIn: isBuiltIn(sample.node),
        onConflict: (field, values) => conflicts.push({ ...values, id: key, path: sample.path, field }),
      },
    );
    return node ? placeMerged(node, versions) : [];
  });

  const merged = new Map<string, string>();
  for (const [path, group] of groupBy(documents, (each) => each.path)) {
    const isOwnJson = path.endsWith(".json") && group.some(({ node, frame }) => node !== frame?.parsed);
    merged.set(path, isOwnJson ? group.map(({ node }) => `${printJson(node)}\n`).join("") : printDocuments(group));
  }
  // A file that a person has emptied of resources may still say why.
  const used = new Set([...edited.values()].map(({ path }) => path));
  for (const [path, text] of files.edited) if (!used.has(path) && !merged.has(path)) merged.set(path, text);
  return {
    files: merged,
    documents: documentsOf(merged),
    conflicts,
    uncommented: lostComments(files.base, files.edited, merged),
  };
}

function placeMerged(node: Node, { base, edited, next }: Versions<Placed>): Placed {
  const mineIf = (isChanged: boolean): Placed => (edited && (isChanged || !next) ? edited : next) as Placed;
  const { path } = mineIf(edited?.path !== base?.path);
  const bodyOf = (each: Placed | undefined) => each?.frame?.text.replace(/^---\n/, "");
  if (next && bodyOf(edited) === bodyOf(base)) return { ...next, path };
  if (edited && bodyOf(next) === bodyOf(base)) return { ...edited, path };
  const [opening, closing] = (["before", "after"] as const).map(
    (part) => mineIf(edited?.frame?.[part].replace(/^---\n/, "") !== base?.frame?.[part].replace(/^---\n/, "")).frame,
  );
  const frame = opening && closing && { ...opening, after: closing.after };
  return { ...mineIf(true), path, node: opening === closing ? node : { ...node }, frame };
}

type Likeness = (document: Placed) => string | undefined;

const sameName: Likeness = ({ id, node }) => `${kindOfId(id)}/${identify(node).name}`;
const sameUpstream: Likeness = (each) => `${kindOfId(each.id)}/${upstreamName(each) ?? identify(each.node).name}`;
const sameKindInFile: Likeness = ({ id, path }) => `${kindOfId(id)}/${path}`;

/** Whether most of the content is the same, so that this is a rename, and not another resource in its place. */
function resembles(former: Placed, document: Placed): boolean {
  const inContent = (all: readonly Difference[]): number =>
    all.filter(({ field }) => !/^(?:apiVersion|kind|metadata)(?:$|\.)/.test(field)).length;
  return inContent(differences([former], [{ ...document, id: former.id }])) * 2 <= inContent(leavesOf(former));
}

/** Documents by the id that they have in the base: a new name or namespace is an edit like any other. */
function pairUp(
  base: readonly Placed[],
  side: readonly Placed[],
  likenesses: readonly Likeness[],
): Map<string, Placed> {
  const [inBase, inSide] = [new Set(base.map(({ id }) => id)), new Set(side.map(({ id }) => id))];
  const gone = new Set(base.filter(({ id }) => !inSide.has(id)));
  const fresh = new Set(side.filter(({ id }) => !inBase.has(id)));
  const formerIds = new Map<Placed, string>();
  for (const likeness of likenesses) {
    const candidates = groupBy(gone, likeness);
    for (const [key, [document, another]] of groupBy(fresh, likeness)) {
      const [former, rival] = candidates.get(key) ?? [];
      if (!document || !former || another || rival) continue;
      if (likeness === sameKindInFile && !resembles(former, document)) continue;
      formerIds.set(document, former.id);
      gone.delete(former);
      fresh.delete(document);
    }
  }
  return new Map(side.map((each) => [formerIds.get(each) ?? each.id, each]));
}

function lostComments(base: Files, edited: Files, merged: Files): string[] {
  const commentsIn = (text: string): string[] => (text.match(/(?<=^|\s)#.*/g) ?? []).map((each) => each.trim());
  const known = new Set([...base.values(), ...merged.values()].flatMap(commentsIn));
  return [...edited].flatMap(([path, text]) => (commentsIn(text).every((each) => known.has(each)) ? [] : path));
}
