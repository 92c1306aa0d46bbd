import { equal } from "../yaml/equal.ts";
import { plainScalar } from "../yaml/spelling.ts";
import { type Node, scalar } from "../yaml/tree.ts";

/**
 * The scalar for text from a ConfigMap, which has no types. A quoted field stays a string, and so does one
 * for which `mustBeText` says that Kubernetes takes nothing else. Elsewhere `3` and
 * `true` take their types, but `1.10` or `0755` is a number only in place of one, since that loses its spelling.
 */
export function fromUntypedText(text: string, old: Node | undefined, mustBeText: () => boolean): Node {
  const plain = plainScalar(text);
  const isQuoted = old?.kind === "scalar" && typeof old.value === "string" && old.raw !== old.text;
  const hasSameType = old?.kind === "scalar" && typeof old.value === typeof plain.value;
  const isTyped =
    typeof plain.value !== "string" && plain.value !== null && (hasSameType || String(plain.value) === text);
  const next = isTyped && !isQuoted && !mustBeText() ? plain : scalar(text);
  return old && equal(old, next) ? old : next;
}
