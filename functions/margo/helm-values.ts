import { memoize } from "../../support/collections.ts";
import { fault, type Path } from "../../support/problem.ts";
import { put, withEntries } from "../yaml/edit.ts";
import { plainScalar } from "../yaml/spelling.ts";
import { type Collection, EMPTY_LIST, EMPTY_MAP, entry, get, isNull, type Node, scalar, textAt } from "../yaml/tree.ts";
import { own } from "../yaml/value.ts";
import { FORMATS } from "./formats.ts";
import { settingsOf } from "./published.ts";

/** Helm's own limits for `--set`. */
const MAX_INDEX = 65_536;
const MAX_DEPTH = 30;

const KEY = String.raw`(?:\\.|[^\\.[=,])+`;
const POINTER = new RegExp(String.raw`^${KEY}(?:\[\d+\])*(?:\.${KEY}(?:\[\d+\])*)*$`, "s");
const PART = new RegExp(String.raw`\[(\d+)\]|${KEY}`, "gs");

const pointerPath = memoize(parsePointer);

/** The values that a deployment's parameters give one component's chart; undefined if they give none. */
export function helmValues(deployment: Node, component: string): Node | undefined {
  const isTyped = own(FORMATS, textAt(deployment, "apiVersion") ?? "")?.hasTypedValues;
  let values: Node | undefined;
  for (const { parameter, pointer, value } of settingsOf(deployment, component)) {
    values = setValue(values, pointerPath(pointer), isTyped ? value : typedAsHelm(value));
    if (!values) throw fault(`the pointer "${pointer}" of parameter ${parameter} overlaps another one in ${component}`);
  }
  return values;
}

/** Helm reads every number in a values file as a float, and a chart prints a large whole one as 1e+06. */
export function isPrintedAsFloat(amount: number): boolean {
  return Number.isInteger(amount) && Math.abs(amount) >= 1_000_000;
}

/** Reads the left side of `helm --set`: dots, `[0]`, and `\` before a character that is meant as itself. */
function parsePointer(pointer: string): Path {
  const path = Array.from(pointer.matchAll(PART), ([part, index]) =>
    index ? Number(index) : part.replace(/\\(.)/gs, "$1"),
  );
  const isWithinLimits =
    path.length <= MAX_DEPTH && path.every((step) => typeof step === "string" || step <= MAX_INDEX);
  if (!POINTER.test(pointer) || !isWithinLimits) throw fault(`"${pointer}" is not a path that helm --set takes`);
  return path;
}

/** Reads the right side: `true`, `null` and whole numbers without a leading zero have types; the rest is text. */
function typedAsHelm(node: Node): Node {
  if (node.kind !== "scalar") {
    return withEntries(
      node,
      node.entries.map((each) => entry(each.key, typedAsHelm(each.value))),
    );
  }
  if (typeof node.value !== "string") return node;
  const { text } = node;
  if (/^(?:true|false|null|0)$/i.test(text)) return plainScalar(text.toLowerCase());
  const isInteger = /^(?!0)[-+]?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
  return isInteger ? plainScalar(String(BigInt(text))) : scalar(text);
}

/** Sets one value. Unlike Helm, it refuses to lose an earlier one. */
function setValue(node: Node | undefined, [step, ...rest]: Path, value: Node): Node | undefined {
  if (step === undefined) return isNull(node) ? value : undefined;
  const empty = typeof step === "number" ? EMPTY_LIST : EMPTY_MAP;
  if (!isNull(node) && node?.kind !== empty.kind) return undefined;
  let holder = isNull(node) ? empty : (node as Collection);
  if (typeof step === "number" && step > holder.entries.length) {
    holder = withEntries(holder, [
      ...holder.entries,
      ...Array(step - holder.entries.length).fill(entry("", scalar(null))),
    ]);
  }
  const inner = setValue(get(holder, step), rest, value);
  return inner && put(holder, step, inner);
}
