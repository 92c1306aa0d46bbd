import { type Fields, isFields, own, type Value } from "../../functions/yaml/value.ts";
import { suggest } from "../../support/wording.ts";
import type { Cluster } from "../schema/resources.ts";

/** What templates and expressions see. */
export type Variables = {
  readonly cluster: Fields;
  readonly inputs: Fields;
  readonly workload: { readonly name: string };
  readonly topology: { readonly name: string };
};

/** A name that is read, such as `["cluster", "facts", "cores"]`. */
export type Reference = readonly string[];

export interface Evaluator<T = Value> {
  readonly evaluate: (variables: Variables) => T;
  readonly reads: readonly Reference[];
}

const views = new WeakMap<Cluster, Fields>();

export function clusterView(cluster: Cluster): Fields {
  let view = views.get(cluster);
  if (!view) {
    const { name, labels, annotations, spec } = cluster;
    view = { name, labels, annotations, facts: spec.facts ?? {} };
    views.set(cluster, view);
  }
  return view;
}

export function lookUp(variables: Variables, reference: Reference): Value | undefined {
  return reference.reduce<Value | undefined>(
    (value, key) => (isFields(value) ? own(value, key) : undefined),
    variables,
  );
}

/** Says that a name is missing, and what to do. The words are the same for every cluster that lacks it. */
export function describeMissing(variables: Variables, reference: Reference, test: string): string {
  const depth = reference.findIndex((_, at) => lookUp(variables, reference.slice(0, at + 1)) === undefined);
  const name = reference.join(".");
  const [root, part] = reference;
  if (root === "cluster" && depth >= 2) return `${name} is not set; add it to the Cluster's ${part}, or ${test}`;
  if (root === "inputs" && depth >= 1) return `${name} has no value here; set it, or ${test}`;
  const parent = lookUp(variables, reference.slice(0, depth));
  return `there is no ${name}; ${suggest(reference[depth] ?? "", isFields(parent) ? Object.keys(parent) : [])}`;
}
