import { isBuiltIn } from "../../functions/krm/kinds.ts";
import type { Resource } from "../../functions/krm/resource.ts";
import { equal } from "../../functions/yaml/equal.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { isSecret } from "../inputs/secrets.ts";
import { childField, keyed, lastKey } from "../merge/list-keys.ts";
import type { Variant } from "../stamping/stamp.ts";

/** A field that a secret has gone into, with all that it holds. Without a field, it is the whole document. */
export interface SensitivePlace {
  readonly id: string;
  /** The id, masked where a secret has gone into that too. */
  readonly shownId: string;
  readonly field: string;
}

export async function sensitivePlacesOf(variant: Variant): Promise<SensitivePlace[]> {
  const twins = await variant.redactedTwins();
  return [...(twins ?? [])].flatMap(([id, twin]) => {
    const { node } = (variant.objects.get(id) ?? variant.deployment) as Resource;
    const fields = [twin.node, ...twin.others].flatMap((each) => differingFields(node, each, "", isBuiltIn(node)));
    // A Secret's values are masked wherever they come from.
    const kept = isSecret(node) ? fields.filter((field) => !/^(?:data|stringData)\./.test(field)) : fields;
    return [...new Set(kept)].map((field) => ({ id, shownId: twin.shownId, field }));
  });
}

function differingFields(node: Node, twin: Node | undefined, field: string, isOfBuiltIn: boolean): string[] {
  if (equal(node, twin)) return [];
  if (node.kind === "scalar" || node.kind !== twin?.kind) return [field];
  const [own, other] = keyed([node, twin], lastKey(field), isOfBuiltIn) ?? [];
  // A key or an item's name that the twin lacks may itself be a secret, so it is not named.
  if (!own || !other || [...own.keys()].some((step) => !other.has(step))) return [field];
  return [...own].flatMap(([step, { value }]) =>
    differingFields(value, other.get(step)?.value, childField(field, node, step), isOfBuiltIn),
  );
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
