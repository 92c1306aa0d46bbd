import type { Files } from "../../functions/krm/files.ts";
import { flawsOf } from "../../functions/kubernetes/validate.ts";
import { partition } from "../../support/collections.ts";
import { fieldName, type Problem, problem, problemsOf } from "../../support/problem.ts";
import { documentsOf, objectIdsIn, type Placed } from "../merge/documents.ts";
import { type Conflict, mergeFiles } from "../merge/resources.ts";
import { editedPaths, type Published, readBases, readManifests, UNPUBLISHED } from "../records/published.ts";
import type { Masking } from "../secrets/masking.ts";
import { maskingFor } from "../secrets/masking.ts";
import { DEPLOYMENT } from "../stamping/output.ts";
import type { Validation } from "../stamping/validation.ts";
import { describeFlaw } from "../stamping/validation.ts";
import type { Target } from "./compare.ts";
import type { RenderedObjects } from "./record-draft.ts";

/** A render with people's edits in it. */
export interface MergedEdits {
  readonly isHeld: false;
  readonly files: Files;
  /** Undefined where nothing had to be parsed. */
  readonly documents?: readonly Placed[];
  readonly before?: readonly string[];
  readonly after: readonly string[];
  /** Why the API server would refuse the result. */
  readonly errors: readonly Problem[];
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
  if (editedPaths(present).length === 0)
    return { isHeld: false, files: render.texts, after: objects, errors: [], warnings: [] };
  try {
    const edited = await readManifests(tree, present);
    const masking = await maskingFor(present.record, variant, true);
    const standing = documentsOf(edited);
    const before = objectIdsIn(workload, standing);
    if (present.record?.digest === render.digest) {
      const { errors, warnings } = validateEdited(standing, target, masking);
      return { isHeld: false, files: edited, before, after: before, errors, warnings };
    }

    const base = await readBases(tree, workload, present.record?.files ?? {});
    const { files, documents, uncommented, ...merged } = mergeFiles({ base, edited, next: render.texts }, onConflict);
    const conflicts = merged.conflicts.map((each) => describeConflict(each, masking, target));
    const isResolved = onConflict === "take-new" || (onConflict === "keep-edit" && variant !== undefined);
    if (conflicts.length > 0 && !isResolved) return { isHeld: true, before, problems: conflicts };
    const { errors, warnings: doubts } = validateEdited(variant ? documents : [], target, masking);
    const warnings = [
      ...conflicts,
      ...doubts,
      ...(variant ? [] : [...files.keys()]).map((file) => problem("a person added this file, so it stays", { file })),
      ...uncommented.map((file) => problem("a comment goes with the field that it was on", { file })),
    ];
    return { isHeld: false, files, documents, before, after: objectIdsIn(workload, documents), errors, warnings };
  } catch (error) {
    const problems = problemsOf(error).map(({ message, at }) =>
      problem(`a hand edit cannot be merged: ${message}`, at),
    );
    return { isHeld: true, problems };
  }
}

/** The render has been validated, so this looks only for what the edits have brought. */
function validateEdited(documents: readonly Placed[], { variant, customKinds }: Target, masking: Masking): Validation {
  const found = documents.flatMap(({ id, node, path: file }) => {
    if (node.kind !== "map" || id === DEPLOYMENT || id === file) return [];
    const { flaws: all } = flawsOf(node, customKinds);
    const rendered = all.length > 0 ? variant?.objects.get(id)?.node : undefined;
    const known = new Set(rendered && flawsOf(rendered, customKinds).flaws.map(({ path }) => fieldName(path)));
    const flaws = all.filter(({ path }) => !known.has(fieldName(path)));
    return flaws.map((flaw) => {
      const { field } = masking.place({ id, field: fieldName(flaw.path) });
      return { ...problem(`with its hand edits, ${describeFlaw(node, flaw)}`, { file, field }), flaw };
    });
  });
  const [errors = [], warnings = []] = partition(found, ({ flaw }) => flaw.severity === "error").map((part) =>
    part.map(({ message, at }) => ({ message, at })),
  );
  return { errors, warnings };
}

function describeConflict(conflict: Conflict, masking: Masking, target: Target): Problem {
  const { id, field } = masking.place(conflict);
  const [base, edited, next] = [conflict.base, conflict.edited, conflict.next].map((node, side) => {
    const text = (side < 2 ? masking.oldValue(conflict, node) : masking.value(conflict, node)) ?? "absent";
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
