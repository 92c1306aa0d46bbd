import {
  identify,
  kindOf,
  LOCAL_CONFIG,
  newResource,
  PACKAGE_CONTEXT,
  type Resource,
  withNode,
} from "../../functions/krm/resource.ts";
import { isKptfile } from "../../functions/pipeline/kptfile.ts";
import { put, setText } from "../../functions/yaml/edit.ts";
import { printNode } from "../../functions/yaml/print.ts";
import { type Collection, mapOf, type Node, scalar, textAt } from "../../functions/yaml/tree.ts";
import { toNode } from "../../functions/yaml/value.ts";
import { memoize } from "../../support/collections.ts";
import type { Variables } from "../expressions/variables.ts";
import { API_VERSION, GROUP } from "../schema/common.ts";

function localResource(apiVersion: string, kind: string, name: string): Collection {
  const metadata = toNode({ name, annotations: { [LOCAL_CONFIG]: "true" } });
  return mapOf({ apiVersion: scalar(apiVersion), kind: scalar(kind), metadata });
}

const EMPTY_CONTEXT = newResource(localResource("v1", "ConfigMap", PACKAGE_CONTEXT), "package-context.yaml");
const EMPTY_VARIANT = newResource(localResource(API_VERSION, "Variant", "variant"), "variant.yaml");

/** Adds what functions read: the `Variant`, and kpt's package context with the package's name. */
export function withLocalConfig(
  given: readonly Resource[],
  variables: Variables,
  context: Readonly<Record<string, string>>,
): Resource[] {
  const subpackageName = (folder: string): string =>
    textAt(given.find((each) => each.package === folder && isKptfile(each))?.node, "metadata", "name") ?? "";
  let hasContext = false;
  let variant = EMPTY_VARIANT;
  const resources: Resource[] = [];
  for (const each of given) {
    const isContext = textAt(each.node, "metadata", "name") === PACKAGE_CONTEXT;
    if (each.package !== "") resources.push(isContext ? asContext(each, { name: subpackageName(each.package) }) : each);
    else if (isKptfile(each))
      resources.push(withNode(each, setText(each.node, ["metadata", "name"], context.name ?? "")));
    // A package may hold a sample Variant, so that kpt can render it alone.
    else if (isVariant(each.node)) variant = each;
    else if (!isContext) resources.push(each);
    else {
      hasContext = true;
      resources.push(asContext(each, context));
    }
  }
  if (!hasContext) resources.push(asContext(EMPTY_CONTEXT, context));
  const { topology, workload, cluster, inputs } = variables;
  resources.push(withNode(variant, put(EMPTY_VARIANT.node, "spec", toNode({ topology, workload, cluster, inputs }))));
  return resources;
}

/** A package context is made anew, as `kpt pkg get --for-deployment` makes it. The blueprint's own is only a sample. */
function asContext(old: Resource, data: Readonly<Record<string, string>>): Resource {
  return withNode(old, put(setText(old.node, ["metadata", "annotations", LOCAL_CONFIG], "true"), "data", toNode(data)));
}

export function isVariant(node: Node): boolean {
  return kindOf(node) === "Variant" && identify(node).group === GROUP;
}

/** A Kptfile without a pipeline: it marks the folder as a package, and the functions have already run. */
export const publishedKptfile: (name: string) => string = memoize((name) =>
  printNode(localResource("kpt.dev/v1", "Kptfile", name)),
);
