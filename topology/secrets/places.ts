import { isBuiltIn } from "../../functions/krm/kinds.ts";
import type { Resource } from "../../functions/krm/resource.ts";
import { equal } from "../../functions/yaml/equal.ts";
import type { Collection, Node } from "../../functions/yaml/tree.ts";
import { isSecret } from "../inputs/secrets.ts";
import { childField, keyed, lastKey } from "../merge/list-keys.ts";
import type { Variant } from "../stamping/stamp.ts";

/** A field that a secret has gone into, with all that it holds. Without a field, it is the whole document. */
export interface SensitivePlace {
  readonly id: string;
  /** The id, masked where a secret has gone into that too. */
  readonly shownId: string;
  readonly field: string;
  /** Its value, if that is one text. */
  readonly text?: string | undefined;
  /** If a secret only decides which keys it has, the fields in it that are there with the dummy values too. */
  readonly open?: readonly string[] | undefined;
}

type Found = Pick<SensitivePlace, "field" | "text" | "open">;

export async function sensitivePlacesOf(variant: Variant): Promise<SensitivePlace[]> {
  const twins = await variant.redactedTwins();
  return [...(twins ?? [])].flatMap(([id, twin]) => {
    const { node } = (variant.objects.get(id) ?? variant.deployment) as Resource;
    const found = differingFields(node, [twin.node, ...twin.others], "", isBuiltIn(node));
    // A Secret's values are masked wherever they come from.
    const kept = isSecret(node) ? found.filter(({ field }) => !/^(?:data|stringData)\./.test(field)) : found;
    return kept.map((each) => ({ id, shownId: twin.shownId, ...each }));
  });
}

function differingFields(
  node: Node,
  twins: readonly (Node | undefined)[],
  field: string,
  isOfBuiltIn: boolean,
): Found[] {
  if (twins.every((twin) => equal(node, twin))) return [];
  if (node.kind === "scalar") return [{ field, text: node.text }];
  const isComparable = twins.every((twin) => twin?.kind === node.kind);
  const [own, ...others] =
    (isComparable && keyed([node, ...(twins as Collection[])], lastKey(field), isOfBuiltIn)) || [];
  if (!own) return [{ field }];
  // A key or an item's name that a twin lacks may itself be a secret, so it is not named.
  const shared = [...own].filter(([step]) => others.every((other) => other.has(step)));
  const inner = shared.flatMap(([step, { value }]) =>
    differingFields(
      value,
      others.map((other) => other.get(step)?.value),
      childField(field, node, step),
      isOfBuiltIn,
    ),
  );
  if (shared.length === own.size) return inner;
  // The field of a key `a.b` reads like one inside `a`, so then `a` is not open either.
  const stems = new Set(
    [...own.keys()].flatMap((step) => (others.every((other) => other.has(step)) ? [] : holdersOf(step))),
  );
  return [
    { field, open: shared.flatMap(([step]) => (stems.has(step) ? [] : childField(field, node, step))) },
    ...inner,
  ];
}

/** For `a.b[name=c]`, the whole document, `a` and `a.b`. */
export function holdersOf(field: string): string[] {
  return ["", ...Array.from(field.matchAll(/[.[]/g), ({ index }) => field.slice(0, index))];
}

/** As a record lists them. */
export function printPlaces(places: readonly SensitivePlace[]): string[] {
  return [...new Set(places.map(({ shownId, field }) => `${shownId} ${field}`))];
}

export function parsePlace(text: string): SensitivePlace {
  const [, id = "", field = ""] = /^(\S*) (.*)$/s.exec(text) ?? [];
  // A field may be masked from a key on. It then stands for the map or the list that has the key.
  return { id, shownId: id, field: field.replace(/(?:^|[.[])[^.[]*\*\*\*.*/s, "") };
}
