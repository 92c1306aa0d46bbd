import type { Path } from "../../support/problem.ts";

export type Primitive = string | number | boolean | null;
export type Node = Scalar | Collection;

export interface Scalar {
  readonly kind: "scalar";
  readonly value: Primitive;
  /** The value as it was spelled, without quotes: `0644` or `1.10` for those numbers. */
  readonly text: string;
  /** The source, if it is one line; for a block scalar, its header such as `|-`. */
  readonly raw: string | undefined;
}

export interface Collection {
  readonly kind: "map" | "list";
  readonly entries: readonly Entry[];
  /** Written on one line, in brackets or braces. */
  readonly flow: boolean;
  /** How far the entries are indented from their parent. */
  readonly step: number;
  /** The printer's cache; it is no part of the value. */
  printed: { readonly indent: number; readonly text: string } | undefined;
  /** The validator's cache: a type that it has been found to have. */
  validAs: object | undefined;
}

/** A map's key and value, or a list's item (whose key is empty). */
export interface Entry {
  readonly key: string;
  readonly value: Node;
  readonly layout: Layout | undefined;
}

/** How an entry was written. It outlives edits of the value, which is how comments survive. */
export interface Layout {
  readonly line: number | undefined;
  readonly indent: number;
  /** The comments and blank lines before the entry. */
  readonly above: string;
  /** The key as it was spelled. */
  readonly key: string | undefined;
  /** The rest of the entry's line, with its leading spaces. */
  readonly comment: string;
  /** The value as it was parsed. */
  readonly parsed: Node | undefined;
  /** The entry's source, good for as long as its value is still `parsed`. */
  readonly text: string | undefined;
}

export const NO_LAYOUT: Layout = {
  line: undefined,
  indent: 0,
  above: "",
  key: undefined,
  comment: "",
  parsed: undefined,
  text: undefined,
};

export function scalar(value: Primitive): Scalar {
  // YAML 1.1 reads an exponent only after a decimal point.
  const text = typeof value === "number" ? String(value).replace(/^(-?\d+)e/, "$1.0e") : String(value);
  return { kind: "scalar", value, text, raw: undefined };
}

export function collection(kind: Collection["kind"], entries: readonly Entry[]): Collection {
  return { kind, entries, flow: false, step: 2, printed: undefined, validAs: undefined };
}

export function entry(key: string, value: Node): Entry {
  return { key, value, layout: undefined };
}

/** A map of the given fields, leaving out those that are undefined. */
export function mapOf(fields: Readonly<Record<string, Node | undefined>>): Collection {
  const entries: Entry[] = [];
  for (const key in fields) {
    const value = fields[key];
    if (value) entries.push(entry(key, value));
  }
  return collection("map", entries);
}

export function listOf(items: readonly Node[]): Collection {
  return collection(
    "list",
    items.map((item) => entry("", item)),
  );
}

export const EMPTY_MAP: Collection = mapOf({});
export const EMPTY_LIST: Collection = listOf([]);

export function isNull(node: Node | undefined): boolean {
  return node === undefined || (node.kind === "scalar" && node.value === null);
}

export function indexOf(node: Collection, step: string | number): number {
  const { entries } = node;
  if (typeof step === "number") return node.kind === "list" && step < entries.length ? step : -1;
  if (node.kind === "list") return -1;
  for (let index = 0; index < entries.length; index++) if (entries[index]?.key === step) return index;
  return -1;
}

export function entryAt(node: Node | undefined, step: string | number): Entry | undefined {
  if (node === undefined || node.kind === "scalar") return undefined;
  const index = indexOf(node, step);
  return index < 0 ? undefined : node.entries[index];
}

export function get(node: Node | undefined, ...path: Path): Node | undefined {
  let current = node;
  for (const step of path) current = entryAt(current, step)?.value;
  return current;
}

/** The text of the scalar at `path`; undefined where there is none, or null. */
export function textAt(node: Node | undefined, ...path: Path): string | undefined {
  const found = get(node, ...path);
  return found?.kind === "scalar" && found.value !== null ? found.text : undefined;
}

export function entriesOf(node: Node | undefined): readonly Entry[] {
  return node === undefined || node.kind === "scalar" ? [] : node.entries;
}

export function itemsOf(node: Node | undefined): Node[] {
  return node?.kind === "list" ? node.entries.map((item) => item.value) : [];
}

/** The entry's line comment, without the `#`. */
export function commentOf({ layout }: Entry): string {
  return layout?.comment ? layout.comment.trim().slice(1).trim() : "";
}

/** The line of the deepest part of `path` that exists. */
export function lineOf(root: Node | undefined, path: Path): number | undefined {
  let line = entriesOf(root)[0]?.layout?.line;
  let current = root;
  for (const step of path) {
    const found = entryAt(current, step);
    line = found?.layout?.line ?? line;
    current = found?.value;
  }
  return line;
}
