import { describeRequirement, equalities, meets, type Requirement } from "../../functions/krm/label-selector.ts";
import { describeType } from "../../functions/validation/decode.ts";
import { own } from "../../functions/yaml/value.ts";
import { Budget, MAX_STEPS } from "../../support/budget.ts";
import { ensure, groupBy } from "../../support/collections.ts";
import { fault, type Origin, type Problem, placed, problemsOf, within } from "../../support/problem.ts";
import { compileExpression } from "../expressions/cel.ts";
import type { Names } from "../expressions/variables.ts";
import { variablesOf } from "../expressions/variables.ts";
import type { Cluster } from "../schema/resources.ts";
import type { Selector } from "../schema/selector.ts";

/** What a selector or a weight may spend on each cluster, beyond one variant's budget for them all. */
const STEPS_PER_CLUSTER = 5000;

export function budgetFor(clusters: readonly Cluster[]): Budget {
  return new Budget(MAX_STEPS + clusters.length * STEPS_PER_CLUSTER);
}

/** One of a selector's conditions. A `where` term throws where its expression fails. */
export interface Term {
  readonly text: string;
  readonly origin: Origin;
  readonly holds: (cluster: Cluster) => boolean;
}

export interface Selection {
  readonly clusters: readonly Cluster[];
  /** Clusters for which the selector failed. They are neither in nor out. */
  readonly undecided: ReadonlyMap<Cluster, readonly Problem[]>;
}

export function termsOf(selector: Selector, origin: Origin, names: Names, budget = new Budget()): Term[] {
  const label = (requirement: Requirement, at: Origin): Term => ({
    text: describeRequirement(requirement),
    origin: at,
    holds: ({ labels }) => meets(own(labels, requirement.key), requirement),
  });
  const terms = [
    ...equalities(selector.matchLabels).map((each) => label(each, within(origin, "matchLabels", each.key))),
    ...(selector.matchExpressions ?? []).map((each, index) => label(each, within(origin, "matchExpressions", index))),
  ];
  if (selector.all) terms.push({ text: "all: true", origin: within(origin, "all"), holds: () => true });
  if (selector.names) {
    const listed = new Set(selector.names);
    terms.push({ text: "one of the names", origin: within(origin, "names"), holds: ({ name }) => listed.has(name) });
  }
  if (selector.where) terms.push(whereTerm(selector.where, within(origin, "where"), names, budget));
  return terms;
}

function whereTerm(text: string, origin: Origin, names: Names, budget: Budget): Term {
  const { evaluate } = placed(origin, () => compileExpression(text));
  const holds = (cluster: Cluster): boolean => {
    const result = placed(origin, () => evaluate(variablesOf(cluster, names, budget)));
    if (typeof result !== "boolean")
      throw fault(`this must give true or false, but gives ${describeType(result)}`, origin);
    return result;
  };
  return { text, origin, holds };
}

/** Selects among some clusters. Names and labels are indexed, so a narrow selector does not look at them all. */
export class Inventory {
  readonly #clusters: readonly Cluster[];
  readonly #indexes = new Map<string | undefined, Map<string | undefined, Cluster[]>>();

  constructor(clusters: readonly Cluster[]) {
    this.#clusters = clusters;
  }

  select(selector: Selector, origin: Origin, names: Names, budget = budgetFor(this.#clusters)): Selection {
    const terms = termsOf(selector, origin, names, budget);
    const undecided = new Map<Cluster, readonly Problem[]>();
    const clusters = this.#candidates(selector).filter((cluster) => {
      try {
        return terms.every((term) => term.holds(cluster));
      } catch (error) {
        undecided.set(cluster, problemsOf(error));
        return false;
      }
    });
    return { clusters, undecided };
  }

  #candidates({ names, matchLabels, matchExpressions = [] }: Selector): readonly Cluster[] {
    const narrowed = [...equalities(matchLabels), ...matchExpressions]
      .filter(({ operator }) => operator === "In")
      .map(({ key, values = [] }) => this.#having(key, values));
    if (names) narrowed.push(this.#having(undefined, names));
    return narrowed.reduce((fewest, each) => (each.length < fewest.length ? each : fewest), this.#clusters);
  }

  /** The clusters with one of the values for a label, or for their name if there is no label. */
  #having(label: string | undefined, values: readonly string[]): readonly Cluster[] {
    const index = ensure(this.#indexes, label, () =>
      groupBy(this.#clusters, ({ name, labels }) => (label === undefined ? name : own(labels, label))),
    );
    return values.length === 1
      ? (index.get(values[0]) ?? [])
      : [...new Set(values)].flatMap((value) => index.get(value) ?? []);
  }
}
