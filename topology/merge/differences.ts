import { isBuiltIn } from "../../functions/krm/kinds.ts";
import { equal } from "../../functions/yaml/equal.ts";
import { EMPTY_LIST, EMPTY_MAP, type Node } from "../../functions/yaml/tree.ts";
import type { Placed } from "./documents.ts";
import { childField, keyed, lastKey } from "./list-keys.ts";

/** One field that differs, or with an empty `field`, a resource that only one side has. */
export interface Difference {
  readonly id: string;
  readonly field: string;
  readonly before: Node | undefined;
  readonly after: Node | undefined;
}

export type Identified = Pick<Placed, "id" | "node">;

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

export function leavesOf({ id, node }: Identified): Difference[] {
  return leaves({ id, field: "", before: undefined, after: node }, isBuiltIn(node));
}

/** Whether one field is the other, or lies in it. */
export function overlap(a: string, b: string): boolean {
  const [outer, inner] = a.length < b.length ? [a, b] : [b, a];
  return inner.startsWith(outer) && /^$|^[.[]/.test(inner.slice(outer.length));
}
