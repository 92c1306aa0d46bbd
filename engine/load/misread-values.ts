import { isOldBoolean, isOldInteger } from "../../functions/kubernetes/scalars.ts";
import { plainScalar } from "../../functions/yaml/spelling.ts";
import type { Node, Scalar } from "../../functions/yaml/tree.ts";
import { entriesOf } from "../../functions/yaml/tree.ts";
import type { Origin, Problem } from "../../support/problem.ts";
import { problem, within } from "../../support/problem.ts";

const MAX_WARNINGS = 10;

/** The keys and values that kubectl would read as something else, so that the controller would get another fleet. */
export function misreadValues(document: Node, origin: Origin): Problem[] {
  const found: Problem[] = [];
  const path: (string | number)[] = [];
  const note = (what: string, reading: string | undefined): void => {
    if (reading && found.length < MAX_WARNINGS)
      found.push(problem(`kubectl reads this ${what} as ${reading}; put quotes around it`, within(origin, ...path)));
  };
  const visit = (node: Node): void => {
    if (node.kind === "scalar") note("value", readingOf(node, path.at(-1)));
    for (const [index, { key, value, layout }] of entriesOf(node).entries()) {
      path.push(node.kind === "map" ? key : index);
      if (layout?.key === key && key.length <= 3) note("key", isOldBoolean(plainScalar(key)) ? "a boolean" : undefined);
      visit(value);
      path.pop();
    }
  };
  visit(document);
  return found;
}

function readingOf(node: Scalar, key: string | number | undefined): string | undefined {
  const { value, text } = node;
  if (typeof value === "string") return isOldBoolean(node) ? "a boolean" : isOldInteger(node) ? "a number" : undefined;
  if (typeof value !== "number") return undefined;
  if (/^[-+]?0\d+$/.test(text))
    return key === "mode" || key === "defaultMode" ? undefined : "a number without its leading zero, in octal";
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return "a number, whose last digits get lost";
  return /\.\d+0$|^[^x]*e/i.test(text) ? "a number, and respells it" : undefined;
}
