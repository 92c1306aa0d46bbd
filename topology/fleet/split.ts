import { describeType } from "../../functions/validation/decode.ts";
import { compareText } from "../../support/collections.ts";
import { Fault, fault, type Origin, placed, problemsOf, within } from "../../support/problem.ts";
import { compileExpression } from "../expressions/cel.ts";
import type { Names } from "../expressions/variables.ts";
import { variablesOf } from "../expressions/variables.ts";
import type { Cluster } from "../schema/resources.ts";
import { budgetFor } from "./selection.ts";

/** Weights count to nine decimal places, in whole numbers, so that ties are exact. */
const PRECISION = 1e9;

/** Whole shares that add up to `total`: by largest remainder, and among equals by name. */
export function apportion(total: number, weights: ReadonlyMap<string, number>): Map<string, number> {
  const scaled = Array.from(weights, ([name, weight]) => ({
    name,
    weight: BigInt(Math.trunc(weight)) * BigInt(PRECISION) + BigInt(Math.round((weight % 1) * PRECISION)),
  }));
  const sum = scaled.reduce((all, { weight }) => all + weight, 0n);
  if (sum === 0n && scaled.length > 0) throw fault("every weight is zero, so there is nowhere for the total to go");
  const quotas = scaled
    .map(({ name, weight }) => ({
      name,
      share: Number((weight * BigInt(total)) / sum),
      rest: (weight * BigInt(total)) % sum,
    }))
    .sort((a, b) => (a.rest === b.rest ? compareText(a.name, b.name) : a.rest > b.rest ? -1 : 1));
  const left = total - quotas.reduce((all, { share }) => all + share, 0);
  return new Map(quotas.map(({ name, share }, rank) => [name, share + (rank < left ? 1 : 0)]));
}

/** Each cluster's share, by its name. One bad weight would skew them all, so it fails them all. */
export function sharesOf(
  { total, weight }: { readonly total: number; readonly weight?: string | undefined },
  clusters: readonly Cluster[],
  origin: Origin,
  names: Names,
): Map<string, number> {
  const at = within(origin, "weight");
  const expression = weight === undefined ? undefined : placed(at, () => compileExpression(weight));
  const budget = budgetFor(clusters);
  const weigh = (cluster: Cluster): number => {
    try {
      const value = expression ? expression.evaluate(variablesOf(cluster, names, budget)) : 1;
      if (typeof value === "number" && value >= 0) return value;
      throw fault(
        `a weight must be a number, zero or more, but is ${typeof value === "number" ? value : describeType(value)}`,
      );
    } catch (error) {
      throw new Fault(problemsOf(error).map(({ message }) => ({ message: `for cluster ${cluster.name}, ${message}` })));
    }
  };
  return placed(at, () => apportion(total, new Map(clusters.map((cluster) => [cluster.name, weigh(cluster)]))));
}
