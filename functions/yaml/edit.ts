import type { Path } from "../../support/problem.ts";
import { equal } from "./equal.ts";
import { type Collection, EMPTY_MAP, type Entry, entry, get, indexOf, NO_LAYOUT, type Node, scalar } from "./tree.ts";

// Every edit copies only its own path, and returns the node it was given when nothing changes.

export function withEntries(node: Collection, entries: readonly Entry[]): Collection {
  if (entries.length === node.entries.length && entries.every((each, at) => each === node.entries[at])) {
    return node;
  }
  return { kind: node.kind, entries, flow: node.flow, step: node.step, printed: undefined, validAs: undefined };
}

export function withValue(old: Entry, value: Node): Entry {
  return value === old.value ? old : { key: old.key, value, layout: old.layout };
}

export function withComment(old: Entry, text: string): Entry {
  const comment = ` # ${asCommentText(text)}`;
  if (old.layout?.comment === comment) return old;
  return { ...old, layout: { ...(old.layout ?? NO_LAYOUT), comment, text: undefined } };
}

/** A line break would end the comment and make YAML of the rest. */
export function asCommentText(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, " ");
}

export function mapEntries(node: Collection, change: (each: Entry, index: number) => Entry): Collection {
  let changed: Entry[] | undefined;
  for (let index = 0; index < node.entries.length; index++) {
    const old = node.entries[index] as Entry;
    const next = change(old, index);
    if (next === old) continue;
    changed ??= node.entries.slice();
    changed[index] = next;
  }
  return changed ? withEntries(node, changed) : node;
}

/** Replaces a key's value or a list's item, or else appends it. */
export function put(node: Collection, step: string | number, value: Node): Collection {
  const index = indexOf(node, step);
  if (index >= 0) return withEntries(node, node.entries.with(index, withValue(node.entries[index] as Entry, value)));
  return withEntries(node, [...node.entries, entry(typeof step === "string" ? step : "", value)]);
}

export function without(node: Collection, ...keys: readonly string[]): Collection {
  return withEntries(
    node,
    node.entries.filter((each) => !keys.includes(each.key)),
  );
}

/** Sets the value at `path`, making maps on the way where there are none. */
export function setIn(node: Collection, path: Path, value: Node): Collection {
  const [step, ...rest] = path;
  if (step === undefined) return node;
  if (rest.length === 0) return put(node, step, value);
  const child = get(node, step);
  return put(node, step, setIn(child === undefined || child.kind === "scalar" ? EMPTY_MAP : child, rest, value));
}

export function setText(node: Collection, path: Path, text: string): Collection {
  return setIn(node, path, asText(get(node, ...path), text));
}

/** A string node for `text`: the old node itself if it says so already. */
export function asText(old: Node | undefined, text: string): Node {
  const fresh = scalar(text);
  return old && equal(old, fresh) ? old : fresh;
}
