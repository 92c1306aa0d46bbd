import { withEntries, withValue } from "../../functions/yaml/edit.ts";
import { equal } from "../../functions/yaml/equal.ts";
import {
  type Collection,
  type Entry,
  entriesOf,
  isNull,
  NO_LAYOUT,
  type Node,
  textAt,
} from "../../functions/yaml/tree.ts";
import { distinctSorted } from "../../support/collections.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import { childField, keyed, lastKey } from "./list-keys.ts";

/** Three versions of one thing; undefined where it is absent. */
export interface Versions<T> {
  readonly base: T | undefined;
  readonly edited: T | undefined;
  readonly next: T | undefined;
}

export interface Merging {
  readonly policy: ConflictPolicy;
  readonly isBuiltIn: boolean;
  readonly onConflict: (field: string, values: Versions<Node>) => void;
}

/** The new render with a person's edits, field by field. */
export function mergeNodes(versions: Versions<Node>, field: string, merging: Merging): Node | undefined {
  const { base, edited, next } = versions;
  if (
    edited &&
    next &&
    edited.kind !== "scalar" &&
    next.kind === edited.kind &&
    !choosesOtherwise(versions, field, merging)
  ) {
    const common = base?.kind === edited.kind ? base : withEntries(edited, []);
    const merged = mergeCollections([common, edited, next], field, merging);
    if (merged) return merged;
  }
  if (equal(base, next) || equal(edited, next)) return edited;
  if (equal(base, edited)) return next;
  merging.onConflict(field, versions);
  if (merging.policy !== "take-new") return edited;
  // As in Kubernetes' patches and in kpt, setting a field to null asks for it to go.
  return edited && isNull(edited) && !isNull(base) ? undefined : next;
}

/** Maps whose keys exclude each other, as a volume's sources do. Kubernetes marks most of them with `retainKeys`. */
const ONE_OF = /(?:^|\.)(?:(?:strategy|updateStrategy)|(?:volumes|resourceClaims|env)\[[^\]]*\])$/;

/** Both sides have changed such a map, and to different keys. A mix of the two would be refused, so it is one value. */
function choosesOtherwise({ base, edited, next }: Versions<Node>, field: string, { isBuiltIn }: Merging): boolean {
  if (!isBuiltIn || !ONE_OF.test(field) || equal(base, edited) || equal(base, next)) return false;
  const keysOf = (node: Node | undefined): string => distinctSorted(entriesOf(node).map(({ key }) => key)).join();
  return keysOf(edited) !== keysOf(next);
}

function mergeCollections(
  versions: [Collection, Collection, Collection],
  field: string,
  merging: Merging,
): Node | undefined {
  const [base, edited, next] = keyed(versions, lastKey(field), merging.isBuiltIn) ?? [];
  if (!base || !edited || !next) return undefined;
  const conflicts: Parameters<Merging["onConflict"]>[] = [];
  const inner = {
    ...merging,
    onConflict: (...conflict: Parameters<Merging["onConflict"]>) => conflicts.push(conflict),
  };
  const order = mergeOrder([...base.keys()], [...edited.keys()], [...next.keys()]);
  const entries = order.flatMap((step) => {
    const entry = { base: base.get(step), edited: edited.get(step), next: next.get(step) };
    return mergeEntries(entry, childField(field, versions[2], step), inner) ?? [];
  });
  // Both sides renumbered one named port, say. Two items of that name would be neither's wish.
  if (repeatsAName(entries) && !versions.some((each) => repeatsAName(each.entries))) return undefined;
  for (const conflict of conflicts) merging.onConflict(...conflict);
  // Comments inside a list or map need it to be a block.
  return withEntries(versions[2].flow ? versions[1] : versions[2], entries);
}

function repeatsAName(entries: readonly Entry[]): boolean {
  const names = entries.flatMap(({ key, value }) => (key === "" ? (textAt(value, "name") ?? []) : []));
  return new Set(names).size < names.length;
}

function mergeEntries({ base, edited, next }: Versions<Entry>, field: string, merging: Merging): Entry | undefined {
  const isSameText = (other: Entry | undefined): boolean =>
    base?.layout?.text !== undefined && base.layout.text === other?.layout?.text;
  const value = isSameText(edited)
    ? next?.value
    : isSameText(next)
      ? edited?.value
      : mergeNodes({ base: base?.value, edited: edited?.value, next: next?.value }, field, merging);
  const holder = value === edited?.value ? edited : (next ?? edited);
  if (!value || !holder) return undefined;
  const layout = holder.layout ?? NO_LAYOUT;
  const [above, comment] = (["above", "comment"] as const).map((part) => {
    const [old, mine, theirs] = [base, edited, next].map((each) => each?.layout?.[part] ?? "");
    return (edited && (mine !== old || !next) ? mine : theirs) as string;
  }) as [string, string];
  if (above === layout.above && comment === layout.comment) return withValue(holder, value);
  return {
    key: holder.key,
    value,
    layout: { ...layout, above, comment, text: comment === layout.comment ? layout.text : undefined },
  };
}

/** The order of whichever side rearranged things, with each of the other side's additions after the same neighbour. */
export function mergeOrder(base: readonly string[], edited: readonly string[], next: readonly string[]): string[] {
  const [inBase, inEdited] = [new Set(base), new Set(edited)];
  const kept = base.filter((key) => inEdited.has(key));
  const isRearranged = edited.filter((key) => inBase.has(key)).some((key, at) => key !== kept[at]);
  const [options, other] = isRearranged ? [edited, next] : [next, edited];
  const placed = new Set(options);
  const followers = new Map<string | undefined, string[]>([undefined, ...options].map((key) => [key, []]));
  let neighbour: string | undefined;
  for (const key of other) {
    if (placed.has(key)) neighbour = key;
    else followers.get(neighbour)?.push(key);
  }
  return [...followers].flatMap(([key, added]) => (key === undefined ? added : [key, ...added]));
}
