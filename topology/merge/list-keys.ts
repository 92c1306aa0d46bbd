import { type Collection, type Entry, type Node, textAt } from "../../functions/yaml/tree.ts";

/** Kubernetes' merge keys, by the list's name. Any other list whose items have names goes by `name`. */
const MERGE_KEYS = new Map<string, readonly string[]>([
  ["ports", ["containerPort", "port"]],
  ["volumeMounts", ["mountPath"]],
  ["volumeDevices", ["devicePath"]],
  ["hostAliases", ["ip"]],
  ["topologySpreadConstraints", ["topologyKey"]],
  ["ownerReferences", ["uid"]],
  ["conditions", ["type"]],
]);

/** Entries by their identity: a map's by key, a list's by a step such as `[name=web]`. */
export type Keyed = ReadonlyMap<string, Entry>;

/** Versions of one collection, keyed alike. Undefined for a list whose items have no identity: it is one value. */
export function keyed(versions: readonly Collection[], field: string, isBuiltIn: boolean): Keyed[] | undefined {
  if (versions[0]?.kind === "map")
    return versions.map(({ entries }) => new Map(entries.map((each) => [each.key, each])));
  const keys = field === "finalizers" ? [""] : [...((isBuiltIn && MERGE_KEYS.get(field)) || []), "name"];
  for (const key of keys) {
    const maps = versions.map(({ entries }) => new Map(entries.map((each) => [stepFor(each.value, key), each])));
    if (maps.every((map, at) => !map.has("") && map.size === versions[at]?.entries.length)) return maps;
  }
  return undefined;
}

function stepFor(item: Node, key: string): string {
  const value = key === "" ? textAt(item) : textAt(item, key);
  // One number may be open for both TCP and UDP.
  const protocol = /port$/i.test(key) ? (textAt(item, "protocol") ?? "TCP") : "TCP";
  return value === undefined ? "" : `[${key}=${value}${protocol === "TCP" ? "" : `/${protocol}`}]`;
}

export function childField(field: string, parent: Collection, step: string): string {
  return field === "" || parent.kind === "list" ? field + step : `${field}.${step}`;
}

export function lastKey(field: string): string {
  return field.slice(field.lastIndexOf(".") + 1);
}
