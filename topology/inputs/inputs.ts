import { conform } from "../../functions/validation/rules.ts";
import { isList, type Value } from "../../functions/yaml/value.ts";
import { Fault, fault, type Origin, type Problem, place, placed, problemsOf, within } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import { compileExpression } from "../expressions/cel.ts";
import { compileValue } from "../expressions/value-template.ts";
import type { Evaluator, Reference, Variables } from "../expressions/variables.ts";
import type { Layer } from "../fleet/layers.ts";
import type { Input, Inputs, PlacedDeclaration } from "./interface.ts";
import { HIDDEN_CAUSE, overlaps } from "./secrets.ts";

/** One layer's value for one input. */
export interface Setter extends Evaluator<Value | undefined> {
  readonly layer: string;
  readonly kind: "literal" | "template" | "computed" | "split";
  /** What was written. */
  readonly source: Value;
  readonly origin: Origin;
}

/** An input and everything that sets it, highest layer first. */
export interface Chain {
  readonly input: Input;
  readonly setters: readonly Setter[];
}

export type Chains = ReadonlyMap<string, Chain>;

/** A cluster's share of an input that is split. */
export type ShareOf = (input: string, variables: Variables) => number | undefined;

export interface Resolution {
  readonly winners: ReadonlyMap<string, Setter>;
  /** The inputs that are sensitive, or were worked out from one that is. */
  readonly sensitive: ReadonlySet<string>;
}

const MAX_CHAIN = 200;
const LAYER_TITLES = { blueprint: "blueprint", type: "type", margo: "margo.yaml" } as const;

export function chainsOf(inputs: Inputs, layers: readonly Layer[], shareOf: ShareOf): Chains {
  const chains = new Map(
    Array.from(inputs, ([name, input]) => [name, { input, setters: input.declarations.flatMap(ownSetters) }]),
  );
  const problems: Problem[] = [];
  for (const layer of layers) {
    const seen = new Set<string>();
    for (const field of ["inputs", "computed", "split"] as const) {
      for (const [name, source] of Object.entries(layer.spec[field] ?? {})) {
        const origin = within(layer.origin, field, name);
        try {
          const chain = chains.get(name);
          if (!chain) throw unknownInput(name, inputs);
          if (seen.has(name)) throw fault(`input "${name}" is set twice in this layer; keep one`);
          seen.add(name);
          const evaluate = (variables: Variables) => shareOf(name, variables);
          const how =
            field === "split"
              ? { kind: "split" as const, reads: [], evaluate }
              : compileFor(chain.input, source as Value, field);
          chain.setters.unshift({ ...how, layer: layer.title, source: source as Value, origin });
        } catch (error) {
          problems.push(...place(error, origin).problems);
        }
      }
    }
  }
  if (problems.length > 0) throw new Fault(problems);
  return chains;
}

function compileFor({ sensitive }: Input, source: Value, field: "inputs" | "computed"): ReturnType<typeof compile> {
  return sensitive ? discreetly(() => compile(source, field), []) : compile(source, field);
}

/** Runs work on a sensitive value. Of its problems, only one that says which of `reads` is missing keeps its words. */
function discreetly<T>(work: () => T, reads: readonly Reference[]): T {
  try {
    return work();
  } catch (error) {
    const message = problemsOf(error)[0]?.message ?? "";
    const names = reads.filter(([root]) => root === "cluster" || root === "inputs").map((each) => each.join("."));
    const isMissing = names.some(
      (name) => message.startsWith(`${name} is not set;`) || message.startsWith(`${name} has no value`),
    );
    throw isMissing ? error : fault(`this expression or template fails; ${HIDDEN_CAUSE}`);
  }
}

function compile(source: Value, field: "inputs" | "computed"): Pick<Setter, "kind" | "reads" | "evaluate"> {
  if (field === "computed") {
    const { reads, evaluate } = compileExpression(String(source));
    return { kind: "computed", reads, evaluate: (variables) => evaluate(variables) ?? undefined };
  }
  const { reads, evaluate, isConstant } = compileValue(source);
  return { kind: isConstant ? "literal" : "template", reads, evaluate };
}

