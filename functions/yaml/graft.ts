import { withComment, withEntries, withValue } from "./edit.ts";
import { equal } from "./equal.ts";
import { commentOf, type Entry, type Node } from "./tree.ts";

/** The value of `next` in the clothes of `old`: its key order, spelling and comments, unless `next` brings its own. */
export function graft<T extends Node>(old: Node | undefined, next: T): T {
  if (old?.kind !== next.kind) return next;
  if (old.kind === "scalar" || next.kind === "scalar") return equal(old, next) ? (old as T) : next;
  if (old.kind === "list") {
    return withEntries(
      old,
      next.entries.map((item, index) => graftEntry(old.entries[index], item)),
    ) as T;
  }
  const added = new Map(next.entries.map((each) => [each.key, each]));
  const kept = old.entries.flatMap((each) => {
    const match = added.get(each.key);
    added.delete(each.key);
    return match ? graftEntry(each, match) : [];
  });
  return withEntries(old, [...kept, ...added.values()]) as T;
}

function graftEntry(old: Entry | undefined, next: Entry): Entry {
  if (!old) return next;
  const grafted = withValue(old, graft(old.value, next.value));
  const comment = commentOf(next);
  return comment && comment !== commentOf(old) ? withComment(grafted, comment) : grafted;
}
