import { randomBytes } from "node:crypto";
import { canonicalJson, mapFields, own } from "../../functions/yaml/value.ts";
import { digest } from "../../support/digest.ts";
import { type Problem, problem } from "../../support/problem.ts";
import type { WorkloadRecord } from "../records/record.ts";
import { margoIdOf } from "../stamping/output.ts";
import type { Variant } from "../stamping/stamp.ts";

const HASHED = "sha256:";

function immutableInputs({ compiled, variables }: Variant): [name: string, json: string][] {
  return [...compiled.chains].flatMap(([name, { input }]) =>
    input.immutable ? [[name, canonicalJson(own(variables.inputs, name) ?? null)]] : [],
  );
}

/** What a record keeps of the variant's immutable inputs. */
export function immutableValues(
  variant: Variant,
  old: WorkloadRecord | undefined,
): Pick<WorkloadRecord, "immutable" | "salt"> {
  const salt = variant.sensitive.size > 0 ? (old?.salt ?? randomBytes(16).toString("hex")) : undefined;
  const kept = immutableInputs(variant).map(([name, json]) => [
    name,
    variant.sensitive.has(name) ? HASHED + digest(salt + json) : json,
  ]);
  return { immutable: kept.length > 0 ? Object.fromEntries(kept) : undefined, salt };
}

export function inputDigests({ variables }: Variant, salt: string | undefined): Record<string, string> {
  return mapFields(variables.inputs, (value) => shortDigest(canonicalJson(value), salt));
}

function shortDigest(json: string, salt = ""): string {
  return digest(salt + json, 8);
}

export function changedImmutables(
  variant: Variant,
  { immutable, inputDigests, salt, margoId }: WorkloadRecord,
): Problem[] {
  // A new Margo id is a new installation, which starts afresh.
  if (margoId !== margoIdOf(variant)) return [];
  return immutableInputs(variant).flatMap(([name, json]) => {
    const kept = own(immutable, name);
    const old = kept ?? own(inputDigests, name);
    const spellings = kept === undefined ? [shortDigest(json, salt)] : [json, HASHED + digest(salt + json)];
    if (old === undefined || spellings.includes(old)) return [];
    const values =
      kept === undefined || old.startsWith(HASHED) || variant.sensitive.has(name)
        ? "has changed"
        : `was published as ${old} and is now ${json}`;
    const way = margoId ? "give the workload a new margo.id, or retire it" : "or retire the workload first";
    const at = variant.winners.get(name)?.origin ?? variant.compiled.workload.origin;
    return problem(`input "${name}" is immutable, but ${values}; change it back, ${way}`, at);
  });
}

/** A record from Topovar 0.1 knows only the values that were immutable then. */
export function uncheckedImmutables(variant: Variant, { immutable, inputDigests }: WorkloadRecord): Problem[] {
  const names = immutableInputs(variant).flatMap(([name]) =>
    inputDigests || own(immutable, name) !== undefined ? [] : name,
  );
  return names.map((name) =>
    problem(
      `input "${name}" is newly immutable, and its published value is not on record; make sure that this change keeps it`,
      variant.compiled.workload.origin,
    ),
  );
}
