import type { Files } from "../../functions/krm/files.ts";
import { type Problem, problem, problemsOf } from "../../support/problem.ts";
import { documentsOf, type Placed } from "../merge/documents.ts";
import { type Conflict, mergeFiles } from "../merge/resources.ts";
import { editedPaths, type Published, readBases, readManifests, UNPUBLISHED } from "../records/published.ts";
import { DEPLOYMENT } from "../stamping/output.ts";
import { deploymentObjects } from "../stamping/ownership.ts";
import type { Target } from "./compare.ts";
import { type Masking, maskingFor } from "./masking.ts";
import type { RenderedObjects } from "./record-draft.ts";

/** A render with people's edits in it. */
export interface MergedEdits {
  readonly isHeld: false;
  readonly files: Files;
  /** Undefined where nothing had to be parsed. */
  readonly documents?: readonly Placed[];
  readonly before?: readonly string[];
  readonly after: readonly string[];
  readonly warnings: readonly Problem[];
}

/** The edits cannot be merged until a person acts. */
interface HeldEdits {
  readonly isHeld: true;
  readonly before?: readonly string[];
  readonly problems: readonly Problem[];
}

/** Merges what people have changed in the workload's files into its next render. */
export async function mergeHandEdits(
  target: Target,
  { render, objects }: RenderedObjects,
  { tree, workloads }: Published,
): Promise<MergedEdits | HeldEdits> {
  const { workload, variant, onConflict } = target;
  const present = workloads.get(workload) ?? UNPUBLISHED;
  if (editedPaths(present).length === 0) return { isHeld: false, files: render.texts, after: objects, warnings: [] };
  try {
    const edited = await readManifests(tree, present);
    const before = objectIdsIn(workload, documentsOf(edited));
    if (present.record?.digest === render.digest)
      return { isHeld: false, files: edited, before, after: before, warnings: [] };

    const base = await readBases(tree, workload, present.record?.files ?? {});
    const { files, documents, uncommented, ...merged } = mergeFiles({ base, edited, next: render.texts }, onConflict);
    const masking = maskingFor(present.record, variant);
    const conflicts = merged.conflicts.map((each) => describeConflict(each, masking, target));
    const isResolved = onConflict === "take-new" || (onConflict === "keep-edit" && variant !== undefined);
    if (conflicts.length > 0 && !isResolved) return { isHeld: true, before, problems: conflicts };
    const warnings = [
      ...conflicts,
      ...(variant ? [] : [...files.keys()]).map((file) => problem("a person added this file, so it stays", { file })),
      ...uncommented.map((file) => problem("a comment goes with the field that it was on", { file })),
    ];
    return { isHeld: false, files, documents, before, after: objectIdsIn(workload, documents), warnings };
  } catch (error) {
    const problems = problemsOf(error).map(({ message, at }) =>
      problem(`a hand edit cannot be merged: ${message}`, at),
    );
    return { isHeld: true, problems };
  }
}

/** The ids that a record would list for these documents. A Kptfile, whose id is its path, is no object. */
export function objectIdsIn(workload: string, documents: readonly Placed[]): string[] {
  return documents.flatMap(({ id, node, path }) => {
    if (id === DEPLOYMENT) return deploymentObjects(workload, node);
    return id === path ? [] : id;
  });
}

function describeConflict(conflict: Conflict, masking: Masking, target: Target): Problem {
  const { id, field } = masking.place(conflict, conflict.next === undefined);
  const [base, edited, next] = [conflict.base, conflict.edited, conflict.next].map((node) => {
    const text = masking.value(conflict, node) ?? "absent";
    return text.includes("\n") ? JSON.stringify(text) : text;
  });
  const about = (cause: string): Problem =>
    problem(`${id} ${cause}; ${adviceFor(target)}`, { file: conflict.path, field: field || undefined });
  if (field) return about(`was ${base}, a hand edit made it ${edited}, and the new render makes it ${next}`);
  if (conflict.next) return about("was deleted by hand, and the new render changes it");
  return about(`has hand edits, and ${target.variant ? "the new render drops it" : "the workload is being removed"}`);
}

function adviceFor({ variant, onConflict }: Target): string {
  if (onConflict === "take-new") return "the edit was dropped";
  if (!variant) return "undo the edits, or pass --on-conflict take-new";
  if (onConflict === "keep-edit") return "the edit was kept";
  return "make them agree, or pass --on-conflict keep-edit or take-new";
}
