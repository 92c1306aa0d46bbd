import type { Files } from "../../functions/krm/files.ts";
import { objectId } from "../../functions/krm/resource.ts";
import { asPublished, deploymentId } from "../../functions/margo/formats.ts";
import { blobId } from "../../support/digest.ts";
import { type Problem, problem, problemsOf } from "../../support/problem.ts";
import { differences } from "../merge/differences.ts";
import { documentsOf, type Placed } from "../merge/documents.ts";
import { type Conflict, mergeFiles } from "../merge/resources.ts";
import {
  editedPaths,
  lastPublication,
  type Published,
  type PublishedWorkload,
  readBases,
  readManifests,
  type Tree,
  UNPUBLISHED,
} from "../records/published.ts";
import { FORMAT, type Publication, renderDigest, type Writer } from "../records/record.ts";
import { isSameOwner } from "../schema/resources.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import { DEPLOYMENT, filesOf, MARGO, resourcesOf } from "../stamping/output.ts";
import { deploymentObjects, namespaceDigests, objectsOf } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import { editsFor } from "./edits.ts";
import { changedImmutables, immutableValues } from "./immutable.ts";
import { Masking, sensitiveFieldsOf } from "./masking.ts";
import { type Draft, type FieldChange, obstructed, type Proposal } from "./proposal.ts";

/** One workload on one cluster, as this run wants it: stamped, or without a variant, gone. */
export interface Wish {
  readonly cluster: string;
  readonly workload: string;
  readonly topology: string;
  readonly variant: Variant | undefined;
  readonly borrowed: readonly string[];
  readonly onConflict: ConflictPolicy;
  readonly hasRollout: boolean;
}

export interface Comparing {
  readonly writer: Writer;
  readonly takeOver: boolean;
  /** List each field that changes, which costs a parse of what is published. */
  readonly listChanges: boolean;
  /** Is given the text of each new blob. */
  readonly keep: (text: string, id: string) => void;
}

export interface Comparison {
  readonly proposal: Proposal;
  /** The objects in the files now, hand edits included; undefined if they are the record's. */
  readonly before?: readonly string[] | undefined;
  /** The objects that the files would hold. */
  readonly after?: readonly string[] | undefined;
}

/** Works out what it takes to go from what is published to what is wished for. Only edited files are parsed. */
export async function compare(wish: Wish, published: Published, comparing: Comparing): Promise<Comparison> {
  const { cluster, workload, topology, variant, borrowed } = wish;
  const present = published.workloads.get(workload) ?? UNPUBLISHED;
  const { record } = present;
  const next = variant ? filesOf(variant, borrowed) : new Map<string, string>();
  const files = Object.fromEntries(Array.from(next, ([path, text]) => [path, blobId(text)]));
  const desired = variant ? renderDigest(files, borrowed) : "";
  const stamp = lastPublication(published, workload);
  const isSame = record?.digest === desired;
  const action = !variant
    ? "remove"
    : !record
      ? "add"
      : isSame && isSameOwner(record.owner, topology) && record.cluster === cluster
        ? "none"
        : "change";
  const handEdits = editedPaths(present);
  const warnings = variant?.warnings ?? [];
  let proposal: Proposal = {
    cluster,
    workload,
    topology,
    action,
    desired,
    published: stamp,
    warnings,
    handEdits: record ? handEdits : [],
  };
  if (action === "none" && handEdits.length === 0) return { proposal };

  const after = variant ? objectsOf(variant, borrowed) : [];
  const refuse = (state: "failed" | "held", problems: readonly Problem[]): Comparison => ({
    proposal: obstructed(proposal, state, problems),
    after: isSame ? undefined : after,
  });
  const margoId = variant?.deployment && deploymentId(variant.deployment.node);
  const stale = action !== "none" && !comparing.takeOver && stamp ? staleness(stamp, comparing.writer) : undefined;
  if (stale) return refuse("held", [stale]);
  const broken = variant && record && !isSame && record.margoId === margoId ? changedImmutables(variant, record) : [];
  const taken = occupiedPaths(files, present, published.tree);
  if (broken.length + taken.length > 0) return refuse("failed", [...broken, ...taken]);

  const sensitiveFields = variant ? sensitiveFieldsOf(variant) : [];
  const masking = new Masking([...(record?.sensitiveFields ?? []), ...sensitiveFields], variant?.secrets);
  let result: Result = { files: next, after };
  try {
    if (handEdits.length > 0) result = await withHandEdits(wish, isSame ? undefined : next, present, published.tree);
  } catch (error) {
    return refuse(
      "held",
      problemsOf(error).map(({ message, at }) => ({ message: `a hand edit cannot be merged: ${message}`, at })),
    );
  }
  const conflicts = (result.conflicts ?? []).map((each) => describeConflict(each, masking, wish));
  if (conflicts.length > 0 && (wish.onConflict === "hold" || (!variant && wish.onConflict === "keep-edit"))) {
    return { ...refuse("held", conflicts), before: result.before };
  }
  if (action === "none") return { proposal, before: result.before };

  const owner = record && isSameOwner(record.owner, topology) && record.owner.includes("/") ? record.owner : topology;
  const draft: Draft | undefined =
    record && isSame
      ? { ...record, owner, cluster }
      : variant && {
          format: FORMAT,
          workload,
          cluster,
          owner,
          digest: desired,
          previousDigest: record?.digest ?? "",
          files,
          previousFiles: wish.hasRollout ? record?.files : undefined,
          objects: after,
          namespaces: unlessEmpty(namespaceDigests(variant, borrowed)),
          borrowed: unlessEmpty([...borrowed]),
          margoId,
          ...immutableValues(variant, record),
          sensitiveFields: unlessEmpty(sensitiveFields),
        };
  const target = { workload, next, files, final: result.files, draft };
  const edits = isSame ? new Map() : editsFor(target, present, comparing.keep);
  proposal = {
    ...proposal,
    warnings: [
      ...warnings,
      ...conflicts,
      ...(variant ? [] : [...result.files.keys()]).map((file) =>
        problem("a person added this file, so it stays", { file }),
      ),
      ...(result.uncommented ?? []).map((file) => problem("a comment goes with the field that it was on", { file })),
    ],
    edits,
    record: draft,
    source: variant?.compiled.blueprint.source,
    changes:
      comparing.listChanges && !isSame
        ? listChanges(await readManifests(published.tree, present, edits), documentsAfter(wish, result, edits), masking)
        : undefined,
  };
  return { proposal, before: result.before, after: isSame ? undefined : result.after };
}

