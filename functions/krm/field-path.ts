import { fault } from "../../support/problem.ts";
import { compileRegex } from "../../support/regex.ts";
import { mapEntries, withEntries, withValue } from "../yaml/edit.ts";
import {
  type Collection,
  EMPTY_LIST,
  EMPTY_MAP,
  type Entry,
  entry,
  indexOf,
  isNull,
  mapOf,
  type Node,
  scalar,
  textAt,
} from "../yaml/tree.ts";

type Selection =
  /** A map's key. With `throughLists`, a list is searched item by item; without, digits are an index. */
  | { readonly kind: "key"; readonly key: string; readonly throughLists: boolean }
  | { readonly kind: "items" }
  /** The items whose `key`, or whose own text if that is empty, passes the test. */
  | { readonly kind: "match"; readonly key: string; readonly value: string; readonly test: (text: string) => boolean };

export type FieldPath = readonly (Selection & { readonly create: boolean })[];

/** Given the field's value, or undefined for one being created. Returning that leaves the field alone. */
export type NodeUpdate = (old: Node | undefined) => Node | undefined;

/** kustomize's form: `spec.containers.[name=app].ports.0`, `items.*.name`, `annotations.[a.b/c]`. */
export function dottedPath(path: string, { create = false, matchPatterns = false } = {}): FieldPath {
  return (path.match(/\[.*?\](?=\.|$)|(?:\\\.|[^.])+/g) ?? []).map((part) => {
    if (part === "*") return { kind: "items", create: false };
    const [, key, value] = /^\[([^=]*)=(.*)\]$/.exec(part) ?? [];
    if (key === undefined || value === undefined) {
      return { kind: "key", key: part.replace(/^\[(.*)\]$/, "$1").replaceAll("\\.", "."), throughLists: false, create };
    }
    const search = matchPatterns && /[^\w./:-]/.test(value) ? compileRegex(value) : undefined;
    return { kind: "match", key, value, create, test: (text) => text === value || search?.(text) !== undefined };
  });
}

/** The form of a field spec: `spec/containers[]/image`. Lists are entered but never created. */
export function slashedPath(path: string, create = false): FieldPath {
  return (path.match(/(?:\\\/|[^/])+/g) ?? []).map((part) => ({
    kind: "key",
    key: part.replace(/\[\]$/, "").replaceAll("\\/", "/"),
    throughLists: true,
    create: create && !part.endsWith("[]"),
  }));
}

/** Changes every field that the path leads to. */
export function update(node: Collection, path: FieldPath, change: NodeUpdate): Collection {
  return descend(node, path, 0, change) as Collection;
}

export function find(node: Collection, path: FieldPath): Node[] {
  const found: Node[] = [];
  update(node, path, (old) => {
    if (old) found.push(old);
    return old;
  });
  return found;
}

function descend(node: Node | undefined, path: FieldPath, depth: number, change: NodeUpdate): Node | undefined {
  const step = path[depth];
  if (!step) return change(node);
  const isIndex = step.kind === "key" && !step.throughLists && /^\d+$/.test(step.key);
  if (node === undefined || node.kind === "scalar") {
    if (!step.create) return node;
    if (!isNull(node)) throw fault(`cannot create "${"key" in step && step.key}" inside a field that holds a scalar`);
    const empty = step.kind === "key" && !isIndex ? EMPTY_MAP : EMPTY_LIST;
    const filled = descend(empty, path, depth, change);
    return filled === empty ? node : filled;
  }
  const into = (each: Entry, level = depth + 1): Entry =>
    withValue(each, descend(each.value, path, level, change) ?? each.value);
  const append = (key: string, seed: Node | undefined): Node => {
    const value = step.create ? descend(seed, path, depth + 1, change) : undefined;
    return value ? withEntries(node, [...node.entries, entry(key, value)]) : node;
  };
  if (step.kind !== "key") {
    if (node.kind === "map") return node;
    if (step.kind === "items") return mapEntries(node, (item) => into(item));
    const fits = ({ value }: Entry): boolean => step.test((step.key ? textAt(value, step.key) : textAt(value)) ?? "");
    if (node.entries.some(fits)) return mapEntries(node, (item) => (fits(item) ? into(item) : item));
    return append("", step.key ? mapOf({ [step.key]: scalar(step.value) }) : scalar(step.value));
  }
  if (node.kind === "list" && step.throughLists) return mapEntries(node, (item) => into(item, depth));
  const index = indexOf(node, node.kind === "list" && isIndex ? Number(step.key) : step.key);
  if (index >= 0) {
    const old = node.entries[index] as Entry;
    const next = into(old);
    return next === old ? node : withEntries(node, node.entries.with(index, next));
  }
  if (node.kind === "map") return append(step.key, undefined);
  return isIndex && Number(step.key) === node.entries.length ? append("", undefined) : node;
}

/** Changes any entries at any depth. `path` leads to the entry, and is only valid during the call. */
export function updateEverywhere(
  node: Collection,
  change: (each: Entry, path: readonly (string | number)[]) => Entry,
  path: (string | number)[] = [],
): Collection {
  return mapEntries(node, (each, index) => {
    path.push(node.kind === "map" ? each.key : index);
    const inner = each.value.kind === "scalar" ? each : withValue(each, updateEverywhere(each.value, change, path));
    const changed = change(inner, path);
    path.pop();
    return changed;
  });
}
