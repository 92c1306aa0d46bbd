import * as z from "zod";
import { fault } from "../../support/problem.ts";
import { flag, maybe, text } from "../validation/decode.ts";
import { asText, put } from "../yaml/edit.ts";
import { type Collection, EMPTY_MAP, get, isNull, type Node } from "../yaml/tree.ts";
import { type FieldPath, type NodeUpdate, slashedPath, update } from "./field-path.ts";
import { isBuiltIn } from "./kinds.ts";
import type { Resource } from "./resource.ts";
import { compileSelector, type Matcher } from "./selector.ts";

/** A field in the resources of some kinds. */
export interface FieldSpec {
  readonly applies: Matcher;
  readonly path: FieldPath;
}

const optionalText = maybe(text());

export const fieldSpecsSchema = maybe(
  z.array(
    z
      .object({ group: optionalText, version: optionalText, kind: optionalText, path: text(), create: maybe(flag) })
      .transform((spec): FieldSpec => ({ applies: compileSelector(spec), path: slashedPath(spec.path, spec.create) })),
  ),
);

/** A field of the given built-in kinds. What `existing` names must be there; `created` is made inside it. */
export function builtInField(kinds: readonly string[] | "all", existing: string, created = ""): FieldSpec {
  const path = [...slashedPath(existing), ...slashedPath(created, true)];
  return { applies: kinds === "all" ? () => true : ({ node }) => isBuiltIn(node, kinds), path };
}

export function updateFields(resource: Resource, specs: readonly FieldSpec[], change: NodeUpdate): Collection {
  let { node } = resource;
  for (const { applies, path } of specs) if (applies(resource)) node = update(node, path, change);
  return node;
}

/** A change that sets keys of a map of text, in key order. Without `add`, only keys that it has. */
export function setKeys(values: Readonly<Record<string, string>>, add: boolean): NodeUpdate {
  const pairs = Object.keys(values)
    .sort()
    .map((key) => [key, values[key] as string] as const);
  return (old: Node | undefined) => {
    if (!isNull(old) && old?.kind !== "map") throw fault("labels and annotations must be maps of text");
    let map = old?.kind === "map" ? old : EMPTY_MAP;
    for (const [key, value] of pairs) {
      const present = get(map, key);
      if (present || add) map = put(map, key, asText(present, value));
    }
    return map === EMPTY_MAP ? old : map;
  };
}
