import { canonicalJson } from "../../functions/yaml/value.ts";
import { ABSENT, FORMAT, type WorkloadRecord } from "../records/record.ts";
import { isSameOwner } from "../schema/resources.ts";
import { margoIdOf } from "../stamping/output.ts";
import { namespaceDigests } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import type { Render, Target } from "./compare.ts";
import { immutableValues, inputDigests } from "./immutable.ts";
import { sensitiveFieldsOf } from "./masking.ts";
import type { RecordDraft } from "./proposal.ts";

/** A render, and the ids of the objects in it. */
export interface RenderedObjects {
  readonly render: Render;
  readonly objects: readonly string[];
}

/** The record that the workload has once the target is published. */
export function draftRecord(
  { workload, cluster, topology, variant, borrowed, hasRollout }: Target & { readonly variant: Variant },
  { render, objects }: RenderedObjects,
  old: WorkloadRecord | undefined,
): RecordDraft {
  // The controller names an owner with its namespace. The CLI may not know that, and must not drop it.
  const owner = old?.owner.includes("/") && isSameOwner(old.owner, topology) ? old.owner : topology;
  if (old?.digest === render.digest) return { ...old, owner, cluster, ...inputsOf(variant, old) };
  return {
    format: FORMAT,
    workload,
    cluster,
    owner,
    digest: render.digest,
    previousDigest: old?.digest ?? ABSENT,
    layers: variant.compiled.layerDigests(),
    files: render.blobs,
    previousFiles: hasRollout ? old?.files : undefined,
    objects: [...objects],
    namespaces: unlessEmpty(namespaceDigests(variant, borrowed)),
    borrowed: unlessEmpty([...borrowed]),
    margoId: margoIdOf(variant),
    ...inputsOf(variant, old),
  };
}

/** Whether the record already says which inputs are `immutable` or `sensitive`. A mark binds even if no output changes. */
export function hasSameInputFacts(variant: Variant, record: WorkloadRecord): boolean {
  const textOf = ({ immutable = {}, sensitiveFields = [] }: InputFacts): string =>
    canonicalJson([immutable, sensitiveFields]);
  return textOf(inputFactsOf(variant, record)) === textOf(record);
}

type InputFacts = Pick<WorkloadRecord, "immutable" | "salt" | "sensitiveFields">;

function inputFactsOf(variant: Variant, old: WorkloadRecord | undefined): InputFacts {
  const { immutable, salt } = immutableValues(variant, old);
  return { immutable, salt, sensitiveFields: unlessEmpty(sensitiveFieldsOf(variant)) };
}

/** All that a record says of the inputs. */
function inputsOf(
  variant: Variant,
  old: WorkloadRecord | undefined,
): InputFacts & Pick<WorkloadRecord, "inputDigests"> {
  const facts = inputFactsOf(variant, old);
  return { ...facts, inputDigests: unlessEmpty(inputDigests(variant, facts.salt)) };
}

function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}
