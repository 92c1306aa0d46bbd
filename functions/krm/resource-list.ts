import {
  ANNOTATION_PREFIX,
  ID_ANNOTATION,
  LEGACY_ID_ANNOTATION,
  LEGACY_SOURCE_INDEX_ANNOTATION,
  LEGACY_SOURCE_PATH_ANNOTATION,
  SOURCE_INDEX_ANNOTATION,
  SOURCE_PATH_ANNOTATION,
} from "kpt-functions/dist/src/metadata.js";
import { fault } from "../../support/problem.ts";
import { put, setIn, withEntries, without } from "../yaml/edit.ts";
import { graft } from "../yaml/graft.ts";
import { parseNode } from "../yaml/parse.ts";
import { printNode } from "../yaml/print.ts";
import { type Collection, entriesOf, get, itemsOf, listOf, mapOf, type Node, scalar } from "../yaml/tree.ts";
import { isFields, toNode, toValue, type Value } from "../yaml/value.ts";
import type { Result } from "./function.ts";
import { AT_END, annotationOf, insidePath, kindOf, newResource, type Resource, requireResource } from "./resource.ts";

export const PATH_KEYS = [SOURCE_PATH_ANNOTATION, LEGACY_SOURCE_PATH_ANNOTATION];
const INDEX_KEYS = [SOURCE_INDEX_ANNOTATION, LEGACY_SOURCE_INDEX_ANNOTATION];
const ID_KEYS = [ID_ANNOTATION, LEGACY_ID_ANNOTATION];
const WIRE_KEYS = new Set([...PATH_KEYS, ...INDEX_KEYS, ...ID_KEYS]);

/** What a KRM function reads and writes. */
export interface ResourceList {
  readonly items: readonly Node[];
  readonly functionConfig?: Collection | undefined;
  readonly results?: readonly Result[] | undefined;
}

export function parseResourceList(text: string, source: string): ResourceList {
  const list = parseNode(text, source);
  if (!list || !["ResourceList", "List"].includes(kindOf(list)))
    throw fault("this is not a ResourceList", { file: source });
  const config = get(list, "functionConfig");
  return {
    items: itemsOf(get(list, "items")),
    functionConfig: config?.kind === "map" && config.entries.length > 0 ? config : undefined,
    results: itemsOf(get(list, "results")).map(toValue).filter(isFields).map(asResult),
  };
}

export function printResourceList({ items, functionConfig, results = [] }: ResourceList): string {
  return printNode(
    mapOf({
      apiVersion: scalar("config.kubernetes.io/v1"),
      kind: scalar("ResourceList"),
      items: listOf(items),
      functionConfig,
      results: results.length > 0 ? toNode(JSON.parse(JSON.stringify(results))) : undefined,
    }),
  );
}

function asResult(fields: Readonly<Record<string, Value>>): Result {
  const severity = fields.severity === "error" ? "error" : /^warn/.test(String(fields.severity)) ? "warning" : "info";
  return { ...fields, message: String(fields.message), severity };
}

/** The value that a path or index annotation has on the wire. */
export function placeAnnotation(resource: Resource, key: string): string | undefined {
  return PATH_KEYS.includes(key) ? resource.path : INDEX_KEYS.includes(key) ? String(resource.index) : undefined;
}

/** The resource with its place in annotations, and an `id` by which to know it again. */
export function toItem(resource: Resource, id?: number): Collection {
  let item = resource.node;
  const set = (keys: readonly string[], value: string): void => {
    for (const key of keys) item = setIn(item, ["metadata", "annotations", key], scalar(value));
  };
  set(PATH_KEYS, resource.path);
  if (resource.index !== AT_END) set(INDEX_KEYS, String(resource.index));
  if (id !== undefined) set(ID_KEYS, String(id));
  return item;
}

/** An item that a function returned, as the resource that was `sent` wherever it has not changed. */
export function fromItem(item: Node, sent: readonly Resource[], source: string): Resource {
  const node = requireResource(item, source);
  const original = sent[Number(ID_KEYS.map((key) => annotationOf(node, key)).find(Boolean))];
  // A function may edit either spelling of an annotation.
  const changed = (keys: readonly string[], old: string | undefined): string | undefined =>
    keys.map((key) => annotationOf(node, key)).find((value) => value && value !== old) ?? old;
  const path = changed(PATH_KEYS, original?.path);
  const index = Number(changed(INDEX_KEYS, original && String(original.index)) ?? AT_END) || 0;
  const bare = withoutWireAnnotations(node, original?.node);
  if (!original || path === undefined) return { ...newResource(bare, path), index };
  return { ...original, node: graft(original.node, bare), path: insidePath(path), index };
}

/** Moves a resource on which a function has set a path annotation. */
export function obeyPathAnnotation(resource: Resource): Resource {
  const { node, frame } = resource;
  const moved = PATH_KEYS.map((key) => annotationOf(node, key)).find(
    (path, at) => path && !(frame && path === annotationOf(frame.parsed, PATH_KEYS[at] as string)),
  );
  return moved ? { ...resource, node: withoutWireAnnotations(node), path: insidePath(moved) } : resource;
}

export function isWireAnnotation(key: string): boolean {
  return WIRE_KEYS.has(key) || key.startsWith(`${ANNOTATION_PREFIX}/`);
}

export function withoutWireAnnotations(node: Collection, original?: Node): Collection {
  return withoutAnnotations(node, isWireAnnotation, original);
}

/** Drops the `annotations` field too if that empties it, unless it was there and empty in the `original`. */
export function withoutAnnotations(node: Collection, isDropped: (key: string) => boolean, original?: Node): Collection {
  const metadata = get(node, "metadata");
  const annotations = get(metadata, "annotations");
  if (metadata?.kind !== "map" || annotations?.kind !== "map") return node;
  const kept = annotations.entries.filter(({ key }) => !isDropped(key));
  if (kept.length > 0) return setIn(node, ["metadata", "annotations"], withEntries(annotations, kept));
  const old = get(original, "metadata", "annotations");
  const wasEmpty = old !== undefined && entriesOf(old).length === 0;
  return put(node, "metadata", wasEmpty ? put(metadata, "annotations", old) : without(metadata, "annotations"));
}
