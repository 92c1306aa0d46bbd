import { isAmbiguous } from "./spelling.ts";
import type { Node, Scalar } from "./tree.ts";

/** Whether two nodes say the same. Comments, quotes that change nothing and key order do not count. */
export function equal(a: Node | undefined, b: Node | undefined): boolean {
  if (a === b) return true;
  if (a === undefined || b === undefined) return false;
  if (a.kind === "scalar" || b.kind === "scalar") {
    return a.kind === "scalar" && b.kind === "scalar" && equalScalars(a, b);
  }
  if (a.kind !== b.kind || a.entries.length !== b.entries.length) return false;
  let byKey: Map<string, Node> | undefined;
  return a.entries.every(({ key, value }, index) => {
    const other = b.entries[index];
    if (other?.key === key) return equal(value, other.value);
    byKey ??= new Map(b.entries.map((each) => [each.key, each.value]));
    return equal(value, byKey.get(key));
  });
}

function equalScalars(a: Scalar, b: Scalar): boolean {
  if (typeof a.value !== typeof b.value) return false;
  // 0644 and 644 are different numbers to Kubernetes, and long ones differ past what a double holds.
  if (typeof a.value === "number") return a.text === b.text;
  if (a.value !== b.value) return false;
  // `yes` and "yes" are one string to YAML 1.2, but Kubernetes reads the first as true.
  return typeof a.value !== "string" || (a.raw === a.text) === (b.raw === b.text) || !isAmbiguous(a.text);
}
