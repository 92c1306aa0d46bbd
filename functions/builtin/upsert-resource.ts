import { fault } from "../../support/problem.ts";
import type { Config, Step } from "../krm/function.ts";
import {
  annotationOf,
  kindOf,
  newResource,
  objectId,
  type Resource,
  requireResource,
  withNode,
} from "../krm/resource.ts";
import { withoutAnnotations } from "../krm/resource-list.ts";
import { graft } from "../yaml/graft.ts";
import { type Collection, get, itemsOf } from "../yaml/tree.ts";

const TARGET_PATH = "config.kubernetes.io/target-path";

export function upsertResource({ node, origin }: Config): Step {
  if (!node) throw fault("this function needs the resource to add; name its file in configPath", origin);
  const wanted = (kindOf(node) === "List" ? itemsOf(get(node, "items")) : [node]).map((each) => ({
    path: annotationOf(each, TARGET_PATH),
    node: withoutAnnotations(requireResource(each, origin.file), (key) => key === TARGET_PATH),
  }));
  return (given) => ({ resources: wanted.reduce((resources, each) => upsert(resources, each.node, each.path), given) });
}

/** Replaces the same object wherever it is (or only at `path`), or else adds it. */
function upsert(resources: readonly Resource[], node: Collection, path: string | undefined): readonly Resource[] {
  const id = objectId(node);
  const isSame = (each: Resource): boolean => objectId(each.node) === id && (!path || each.path === path);
  if (!resources.some(isSame)) return [...resources, newResource(node, path)];
  return resources.map((each) => (isSame(each) ? withNode(each, graft(each.node, node)) : each));
}
