import { canonicalJson } from "../../functions/yaml/value.ts";
import { distinctSorted } from "../../support/collections.ts";
import { ABSENT, FORMAT, type WorkloadRecord } from "../records/record.ts";
import { isSameOwner } from "../schema/resources.ts";
import { masksAll } from "../secrets/masking.ts";
import { printPlaces, sensitivePlacesOf } from "../secrets/places.ts";
import { margoIdOf } from "../stamping/output.ts";
import { namespaceDigests } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import type { Render, Target } from "./compare.ts";
import { fixedDigests } from "./fixed-fields.ts";
import { immutableValues, inputDigests } from "./immutable.ts";
import type { RecordDraft } from "./proposal.ts";

/** A render, and the ids of the objects in it. */
export interface RenderedObjects {
  readonly render: Render;
  readonly objects: readonly string[];
}

/** The record that the workload has once the target is published. */
export async function draftRecord(
  { workload, cluster, topology, variant, borrowed, hasRollout }: Target & { readonly variant: Variant },
  { render, objects }: RenderedObjects,
  old: WorkloadRecord | undefined,
): Promise<RecordDraft> {
  // The controller names an owner with its namespace. The CLI may not know that, and must not drop it.
  const owner = old?.owner.includes("/") && isSameOwner(old.owner, topology) ? old.owner : topology;
  const twins = await variant.redactedTwins();
  const facts = { ...(await inputFactsOf(variant, old)), objects: objects.map((id) => twins?.get(id)?.shownId ?? id) };
  if (old?.digest === render.digest) return { ...old, owner, cluster, ...facts };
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
    fixedFields: fixedDigests(variant.objects),
    namespaces: unlessEmpty(namespaceDigests(variant, borrowed)),
    borrowed: unlessEmpty([...borrowed]),
    margoId: margoIdOf(variant),
    ...facts,
  };
}

/** Whether the record already says which inputs are `immutable` or `sensitive`. A mark binds even if no output changes. */
export async function hasSameInputFacts(variant: Variant, record: WorkloadRecord): Promise<boolean> {
  if (canonicalJson(immutableValues(variant, record).immutable ?? {}) !== canonicalJson(record.immutable ?? {}))
    return false;
  if (record.inputDigests) return distinctSorted(variant.sensitive).join() === (record.sensitiveInputs ?? []).join();
  return variant.sensitive.size === 0 || masksAll(record, await sensitivePlacesOf(variant));
}

type InputFacts = Pick<WorkloadRecord, "immutable" | "salt" | "inputDigests" | "sensitiveInputs" | "sensitiveFields">;

async function inputFactsOf(variant: Variant, old: WorkloadRecord | undefined): Promise<InputFacts> {
  const { immutable, salt } = immutableValues(variant, old);
  return {
    immutable,
    salt,
    inputDigests: inputDigests(variant, salt),
    sensitiveInputs: unlessEmpty(distinctSorted(variant.sensitive)),
    sensitiveFields: unlessEmpty(printPlaces(await sensitivePlacesOf(variant))),
  };
}

function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}
