import * as z from "zod";
import { followRenames } from "../krm/depends-on.ts";
import { slashedPath, update } from "../krm/field-path.ts";
import { builtInField, type FieldSpec, fieldSpecsSchema, updateFields } from "../krm/field-spec.ts";
import { type Config, readConfig, type Step } from "../krm/function.ts";
import { isBuiltIn, isNamespaced } from "../krm/kinds.ts";
import { followMoves } from "../krm/name-references.ts";
import {
  annotationOf,
  identify,
  isLocalConfig,
  kindOf,
  PACKAGE_CONTEXT,
  type Resource,
  withNode,
} from "../krm/resource.ts";
import { customKindsOf } from "../kubernetes/custom-kinds.ts";
import { maybe, text } from "../validation/decode.ts";
import { asText, setText } from "../yaml/edit.ts";
import { type Collection, type Node, textAt } from "../yaml/tree.ts";

const schema = z.object({
  namespace: text(z.string().min(1)),
  namespaceMatcher: maybe(text()),
  additionalNamespaceFields: fieldSpecsSchema,
});

const REFERENCES: readonly FieldSpec[] = [
  builtInField(["ClusterRoleBinding"], "subjects/namespace"),
  builtInField(["CustomResourceDefinition"], "spec/conversion/webhook/clientConfig/service", "namespace"),
  builtInField(["APIService"], "spec/service", "namespace"),
];
const SUBJECTS = slashedPath("subjects/namespace");

export function setNamespace(config: Config): Step {
  const isContext = textAt(config.node, "metadata", "name") === PACKAGE_CONTEXT;
  const {
    namespace,
    namespaceMatcher,
    additionalNamespaceFields = [],
  } = readConfig(config, {
    kinds: ["SetNamespace", "SetNamespaceConfig"],
    schema,
    fromData: (data) => ({ ...data, namespace: data.namespace || (isContext ? data.name : undefined) }),
  });
  // These releases were kustomize's filter, which takes every kind that it does not know for a namespaced one.
  const isForAllCustom = /^v?0\.[12](?:\.|$)/.test(config.version ?? "");
  const references = [...REFERENCES, ...additionalNamespaceFields];
  const moves = (current: string | undefined, upstream?: string): boolean =>
    !namespaceMatcher || namespaceMatcher === (current || "default") || namespaceMatcher === upstream;
  const moveReference = (old: Node | undefined) => (moves(textAt(old)) ? asText(old, namespace) : old);

  const move = (resource: Resource, all: readonly Resource[]): Collection => {
    let node = updateFields(resource, references, moveReference);
    if (isBuiltIn(node, ["RoleBinding"])) {
      // Only subjects from the package's own namespaces: one in kube-system is not moving.
      const isOurs = (old: Node | undefined) => all.some((each) => identify(each.node).namespace === textAt(old));
      node = update(node, SUBJECTS, (old) => (isOurs(old) ? moveReference(old) : old));
    }
    const field = isBuiltIn(node, ["Namespace"])
      ? "name"
      : isNamespaced(node) || (isForAllCustom && !isBuiltIn(node) && !isClusterScoped(node, all))
        ? "namespace"
        : undefined;
    if (!field || !moves(textAt(node, "metadata", field), upstreamIdentity(node)[field])) return node;
    return setText(node, ["metadata", field], namespace);
  };

  return (before) => {
    const after = before.map((each) => (isLocalConfig(each.node) ? each : withNode(each, move(each, before))));
    return { resources: followRenames(before, followMoves(before, after)) };
  };
}

/** Whether the package's own definition of the resource's kind says so. */
function isClusterScoped(node: Node, all: readonly Resource[]): boolean {
  const { group, kind, version } = identify(node);
  const definitions = all.flatMap((each) => (kindOf(each.node) === "CustomResourceDefinition" ? each.node : []));
  return customKindsOf(() => definitions)(group, kind)?.get(version)?.isNamespaced === false;
}

/** What the resource was called in the package that `kpt pkg get` copied it from. */
function upstreamIdentity(node: Node): Partial<Record<"namespace" | "name", string>> {
  const [, , namespace, name] = annotationOf(node, "internal.kpt.dev/upstream-identifier")?.split("|") ?? [];
  return { namespace, name };
}
