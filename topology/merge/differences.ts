import { isBuiltIn } from "../../functions/krm/kinds.ts";
import { MASK } from "../../functions/rules.ts";
import { equal } from "../../functions/yaml/equal.ts";
import { printInline } from "../../functions/yaml/print.ts";
import { EMPTY_LIST, EMPTY_MAP, type Node } from "../../functions/yaml/tree.ts";
import { isSecret, mask, SECRET_FIELDS } from "../secrets.ts";
import { kindOfId, type Placed } from "./documents.ts";
import { childField, keyed, lastKey } from "./list-keys.ts";

/** One field that differs, or with an empty `field`, a resource that only one side has. */
export interface Difference {
  readonly id: string;
  readonly field: string;
  readonly before: Node | undefined;
  readonly after: Node | undefined;
}

type Identified = Pick<Placed, "id" | "node">;

export function differences(before: readonly Identified[], after: readonly Identified[]): Difference[] {
  const [old, next] = [before, after].map((side) => new Map(side.map(({ id, node }) => [id, node]))) as [
    Map<string, Node>,
    Map<string, Node>,
  ];
  return [...new Set([...next.keys(), ...old.keys()])].flatMap((id) => {
    const whole = { id, field: "", before: old.get(id), after: next.get(id) };
    return whole.before && whole.after ? leaves(whole, isBuiltIn(whole.after)) : whole;
  });
}

/** Breaks a difference down to its scalars, and to lists whose items have no identity. */
function leaves(difference: Difference, isOfBuiltIn: boolean): Difference[] {
  const { id, field, before, after } = difference;
  if (equal(before, after)) return [];
  const sample = (after ?? before) as Node;
  const [old, next] = [before, after].map((side) => side ?? (sample.kind === "map" ? EMPTY_MAP : EMPTY_LIST)) as [
    Node,
    Node,
  ];
  if (old.kind === "scalar" || next.kind === "scalar" || old.kind !== next.kind || sample.kind === "scalar")
    return [difference];
  const [from, to] = keyed([old, next], lastKey(field), isOfBuiltIn) ?? [];
  const inner = [...new Set([...(to?.keys() ?? []), ...(from?.keys() ?? [])])].flatMap((step) =>
    leaves(
      { id, field: childField(field, next, step), before: from?.get(step)?.value, after: to?.get(step)?.value },
      isOfBuiltIn,
    ),
  );
  return inner.length > 0 ? inner : [difference];
}

/** The fields, as `id field`, that hold any of the secrets. A later run masks them without knowing what they held. */
export function fieldsHolding(documents: readonly Identified[], secrets: readonly string[]): string[] {
  if (secrets.length === 0) return [];
  const holds = (text: string): boolean => secrets.some((secret) => text.includes(secret));
  return documents.flatMap(({ id, node }) =>
    isSecret(node)
      ? []
      : leaves({ id, field: "", before: undefined, after: node }, isBuiltIn(node)).flatMap(({ field, after }) => {
          const text = after?.kind === "scalar" ? after.text : printInline(after as Node);
          return holds(text) ? `${id} ${mask(field, secrets)}` : [];
        }),
  );
}

/** Prints the value of a field, or a mask if it may be secret. */
export type Show = (place: Pick<Difference, "id" | "field">, node: Node | undefined) => string | undefined;

export function showing(sensitiveFields: readonly string[], secrets: readonly string[]): Show {
  return ({ id, field }, node) => {
    if (!node) return undefined;
    const path = `${id} ${field}`;
    const overlaps = (a: string, b: string): boolean => a.startsWith(b) && /^$|^[.[]/.test(a.slice(b.length));
    const isHidden =
      (kindOfId(id) === "Secret" &&
        (SECRET_FIELDS.some((each) => overlaps(field, each)) ||
          field.includes("annotations") ||
          field === "metadata")) ||
      sensitiveFields.some((each) => overlaps(each, path) || overlaps(path, each));
    if (field === "") return "present";
    if (isHidden) return MASK;
    return mask(node.kind === "scalar" && node.text.includes("\n") ? node.text : printInline(node), secrets);
  };
}
