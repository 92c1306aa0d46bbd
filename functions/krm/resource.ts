import { posix } from "node:path";
import { fault, type Origin, type Path } from "../../support/problem.ts";
import { originOf } from "../yaml/origin.ts";
import type { Document } from "../yaml/parse.ts";
import { type Collection, get, itemsOf, type Node, textAt } from "../yaml/tree.ts";

export const LOCAL_CONFIG = "config.kubernetes.io/local-config";
/** The name of the ConfigMap in which kpt tells a package about itself. */
export const PACKAGE_CONTEXT = "kptfile.kpt.dev";

export interface Resource extends Document {
  readonly node: Collection;
  /** The folder of its package, from the root package; empty for the root itself. */
  readonly package: string;
  /** Its file, from its own package's folder. */
  readonly path: string;
  /** Its place in that file. */
  readonly index: number;
}

export interface Identity {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

/** Sorts after everything that the file already holds. */
export const AT_END = Number.MAX_SAFE_INTEGER;

export function identify(node: Node): Identity {
  const apiVersion = textAt(node, "apiVersion") ?? "";
  const slash = apiVersion.indexOf("/");
  const metadata = get(node, "metadata");
  return {
    group: slash < 0 ? "" : apiVersion.slice(0, slash),
    version: apiVersion.slice(slash + 1),
    kind: kindOf(node),
    namespace: textAt(metadata, "namespace") ?? "",
    name: textAt(metadata, "name") ?? "",
  };
}

export function kindOf(node: Node): string {
  return textAt(node, "kind") ?? "";
}

/** What makes two resources one object in a cluster, such as `Deployment.apps/shop/web`. */
export function objectId(node: Node): string {
  return idOf(identify(node));
}

export function idOf({ group, kind, namespace, name }: Identity): string {
  return `${kind}${group && `.${group}`}/${namespace && `${namespace}/`}${name}`;
}

export function describeResource(node: Node): string {
  return `${kindOf(node)} ${textAt(node, "metadata", "name") ?? ""}`;
}

export function annotationOf(node: Node, key: string): string | undefined {
  return textAt(node, "metadata", "annotations", key);
}

export function isLocalConfig(node: Node): boolean {
  const value = annotationOf(node, LOCAL_CONFIG);
  return value !== undefined && value !== "false";
}

export function withNode(resource: Resource, node: Collection): Resource {
  if (node === resource.node) return resource;
  return { node, frame: resource.frame, package: resource.package, path: resource.path, index: resource.index };
}

/** A resource that a function made. Without a path, it gets the one that kpt would give it. */
export function newResource(node: Collection, path = defaultPath(node)): Resource {
  return { node, frame: undefined, package: "", path: insidePath(path), index: AT_END };
}

function defaultPath(node: Node): string {
  const { kind, namespace, name } = identify(node);
  return `${namespace && `${namespace}/`}${kind.toLowerCase()}_${name}.yaml`;
}

/** The path without `.` and `..`. Throws if it leaves the package. */
export function insidePath(path: string): string {
  const normal = posix.normalize(path);
  // Git refuses every spelling of its own folder, and on some systems a backslash separates folders too.
  if (/^\/|^\.\.?(?:\/|$)|\/$|[\\\p{Cc}]|(?:^|\/)\.git[. ]*(?:\/|$)/iu.test(normal)) {
    throw fault(`the path ${JSON.stringify(path)} must name a file inside the package`);
  }
  return normal;
}

/** Its file, from the root package's folder. */
export function fileOf(resource: Pick<Resource, "package" | "path">): string {
  return resource.package === "" ? resource.path : `${resource.package}/${resource.path}`;
}

export function originIn(root: string, resource: Resource, ...path: Path): Origin {
  return originOf(posix.join(root, fileOf(resource)), resource.node, ...path);
}

/** Throws unless the node has what every Kubernetes resource has. */
export function requireResource(node: Node, file: string): Collection {
  const needsName = kindOf(node) !== "Kustomization" && !isResourceList(node);
  const missing = [["apiVersion"], ["kind"], ...(needsName ? [["metadata", "name"]] : [])].find(
    (path) => !textAt(node, ...path),
  );
  if (node.kind === "map" && !missing) return node;
  const cause = `this is not a Kubernetes resource: it has no ${missing?.join(".")}`;
  throw fault(`${cause}; add that, or list the file in .krmignore`, originOf(file, node));
}

/** A `List`, or one such as `RoleList`, which Kubernetes applies item by item. */
function isResourceList(node: Node): boolean {
  return kindOf(node).endsWith("List") && get(node, "items")?.kind === "list";
}

/** Gives each item of a list a document of its own, so that functions, guards and masks see it. */
export function unlisted(resources: readonly Resource[], root: string): readonly Resource[] {
  if (!resources.some(({ node }) => isResourceList(node))) return resources;
  return resources.flatMap((list) => {
    if (!isResourceList(list.node) || isLocalConfig(list.node)) return list;
    const items = itemsOf(get(list.node, "items")).map((item, at, { length }) => ({
      ...list,
      node: requireResource(item, posix.join(root, fileOf(list))),
      frame: undefined,
      index: list.index + at / length,
    }));
    return unlisted(items, root);
  });
}
