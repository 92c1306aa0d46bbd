import { posix } from "node:path";
import type { Resource } from "../../functions/krm/resource.ts";
import { AT_END, fileOf, kindOf, objectId } from "../../functions/krm/resource.ts";
import type { CustomKinds } from "../../functions/kubernetes/custom-kinds.ts";
import { customKindsOf } from "../../functions/kubernetes/custom-kinds.ts";
import type { Flaw } from "../../functions/kubernetes/validate.ts";
import { flawsOf } from "../../functions/kubernetes/validate.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { type Collection, get, type Node, textAt } from "../../functions/yaml/tree.ts";
import { partition } from "../../support/collections.ts";
import type { Problem } from "../../support/problem.ts";
import { fieldName, problem } from "../../support/problem.ts";
import { count } from "../../support/wording.ts";
import type { Variant } from "./stamp.ts";

export const DEFINITION = "CustomResourceDefinition.apiextensions.k8s.io/";

export interface Validation {
  readonly errors: readonly Problem[];
  readonly warnings: readonly Problem[];
}

/** The custom kinds that a cluster gets from these variants, and from the `others` that it has already. */
export function customKindsIn(variants: readonly Variant[], others: readonly Node[] = []): CustomKinds {
  return customKindsOf(() => [
    ...others,
    ...variants.flatMap(({ objects }) =>
      [...objects].flatMap(([id, { node }]) => (id.startsWith(DEFINITION) ? node : [])),
    ),
  ]);
}

/** What the API server would say of the variant. Undefined if it has nothing to say, which is the usual case. */
export function validateVariant(variant: Variant, customKinds: CustomKinds): Promise<Validation> | undefined {
  const found: [Resource, Flaw][] = [];
  const homeless: Resource[] = [];
  for (const resource of variant.objects.values()) {
    const { flaws, kind } = flawsOf(resource.node, customKinds);
    for (const flaw of flaws) found.push([resource, flaw]);
    if (kind?.isNamespaced && !textAt(resource.node, "metadata", "namespace")) homeless.push(resource);
  }
  if (homeless[0]) found.push([homeless[0], withoutNamespace(homeless.length - 1)]);
  return found.length > 0 ? describeFlaws(found, variant) : undefined;
}

function withoutNamespace(others: number): Flaw {
  const subject = others > 0 ? `this and ${count(others, "other resource")} have` : "this has";
  const message = `${subject} no namespace, which Flux refuses; give one in the blueprint, or for built-in kinds, run set-namespace`;
  return { severity: "warning", path: ["metadata"], message };
}

async function describeFlaws(found: readonly [Resource, Flaw][], variant: Variant): Promise<Validation> {
  const twins = await variant.redactedTwins();
  const describe = ([resource, flaw]: readonly [Resource, Flaw]): Problem => {
    const twin = twins?.get(objectId(resource.node));
    // A key that the variant has only with its sensitive values may be one of them.
    const hiddenAt = twins ? flaw.path.findIndex((_, at) => !get(twin?.node, ...flaw.path.slice(0, at + 1))) : -1;
    const path = hiddenAt < 0 ? flaw.path : flaw.path.slice(0, hiddenAt);
    const message = describeFlaw(resource.node, flaw);
    if (resource.index === AT_END)
      return problem(`${message} (at ${fieldName(path)}, as a function made it)`, variant.compiled.workload.origin);
    const { root, templates } = variant.compiled.blueprint;
    const file = posix.join(root, fileOf(resource));
    const template = templates.find((each) => each.file === `${file}.hbs`);
    return problem(message, originOf(template?.file ?? file, resource.node, ...path));
  };
  const [errors, warnings] = partition(found, ([, { severity }]) => severity === "error");
  return { errors: errors.map(describe), warnings: warnings.map(describe) };
}

export function describeFlaw(resource: Collection, { severity, message }: Flaw): string {
  return severity === "error" ? `the API server would refuse this ${kindOf(resource)}: ${message}` : message;
}
