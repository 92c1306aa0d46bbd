import { kindOf } from "../../functions/krm/resource.ts";
import { fixedFieldsOf } from "../../functions/kubernetes/fixed-fields.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { canonicalJson, toValue } from "../../functions/yaml/value.ts";
import { ensure } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { type Problem, problem, problemsOf } from "../../support/problem.ts";
import { documentsOf } from "../merge/documents.ts";
import type { Tree } from "../records/history.ts";
import { readBases } from "../records/published.ts";
import type { WorkloadRecord } from "../records/record.ts";
import type { Variant } from "../stamping/stamp.ts";

interface FixedField {
  readonly kind: string;
  readonly field: string;
  /** A hash of the object's id and the field's name. Neither it nor `value` gives a secret away. */
  readonly key: string;
  readonly value: string;
}

/** Most of these fields are the same for every cluster. */
const digests = new WeakMap<Node, string>();

function fixedFieldsIn(objects: Iterable<readonly [id: string, document: { readonly node: Node }]>): FixedField[] {
  return [...objects].flatMap(([id, { node }]) =>
    fixedFieldsOf(node).map(([field, value]) => ({
      kind: kindOf(node),
      field,
      key: digest(`${id} ${field}`, 8),
      value: ensure(digests, value, () => digest(canonicalJson(toValue(value)), 8)),
    })),
  );
}

/** What a record keeps of the fields that cannot change, so that the next change is checked without a parse. */
export function fixedDigests(objects: Parameters<typeof fixedFieldsIn>[0]): Record<string, string> {
  return Object.fromEntries(fixedFieldsIn(objects).map(({ key, value }) => [key, value]));
}

/** Warns of each change that the API server refuses to an object which exists. The agent may be set to make it anew. */
export async function changedFixedFields(variant: Variant, record: WorkloadRecord, tree: Tree): Promise<Problem[]> {
  const fields = fixedFieldsIn(variant.objects);
  if (fields.length === 0) return [];
  const parsed = async (): Promise<Record<string, string>> =>
    fixedDigests(documentsOf(await readBases(tree, record.workload, record.files)).map((each) => [each.id, each]));
  // A merge base that cannot be read is reported where it is needed for a merge.
  const old = record.fixedFields ?? (await parsed().catch((error) => void problemsOf(error))) ?? {};
  return fields
    .filter(({ key, value }) => (old[key] ?? value) !== value)
    .map(({ kind, field }) =>
      problem(
        `this changes ${field} of a ${kind}, which the API server refuses once the object exists; give the object a new name, or delete it on the cluster`,
        variant.compiled.workload.origin,
      ),
    );
}