interface Result {
  readonly files: Files;
  readonly before?: readonly string[];
  readonly after: readonly string[];
  readonly documents?: readonly Placed[];
  readonly conflicts?: readonly Conflict[];
  readonly uncommented?: readonly string[];
}

/** Without `next`, the render has not changed, and the edits are only read. */
async function withHandEdits(
  { workload, onConflict }: Wish,
  next: Files | undefined,
  present: PublishedWorkload,
  tree: Tree,
): Promise<Result> {
  const objectsIn = (documents: readonly Placed[]): string[] =>
    documents.flatMap(({ id, node, path }) =>
      id === DEPLOYMENT ? deploymentObjects(workload, node) : id === path ? [] : id,
    );
  const edited = await readManifests(tree, present);
  const before = objectsIn(documentsOf(edited));
  if (!next) return { files: edited, before, after: before };
  const base = await readBases(tree, workload, present.record?.files ?? {});
  const merged = mergeFiles({ base, edited, next }, onConflict);
  return { ...merged, before, after: objectsIn(merged.documents) };
}

function staleness({ writtenBy, fleetTime = 0 }: Publication, writer: Writer): Problem | undefined {
  if (writer.writtenBy === "controller") return undefined;
  if (writtenBy === "controller")
    return problem("the controller wrote this output; change it there, or pass --take-over");
  if (fleetTime <= (writer.fleetTime ?? Infinity)) return undefined;
  return problem(
    "a newer commit of the fleet wrote this output; run from that commit or a later one, or pass --take-over",
  );
}

/** New paths at which there is already something that Topovar did not write. */
function occupiedPaths(files: Readonly<Record<string, string>>, present: PublishedWorkload, tree: Tree): Problem[] {
  return Object.keys(files).flatMap((path) => {
    if (present.record?.files[path] || present.files.get(path) === files[path]) return [];
    const parents = Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
    const file =
      [path, ...parents].find((each) => tree.files.has(each)) ??
      [...present.files.keys()].find((each) => each.startsWith(`${path}/`));
    return file
      ? problem("no Topology owns this file, so it is not overwritten; move it away, or rename the workload", { file })
      : [];
  });
}

type InFile = Pick<Placed, "id" | "node" | "path">;

/** What the files that change would hold. A render's documents are at hand, and need no parse. */
function documentsAfter(
  { variant, borrowed }: Wish,
  { documents }: Result,
  edits: ReadonlyMap<string, unknown>,
): InFile[] {
  const rendered = (variant && !documents ? resourcesOf(variant, borrowed) : []).map(({ node, path }) =>
    path.startsWith(MARGO) ? { id: DEPLOYMENT, node: asPublished(node), path } : { id: objectId(node), node, path },
  );
  return (documents ?? rendered).filter(({ path }) => edits.has(path));
}

function listChanges(before: Files, after: readonly InFile[], masking: Masking): FieldChange[] {
  const isObject = ({ id, path }: InFile): boolean => id !== path;
  return differences(documentsOf(before).filter(isObject), after.filter(isObject)).map((each) => masking.change(each));
}

function describeConflict(conflict: Conflict, masking: Masking, { variant, onConflict }: Wish): Problem {
  const { id, field } = masking.place(conflict, conflict.next === undefined);
  const [base, edited, next] = [conflict.base, conflict.edited, conflict.next].map((node) => {
    const text = masking.value(conflict, node) ?? "absent";
    return text.includes("\n") ? JSON.stringify(text) : text;
  });
  const cause = field
    ? `${id} was ${base}, a hand edit made it ${edited}, and the new render makes it ${next}`
    : conflict.next
      ? `${id} was deleted by hand, and the new render changes it`
      : `${id} has hand edits, and ${variant ? "the new render drops it" : "the workload is being removed"}`;
  const outcome =
    onConflict === "take-new"
      ? "the edit was dropped"
      : !variant
        ? "undo the edits, or pass --on-conflict take-new"
        : onConflict === "keep-edit"
          ? "the edit was kept"
          : "make them agree, or pass --on-conflict keep-edit or take-new";
  return problem(`${cause}; ${outcome}`, { file: conflict.path, field: field || undefined });
}

function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}
