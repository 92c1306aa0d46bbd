import type { Files } from "../../functions/krm/files.ts";
import { objectId } from "../../functions/krm/resource.ts";
import type { CustomKinds } from "../../functions/kubernetes/custom-kinds.ts";
import { asPublished } from "../../functions/margo/formats.ts";
import { blobId } from "../../support/digest.ts";
import { type Problem, problem } from "../../support/problem.ts";
import { MARGO } from "../fleet/repository.ts";
import { differences } from "../merge/differences.ts";
import { documentsOf, type Placed } from "../merge/documents.ts";
import { lastPublication, type Published, readManifests, UNPUBLISHED } from "../records/published.ts";
import { ABSENT, type Publication, renderDigest, type WorkloadRecord, type Writer } from "../records/record.ts";
import { isSameOwner } from "../schema/resources.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import { type FieldChange, maskingFor } from "../secrets/masking.ts";
import { DEPLOYMENT, filesOf, resourcesOf } from "../stamping/output.ts";
import { objectsOf } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import { editsFor } from "./edits.ts";
import { changedFixedFields } from "./fixed-fields.ts";
import { type MergedEdits, mergeHandEdits } from "./hand-edits.ts";
import { changedImmutables, uncheckedImmutables } from "./immutable.ts";
import {
  type Action,
  type Blocked,
  type FileEdit,
  type Pending,
  type Proposal,
  proposalBase,
  type Subject,
} from "./proposal.ts";
import { draftRecord, hasSameInputFacts } from "./record-draft.ts";

/** One workload on one cluster, as the run wants it: stamped, or without a variant, gone. */
export interface Target extends Subject {
  readonly variant: Variant | undefined;
  /** The Namespaces that another workload publishes for it. */
  readonly borrowed: readonly string[];
  readonly customKinds: CustomKinds;
  readonly onConflict: ConflictPolicy;
  readonly hasRollout: boolean;
}

export interface CompareOptions {
  readonly writer: Writer;
  readonly takeOver: boolean;
  /** List each field that changes, which costs a parse of what is published. */
  readonly listChanges: boolean;
  /** Is given the text of each new blob. */
  readonly store: (text: string, blob: string) => void;
}

export interface Comparison {
  readonly proposal: Proposal;
  /** The objects in the files now, hand edits included; undefined if they are the record's. */
  readonly before?: readonly string[] | undefined;
  /** The objects that the files would hold; undefined if the files stay as they are. */
  readonly after?: readonly string[] | undefined;
}

/** A variant as files. For a removal there are none. */
export interface Render {
  readonly texts: Files;
  readonly blobs: Readonly<Record<string, string>>;
  readonly digest: string;
}

/** Works out what it takes to go from what is published to the target. Only edited files are parsed. */
export async function compare(target: Target, published: Published, options: CompareOptions): Promise<Comparison> {
  const { variant, borrowed } = target;
  const present = published.workloads.get(target.workload) ?? UNPUBLISHED;
  const render = renderOf(target);
  const action = await actionOf(target, render, present.record);
  const base = { digest: render.digest, ...proposalBase(target, published, variant) };
  if (!action && base.handEdits.length === 0) return { proposal: { kind: "current", ...base } };

  const isNewRender = present.record?.digest !== render.digest;
  const objects = variant ? objectsOf(variant, borrowed) : [];
  const refuse = (state: Blocked["state"], problems: readonly Problem[], before?: readonly string[]): Comparison => ({
    proposal: { ...base, kind: "blocked", action, state, problems },
    before,
    after: isNewRender ? objects : undefined,
  });
  const otherWriter = action ? writtenByController(base.published, options) : [];
  if (otherWriter.length > 0) return refuse("held", otherWriter);
  const errors = [
    ...(variant && present.record ? changedImmutables(variant, comparableRecord(present.record, isNewRender)) : []),
    ...occupiedPaths(render, target.workload, published),
  ];
  if (errors.length > 0) return refuse("failed", errors);

  const merge = await mergeHandEdits(target, { render, objects }, published);
  if (merge.isHeld) return refuse("held", merge.problems, merge.before);
  if (merge.errors.length > 0) return refuse("failed", merge.errors, merge.before);
  const warnings = [...base.warnings, ...merge.warnings];
  if (!action) return { proposal: { kind: "current", ...base, warnings }, before: merge.before };
  if (variant && present.record && isNewRender)
    warnings.push(
      ...uncheckedImmutables(variant, present.record),
      ...(await changedFixedFields(variant, present.record, published.tree)),
    );

  const record = variant && (await draftRecord({ ...target, variant }, { render, objects }, present.record));
  const files = { workload: target.workload, render, final: merge.files, record };
  const edits = isNewRender ? editsFor(files, present, options.store) : [];
  const ready = {
    ...base,
    warnings,
    edits,
    boundTo: [],
    changes: options.listChanges && isNewRender ? await listChanges(target, merge, edits, published) : undefined,
  };
  const proposal: Pending =
    record && action !== "remove"
      ? { kind: "write", action, record, blueprint: variant.compiled.blueprint.source, ...ready }
      : { kind: "remove", action: "remove", ...ready };
  return { proposal, before: merge.before, after: isNewRender ? merge.after : undefined };
}

