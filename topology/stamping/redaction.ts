import type { Resource } from "../../functions/krm/resource.ts";
import { fileOf, identify, idOf, kindOf, objectId } from "../../functions/krm/resource.ts";
import { MASK } from "../../functions/validation/rules.ts";
import type { Collection, Node } from "../../functions/yaml/tree.ts";
import { canonicalJson } from "../../functions/yaml/value.ts";
import { groupBy } from "../../support/collections.ts";
import type { Problem } from "../../support/problem.ts";
import { describeProblem, Fault, place, problemsOf } from "../../support/problem.ts";
import type { Variables } from "../expressions/variables.ts";
import { HIDDEN_CAUSE, redactedSecret, redactedVariables } from "../inputs/secrets.ts";
import type { Built, Order } from "./build.ts";
import { build } from "./build.ts";
import type { Output } from "./output.ts";
import { DEPLOYMENT, outputOf } from "./output.ts";

/** One of a variant's documents as it comes out with dummy values for the secrets. */
export interface Twin {
  /** Its id, without the parts that a secret went into. */
  readonly shownId: string;
  /** Undefined if it does not come out at all. */
  readonly node: Collection | undefined;
  /** The same with the other dummy value for booleans, if there are sensitive ones. */
  readonly others: readonly (Collection | undefined)[];
}

/** A variant built with dummy values, and everything that was said on the way. */
export interface RedactedBuild {
  readonly resources: readonly Resource[];
  readonly said: readonly Problem[];
}

/** The variables with dummy values. A template may choose by a boolean, so those are tried both ways. */
export function redactionsOf(
  { compiled, variables }: Pick<Order, "compiled" | "variables">,
  sensitive: ReadonlySet<string>,
): Variables[] {
  const references = [...compiled.sensitiveFacts, ...Array.from(sensitive, (name) => ["inputs", name])];
  const reads = [...compiled.settings.reads, ...compiled.blueprint.templates.flatMap((each) => each.reads)];
  const knownKeys = new Set(reads.flat());
  const both = [true, false].map((flag) => redactedVariables(variables, { references, knownKeys, flag }));
  return canonicalJson(both[0] as Variables) === canonicalJson(both[1] as Variables) ? both.slice(0, 1) : both;
}

export async function buildRedacted(order: Order): Promise<RedactedBuild> {
  const said: Problem[] = [];
  const onFailure = (error: unknown): void => {
    said.push(...place(new Fault(problemsOf(error)), order.compiled.workload.origin).problems);
  };
  const built: Built = await build(order, { start: (resources) => resources.map(redactedSecret), onFailure });
  said.push(...built.notes);
  try {
    outputOf(built.resources, order.compiled, order.cluster, built.packageName);
  } catch (error) {
    onFailure(error);
  }
  return { resources: built.resources, said };
}

/** Keeps those words of each problem that are said at its place with the dummy values too. Any other may be a secret. */
export function censored<T extends Problem>(problems: readonly T[], builds: readonly RedactedBuild[]): T[] {
  const placeOf = ({ at }: Problem): string => describeProblem({ message: "", at });
  const byPlace = groupBy(
    builds.flatMap(({ said }) => said),
    placeOf,
  );
  return problems.map((each) => {
    const alike = byPlace.get(placeOf(each));
    if (!alike) return { ...each, message: HIDDEN_CAUSE, at: each.at && { file: each.at.file, line: each.at.line } };
    if (alike.some(({ message }) => message === each.message)) return each;
    const known = new Set(alike.flatMap(({ message }) => message.split(/\s+/)));
    const words = each.message.split(/\s+/).map((word) => (known.has(word) ? word : MASK));
    return { ...each, message: words.filter((word, at) => word !== MASK || words[at - 1] !== MASK).join(" ") };
  });
}

/** The twin of each of the variant's documents, by its id. */
export function twinsOf({ objects, deployment }: Output, builds: readonly RedactedBuild[]): Map<string, Twin> {
  const placeOf = (each: Resource): string => `${kindOf(each.node)} ${fileOf(each)} ${each.index}`;
  const finders = builds.map(({ resources }) => {
    const byId = new Map(resources.map(({ node }) => [objectId(node), node]));
    const byPlace = new Map(resources.map((each) => [placeOf(each), each.node]));
    return (resource: Resource) => byId.get(objectId(resource.node)) ?? byPlace.get(placeOf(resource));
  });
  const documents = deployment ? [...objects, [DEPLOYMENT, deployment] as const] : [...objects];
  return new Map(
    documents.map(([id, resource]) => {
      const [node, ...others] = finders.map((find) => find(resource));
      return [id, { node, others, shownId: id === DEPLOYMENT ? id : shownIdOf(resource.node, [node, ...others]) }];
    }),
  );
}

function shownIdOf(node: Node, twins: readonly (Node | undefined)[]): string {
  const shown = (field: "namespace" | "name"): string => {
    const text = identify(node)[field];
    return text === "" || twins.some((twin) => twin && identify(twin)[field] === text) ? text : MASK;
  };
  return idOf({ ...identify(node), namespace: shown("namespace"), name: shown("name") });
}

/** A message about the variant's objects, without the names that a secret went into. */
export function withShownIds(message: string, twins: ReadonlyMap<string, Twin> | undefined): string {
  return message.replace(/[^\s,]+\/[^\s,]+/g, (id) => twins?.get(id)?.shownId ?? id);
}
