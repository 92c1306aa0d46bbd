import { plainScalar } from "./spelling.ts";
import { collection, entry, listOf, type Node, type Primitive, type Scalar, scalar } from "./tree.ts";

/** A number or boolean whose spelling says more than its value: `1.10` may be a version. */
export class Spelled {
  readonly value: number | boolean;
  readonly text: string;

  constructor(value: number | boolean, text: string) {
    this.value = value;
    this.text = text;
  }

  toString(): string {
    return this.text;
  }

  toJSON(): number | boolean {
    return this.value;
  }
}

export type Value = Primitive | Spelled | readonly Value[] | Fields;
export interface Fields {
  readonly [key: string]: Value;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Spelled);
}

export function isList(value: unknown): value is readonly Value[] {
  return Array.isArray(value);
}

export function unspelled<T>(value: T | Spelled): T | number | boolean {
  return value instanceof Spelled ? value.value : value;
}

/** A field of the object itself, never one such as `constructor` that it inherits. */
export function own<T>(fields: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return fields !== undefined && Object.hasOwn(fields, key) ? fields[key] : undefined;
}

export function mapFields<A, B>(
  fields: Readonly<Record<string, A>>,
  change: (value: A, key: string) => B,
): Record<string, B> {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]));
}

export function toValue(node: Node): Value {
  if (node.kind === "scalar") return scalarValue(node);
  if (node.kind === "list") return node.entries.map((item) => toValue(item.value));
  const fields: Record<string, Value> = {};
  for (const { key, value } of node.entries) {
    if (key === "__proto__") Object.defineProperty(fields, key, { value: toValue(value), enumerable: true });
    else fields[key] = fileMode(key, value) ?? toValue(value);
  }
  return fields;
}

/** The only numbers that Kubernetes has people write in octal. */
function fileMode(key: string, node: Node): Spelled | undefined {
  if ((key !== "defaultMode" && key !== "mode") || node.kind !== "scalar" || typeof node.value !== "number")
    return undefined;
  return /^0[0-7]+$/.test(node.text) ? new Spelled(Number.parseInt(node.text, 8), node.text) : undefined;
}

function scalarValue({ value, text }: Scalar): Value {
  if (typeof value === "string" || value === null) return value;
  // Readers disagree on what 0755 is worth, and a double cannot hold a long id: both stay text.
  const isOnlyText = typeof value === "number" && (Math.abs(value) > Number.MAX_SAFE_INTEGER || /^[-+]?0\d/.test(text));
  if (isOnlyText) return text;
  return String(value) === text ? value : new Spelled(value, text);
}

export function toNode(value: Value): Node {
  if (typeof value !== "object" || value === null) return scalar(value);
  if (value instanceof Spelled) return plainScalar(value.text);
  if (isList(value)) return listOf(value.map(toNode));
  return collection(
    "map",
    Object.keys(value).map((key) => entry(key, toNode(value[key] as Value))),
  );
}

/** The same value with its keys in order, at every depth. */
export function sortKeys<T extends Value>(value: T): T {
  if (isList(value)) return value.map(sortKeys) as Value as T;
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, sortKeys(value[key] as Value)]),
  ) as T;
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: Value): string {
  if (isList(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isFields(value)) return JSON.stringify(value);
  const fields = Object.keys(value).sort();
  return `{${fields.map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key] as Value)}`).join(",")}}`;
}