/** An input that has no effect may change without a new record, so its hash is old, and says nothing while the output stays. */
function comparableRecord(record: WorkloadRecord, isNewRender: boolean): WorkloadRecord {
  return isNewRender ? record : { ...record, inputDigests: undefined };
}

function renderOf({ variant, borrowed }: Target): Render {
  if (!variant) return { texts: new Map(), blobs: {}, digest: ABSENT };
  const texts = filesOf(variant, borrowed);
  const blobs = Object.fromEntries(Array.from(texts, ([path, text]) => [path, blobId(text)]));
  return { texts, blobs, digest: renderDigest(blobs, borrowed) };
}

/** Undefined if the record already says all that the run would write. */
async function actionOf(
  target: Target,
  render: Render,
  record: WorkloadRecord | undefined,
): Promise<Action | undefined> {
  if (!target.variant) return "remove";
  if (!record) return "add";
  const isSame =
    record.digest === render.digest &&
    isSameOwner(record.owner, target.topology) &&
    record.cluster === target.cluster &&
    (await hasSameInputFacts(target.variant, record));
  return isSame ? undefined : "change";
}

function writtenByController(published: Publication | undefined, { writer, takeOver }: CompareOptions): Problem[] {
  const isHeld = published?.writtenBy === "controller" && writer === "cli" && !takeOver;
  return isHeld ? [problem("the controller wrote this output; change it there, or pass --take-over")] : [];
}

/** New paths at which there is already something that Topovar did not write. */
function occupiedPaths({ blobs }: Render, workload: string, published: Published): Problem[] {
  const { tree } = published;
  const present = published.workloads.get(workload) ?? UNPUBLISHED;
  // A removal leaves the resources that people had added to the workload's files. They are hand edits again if it returns.
  const isReturning = lastPublication(published, workload)?.digest === ABSENT;
  return Object.keys(blobs).flatMap((path) => {
    if (present.record?.files[path] || present.files.get(path) === blobs[path]) return [];
    if (isReturning && present.files.has(path)) return [];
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

/** The fields that differ in the files that change. A render's documents are at hand, and need no parse. */
async function listChanges(
  target: Target,
  merge: MergedEdits,
  edits: readonly FileEdit[],
  { tree, workloads }: Published,
): Promise<FieldChange[]> {
  const { variant, borrowed, workload } = target;
  const present = workloads.get(workload) ?? UNPUBLISHED;
  const paths = new Set(edits.map(([path]) => path));
  const rendered = (variant && !merge.documents ? resourcesOf(variant, borrowed) : []).map(({ node, path }) =>
    path.startsWith(MARGO) ? { id: DEPLOYMENT, node: asPublished(node), path } : { id: objectId(node), node, path },
  );
  const isChangingObject = ({ id, path }: InFile): boolean => id !== path && paths.has(path);
  const before = documentsOf(await readManifests(tree, present, paths));
  const after: readonly InFile[] = merge.documents ?? rendered;
  const masking = await maskingFor(present.record, variant, merge.documents !== undefined);
  return masking.changes(differences(before.filter(isChangingObject), after.filter(isChangingObject)));
}
