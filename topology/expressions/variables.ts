import { MAX_DEPTH } from "../../functions/yaml/builder.ts";
import { type Fields, isFields, isList, own, type Value } from "../../functions/yaml/value.ts";
import { Budget, CHARACTERS_PER_STEP } from "../../support/budget.ts";
import { fault } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import type { Cluster } from "../schema/resources.ts";

/** The key of the variables' budget. No template or expression can name a symbol. */
export const BUDGET = Symbol("budget");

/** What templates and expressions see. */
export type Variables = {
  readonly cluster: Fields;
  readonly inputs: Fields;
  readonly workload: { readonly name: string };
  readonly topology: { readonly name: string };
  readonly [BUDGET]: Budget;
};

export type Names = Pick<Variables, "workload" | "topology">;

/** A cluster's variables, with no inputs yet. */
export function variablesOf(cluster: Cluster, { workload, topology }: Names, budget = new Budget()): Variables {
  return { cluster: clusterView(cluster), inputs: {}, workload, topology, [BUDGET]: budget };
}

/** The value, once the budget has paid for every part of it. */
export function paidFor<T extends Value | undefined>(value: T, variables: Variables, depth = 0): T {
  if (typeof value === "string") variables[BUDGET].spendOnText(value.length);
  if (!isList(value) && !isFields(value)) return value;
  if (depth > MAX_DEPTH) throw fault(`this value is nested more than ${MAX_DEPTH} levels deep`);
  for (const [key, part] of Object.entries(value)) {
    variables[BUDGET].spend(1 + key.length / CHARACTERS_PER_STEP);
    paidFor(part, variables, depth + 1);
  }
  return value;
}

/** A name that is read, such as `["cluster", "facts", "cores"]`. */
export type Reference = readonly string[];

export interface Evaluator<T = Value> {
  readonly evaluate: (variables: Variables) => T;
  readonly reads: readonly Reference[];
}

const views = new WeakMap<Cluster, Fields>();

function clusterView(cluster: Cluster): Fields {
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