function ownSetters({ by, declaration: { computed, default: value }, origin }: PlacedDeclaration): Setter[] {
  const layer = LAYER_TITLES[by];
  const at = within(origin, "computed");
  const setters: Setter[] = computed
    ? [{ ...placed(at, () => compile(computed, "computed")), layer, source: computed, origin: at }]
    : [];
  if (value === undefined) return setters;
  const fallback = { kind: "literal", reads: [], evaluate: () => value, source: value } as const;
  return [
    ...setters,
    { ...fallback, layer: `${layer} default`, origin: within(origin, by === "margo" ? "value" : "default") },
  ];
}

export function unknownInput(name: string, inputs: Inputs | Chains): Fault {
  const hint =
    inputs.size > 0 ? suggest(name, inputs.keys()) : "it declares none, so add a Blueprint resource that does";
  return fault(`the blueprint has no input "${name}"; ${hint}`);
}

/** The names of the inputs that these references read; all of them, for `inputs` as a whole. */
export function inputsRead(reads: readonly Reference[], chains: Chains): string[] {
  return reads.flatMap(([root, name]) => (root !== "inputs" ? [] : name === undefined ? [...chains.keys()] : name));
}

/** What is wrong with these chains whichever cluster they are for. */
export function constantProblems(chains: Chains, origin: Origin): Problem[] {
  return [...chains.values()].flatMap(({ input, setters: [winner] }) => {
    try {
      if (!winner) requireOptional(input, origin);
      else if (winner.kind === "literal") placed(winner.origin, () => check(winner.source, input, input.sensitive));
      return [];
    } catch (error) {
      return problemsOf(error);
    }
  });
}

/** Fills `variables.inputs`. No problem that it throws quotes a sensitive value. */
export function resolveInputs(
  chains: Chains,
  variables: Variables,
  origin: Origin,
  sensitiveFacts: readonly Reference[],
): Resolution {
  const sensitive = new Set<string>();
  const values = variables.inputs as Record<string, Value>;
  const winners = new Map<string, Setter>();
  const done = new Set<string>();
  const underWay: string[] = [];

  const resolve = ({ input, setters }: Chain): void => {
    const { name } = input;
    if (done.has(name)) return;
    if (input.sensitive) sensitive.add(name);
    if (underWay.push(name) > MAX_CHAIN) throw fault(`at most ${MAX_CHAIN} inputs may depend on each other in a row`);
    for (const setter of setters) {
      try {
        if (setter.reads.length > 0) resolveRead(name, setter);
        const given = sensitive.has(name)
          ? discreetly(() => setter.evaluate(variables), setter.reads)
          : setter.evaluate(variables);
        if (given === undefined) continue;
        const value = check(given, input, sensitive.has(name));
        if (value !== undefined) values[name] = value;
        winners.set(name, setter);
        break;
      } catch (error) {
        throw place(error, setter.origin);
      }
    }
    if (!winners.has(name)) requireOptional(input, origin);
    underWay.pop();
    done.add(name);
  };

  const resolveRead = (reader: string, { reads }: Setter): void => {
    if (sensitiveFacts.some((fact) => reads.some((each) => each.length > 0 && overlaps(fact, each))))
      sensitive.add(reader);
    const isNamed = (name: string): boolean => reads.some(([root, each]) => root === "inputs" && each === name);
    for (const name of inputsRead(reads, chains)) {
      if (underWay.includes(name)) {
        if (!isNamed(name)) continue;
        throw fault(
          `these inputs depend on each other: ${[...underWay.slice(underWay.indexOf(name)), name].join(" → ")}`,
        );
      }
      const chain = chains.get(name);
      if (!chain) throw unknownInput(name, chains);
      resolve(chain);
      if (sensitive.has(name)) sensitive.add(reader);
    }
  };

  for (const chain of chains.values()) resolve(chain);
  return { winners, sensitive };
}

/** The value as every declaration wants it; undefined for an optional input that is left blank. */
function check(given: Value, { name, declarations, optional }: Input, sensitive: boolean): Value | undefined {
  if (given === null && optional) return undefined;
  const isBlank = given === "" || (isList(given) && given.length === 0);
  let value = given;
  for (const { by, declaration } of declarations) {
    if (!(isBlank && by === "margo" && declaration.optional)) value = conform(value, declaration, { name, sensitive });
  }
  return value;
}

/** A Margo parameter is needed only by the profiles that it targets, so the deployment is left to ask for it. */
function requireOptional({ name, optional, declarations }: Input, origin: Origin): void {
  if (optional || declarations.every(({ by }) => by === "margo")) return;
  throw fault(`input "${name}" has no value; set it in inputs or computed`, origin);
}
