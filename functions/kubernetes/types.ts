import { memoize, once } from "../../support/collections.ts";
import type { Path } from "../../support/problem.ts";
import type { Node } from "../yaml/tree.ts";
import { textAt } from "../yaml/tree.ts";
import { own } from "../yaml/value.ts";
import table from "./types.json" with { type: "json" };

export type ScalarTypeName =
  "string" | "base64" | "label" | "boolean" | "integer" | "int32" | "number" | "int-or-string" | "quantity";

/** What the API server takes for a field. Types hold each other in circles, so their parts are made on first use. */
export type Type =
  | { readonly name: "any" }
  | { readonly name: ScalarTypeName; readonly choices?: readonly string[] | undefined }
  | { readonly name: "list"; readonly items: () => Type }
  /** `others` is the type of the keys that `fields` lacks. Without it, there are no others. */
  | { readonly name: "map"; readonly fields: () => ReadonlyMap<string, Type>; readonly others?: () => Type };

/** A kind in one version of its API. */
export interface Kind {
  readonly type: Type;
  readonly isNamespaced: boolean;
}

export const KUBERNETES_VERSION = table.version;
export const ANY: Type = { name: "any" };
const NO_FIELDS: ReadonlyMap<string, Type> = new Map();
const OBJECT_META = "meta.v1.ObjectMeta";

const listed = Object.entries(table.kinds).map(([key, value]) => {
  const [apiVersion = "", kind = "", type = "", scope] = `${key} ${value}`.split(" ");
  return { apiVersion, kind, type, isNamespaced: scope === "namespaced" };
});
const GROUPS = new Set(["extensions", ...listed.map(({ apiVersion }) => groupOf(apiVersion))]);
const NAMESPACED = new Set(listed.flatMap(({ kind, isNamespaced }) => (isNamespaced ? kind : [])));

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export const isBuiltInApi: (apiVersion: string) => boolean = memoize((apiVersion) => GROUPS.has(groupOf(apiVersion)));

export function isNamespacedKind(builtInKind: string): boolean {
  return NAMESPACED.has(builtInKind);
}

/** The kinds that Kubernetes serves in one API version. */
export const builtInKinds: (apiVersion: string) => ReadonlyMap<string, Kind> = memoize(
  (apiVersion) =>
    new Map(
      listed
        .filter((each) => each.apiVersion === apiVersion)
        .map(({ kind, type, isNamespaced }) => [kind, { type: typeNamed(type), isNamespaced }]),
    ),
);

export function versionsServing(builtInKind: string): string[] {
  return listed.flatMap(({ kind, apiVersion }) => (kind === builtInKind ? apiVersion : []));
}

/** Reads the notation of `types.json`: `[]` stands before a list's items, and `{}` before a map's values. */
const typeNamed: (name: string) => Type = memoize((name): Type => {
  const inner = once(() => typeNamed(name.slice(2)));
  if (name.startsWith("[]")) return { name: "list", items: inner };
  if (name.startsWith("{}")) return { name: "map", fields: () => NO_FIELDS, others: inner };
  const written = own(table.types, name);
  if (written === undefined) return { name: name as ScalarTypeName };
  const pairs = (name === OBJECT_META ? `${written} labels:{}label` : written)
    .split(" ")
    .map((each) => each.split(":"));
  return { name: "map", fields: once(() => new Map(pairs.map(([field = "", type = ""]) => [field, typeNamed(type)]))) };
}, Infinity);

/** The fields that every resource has. */
export function commonFields(): [string, Type][] {
  return [
    ["apiVersion", typeNamed("string")],
    ["kind", typeNamed("string")],
    ["metadata", typeNamed(OBJECT_META)],
  ];
}

/** The type of a resource whose definition is not at hand. */
export const ANY_RESOURCE: Type = { name: "map", fields: once(() => new Map(commonFields())), others: () => ANY };

/** Whether the API server takes nothing but text in this field. */
export function wantsText(resource: Node, path: Path): boolean {
  const kind = builtInKinds(textAt(resource, "apiVersion") ?? "").get(textAt(resource, "kind") ?? "");
  const inside = (type: Type, step: string | number): Type => {
    if (type.name === "list") return type.items();
    return (type.name === "map" && (type.fields().get(String(step)) ?? type.others?.())) || ANY;
  };
  return ["string", "label", "base64"].includes(path.reduce(inside, kind?.type ?? ANY_RESOURCE).name);
}
