import { setText } from "../yaml/edit.ts";
import type { Node } from "../yaml/tree.ts";
import { annotationOf, identify, type Resource, withNode } from "./resource.ts";

const DEPENDS_ON = "config.kubernetes.io/depends-on";

/** Points `depends-on` annotations at the new names of what a function renamed or moved. */
export function followRenames(before: readonly Resource[], after: readonly Resource[]): readonly Resource[] {
  if (!after.some(({ node }) => annotationOf(node, DEPENDS_ON))) return after;
  const renamed = new Map(before.map(({ node }, at) => [reference(node), reference(after[at]?.node ?? node)]));
  return after.map((resource) => {
    const old = annotationOf(resource.node, DEPENDS_ON);
    if (!old) return resource;
    const next = old.replace(/[^,\s]+/g, (each) => renamed.get(each) ?? each);
    return withNode(resource, setText(resource.node, ["metadata", "annotations", DEPENDS_ON], next));
  });
}

function reference(node: Node): string {
  const { group, namespace, kind, name } = identify(node);
  return `${group}/${namespace && `namespaces/${namespace}/`}${kind}/${name}`;
}
