import { isBuiltIn } from "../../functions/krm/kinds.ts";
import type { Resource } from "../../functions/krm/resource.ts";
import { withNode } from "../../functions/krm/resource.ts";
import { MASK } from "../../functions/validation/rules.ts";
import { mapEntries, put, withValue } from "../../functions/yaml/edit.ts";
import { entriesOf, get, type Node, scalar, textAt } from "../../functions/yaml/tree.ts";
import { type Fields, isFields, isList, mapFields, unspelled, type Value } from "../../functions/yaml/value.ts";
import { Budget } from "../../support/budget.ts";
import { groupBy, partition } from "../../support/collections.ts";
import type { Reference, Variables } from "../expressions/variables.ts";
import { BUDGET } from "../expressions/variables.ts";
import type { Chains } from "./inputs.ts";

// What a secret has gone into is found by stamping the variant a second time, with the same dummy value for every secret.
// Whatever comes out alike both times owes nothing to the secret, and may be shown. Everything else is masked.

export const SECRET_FIELDS: readonly string[] = ["data", "stringData"];
export const HIDDEN_CAUSE = "the message is not shown, since it may hold part of a sensitive value";

const NUMBER_STAND_IN = 20_011;
/** A function may decode a Secret's data. */
const DATA_STAND_IN = scalar(Buffer.from(MASK).toString("base64"));

export function isSecret(node: Node): boolean {
  return isBuiltIn(node, ["Secret"]);
}

/** The texts in a value, at any depth. */
export function textsIn(value: Value | undefined): string[] {
  return isList(value) || isFields(value) ? Object.values(value).flatMap(textsIn) : [String(value ?? "")];
}

/** A Secret's values, as they are written and as they are meant. Any other resource has none. */
export function secretDataOf(node: Node): string[] {
  const textsAt = (field: string): string[] =>
    entriesOf(isSecret(node) ? get(node, field) : undefined).flatMap(({ value }) => textAt(value) ?? []);
  return [
    ...textsAt("stringData"),
    ...textsAt("data").flatMap((text) => [text, Buffer.from(text, "base64").toString()]),
  ];
}

/** The facts and annotations that sensitive inputs are read from. They are as sensitive as those inputs. */
export function sensitiveFactsOf(chains: Chains): Reference[] {
  return [...chains.values()]
    .flatMap(({ input, setters }) => (input.sensitive ? setters.flatMap(({ reads }) => reads) : []))
    .filter(([root, part]) => root === "cluster" && (part === "facts" || part === "annotations"));
}

/** Whether one name is the other, or a part of it. */
export function overlaps(a: Reference, b: Reference): boolean {
  return a.every((step, at) => step === (b[at] ?? step));
}

export interface Redaction {
  readonly references: readonly Reference[];
  /** The keys that templates spell out. Any other key of a sensitive map may be part of the secret. */
  readonly knownKeys: ReadonlySet<string>;
  /** What stands for a boolean. */
  readonly flag: boolean;
}

/** The variables with a dummy value for each sensitive value. */
export function redactedVariables(variables: Variables, redaction: Redaction): Variables {
  const replace = (value: Value, references: readonly Reference[]): Value => {
    if (references.some((each) => each.length === 0)) return dummyFor(value, redaction);
    if (!isFields(value) || references.length === 0) return value;
    const byKey = groupBy(references, ([first]) => first);
    return mapFields(value, (part, key) => replace(part, byKey.get(key)?.map((each) => each.slice(1)) ?? []));
  };
  return { ...(replace(variables, redaction.references) as Variables), [BUDGET]: new Budget() };
}

function dummyFor(value: Value, redaction: Redaction): Value {
  if (isList(value)) return value.slice(0, 1).map((item) => dummyFor(item, redaction));
  if (isFields(value)) {
    const [known, others] = partition(Object.entries(value), ([key]) => redaction.knownKeys.has(key));
    const kept = [...known, ...others.slice(0, 1).map(([, part]) => [MASK, part] as const)];
    return Object.fromEntries(kept.map(([key, part]) => [key, dummyFor(part, redaction)])) as Fields;
  }
  const plain = unspelled(value);
  // That a secret is not set is no secret.
  if (plain === "") return plain;
  return typeof plain === "boolean" ? redaction.flag : typeof plain === "number" ? NUMBER_STAND_IN : MASK;
}

/** A Secret with a dummy value for each of its values. Any other resource stays as it is. */
export function redactedSecret(resource: Resource): Resource {
  let { node } = resource;
  for (const field of isSecret(node) ? SECRET_FIELDS : []) {
    const data = get(node, field);
    if (data?.kind === "map")
      node = put(
        node,
        field,
        mapEntries(data, (each) => withValue(each, DATA_STAND_IN)),
      );
  }
  return withNode(resource, node);
}
