import type { CelEnv, CelInput, CelValue } from "@bufbuild/cel";
import { type Fields, isFields, isList, Spelled, type Value } from "../../functions/yaml/value.ts";
import { memoize, once } from "../../support/collections.ts";
import { lazyLibrary } from "../../support/lazy.ts";
import { fault } from "../../support/problem.ts";
import { describeMissing, type Evaluator, lookUp, type Reference, type Variables } from "./variables.ts";

const MAX_LENGTH = 8192;
/** Each loop inside another multiplies the time, and nothing can interrupt an expression. */
const MAX_LOOP_DEPTH = 3;
const ROOTS = ["cluster", "inputs", "workload", "topology"] as const;

const library = lazyLibrary<typeof import("@bufbuild/cel") & typeof import("@bufbuild/cel/ext")>("cel");

type Expr = NonNullable<ReturnType<typeof import("@bufbuild/cel").parse>["expr"]>;

const environment = once((): CelEnv => {
  const { celEnv, celFunc, CelScalar, strings } = library();
  const { INT, DOUBLE, DYN } = CelScalar;
  const rounding = (["ceil", "floor", "round"] as const).flatMap((name) => [
    celFunc(name, [DOUBLE], INT, (amount) => BigInt(Math[name](amount))),
    celFunc(name, [INT], INT, (amount) => amount),
  ]);
  const extremes = [INT, DOUBLE].flatMap((left) =>
    [INT, DOUBLE].flatMap((right) => [
      celFunc("min", [left, right], DYN, (...pair) => pair[Number(pair[1] < pair[0])] as number),
      celFunc("max", [left, right], DYN, (...pair) => pair[Number(pair[1] > pair[0])] as number),
    ]),
  );
  return celEnv({ funcs: [...strings, ...rounding, ...extremes] });
});

export const compileExpression: (source: string) => Evaluator = memoize((source) => {
  const { plan, isCelError } = library();
  const expr = parseExpression(source);
  const reads = referencesIn(expr, 0).filter(([root]) => ROOTS.some((each) => each === root));
  const program = plan(environment(), expr);
  const roots = ROOTS.filter((root) => reads.some(([first]) => first === root));
  return {
    reads,
    evaluate: (variables) => {
      const bindings: Record<string, CelInput> = {};
      // Inputs are filled in between evaluations, so only the others can be kept.
      for (const root of roots)
        bindings[root] = root === "inputs" ? toCel(variables.inputs) : keptAsCel(variables[root]);
      const result = program(bindings);
      if (isCelError(result)) throw fault(describeError(result.message, reads, variables));
      return fromCel(result);
    },
  };
}, 4096);

function parseExpression(source: string): Expr {
  if (source.length > MAX_LENGTH) throw fault(`an expression may be at most ${MAX_LENGTH} characters long`);
  try {
    return library().parse(source).expr as Expr;
  } catch (error) {
    const hint = source.includes("{{") ? "; write names here without {{ }}" : "";
    throw fault(`invalid CEL: ${(error as Error).message.replace(/^<input>:\d+:(\d+)/, "column $1")}${hint}`);
  }
}

function describeError(message: string, reads: readonly Reference[], variables: Variables): string {
  const field = /^field not found: (.*)/.exec(message)?.[1];
  const missing = reads.find(
    (each) => field !== undefined && each.includes(field) && lookUp(variables, each) === undefined,
  );
  if (missing) return describeMissing(variables, missing, "test for it with has()");
  if (message === "unresolved attribute") return `a name is unknown; start it with ${ROOTS.join(", ")}, and quote text`;
  return /\((int, double|double, int)\)/.test(message)
    ? `${message}; convert one side with double() or int()`
    : message;
}

function referencesIn(expr: Expr | undefined, loops: number): Reference[] {
  if (!expr) return [];
  const reference = asReference(expr);
  if (reference) return [reference];
  const { case: kind, value } = expr.exprKind;
  const within = (parts: readonly (Expr | undefined)[], depth = loops) =>
    parts.flatMap((part) => referencesIn(part, depth));
  switch (kind) {
    case "selectExpr":
      return within([value.operand]);
    case "callExpr":
      return within([value.target, ...value.args]);
    case "listExpr":
      return within(value.elements);
    case "structExpr":
      return within(
        value.entries.flatMap(({ keyKind, value }) => [keyKind.case === "mapKey" ? keyKind.value : undefined, value]),
      );
    case "comprehensionExpr":
      if (loops >= MAX_LOOP_DEPTH) throw fault(`an expression may nest at most ${MAX_LOOP_DEPTH} loops`);
      return [...within([value.iterRange]), ...within([value.loopStep], loops + 1)];
    default:
      return [];
  }
}

function asReference({ exprKind: { case: kind, value } }: Expr): Reference | undefined {
  if (kind === "identExpr") return [value.name];
  const step = (operand: Expr | undefined, key: unknown): Reference | undefined => {
    const parent = operand && typeof key === "string" ? asReference(operand) : undefined;
    return parent && [...parent, key as string];
  };
  if (kind === "selectExpr") return step(value.operand, value.field);
  if (kind !== "callExpr") return undefined;
  // Both `inputs["name"]` and `"name" in inputs` read one input, not all of them.
  const [operand, key] =
    value.function === "_[_]" ? value.args : value.function === "@in" ? value.args.toReversed() : [];
  return key?.exprKind.case === "constExpr" ? step(operand, key.exprKind.value.constantKind.value) : undefined;
}

/** The expressions of one variant read the same cluster, one after another, so a few entries are enough. */
const keptAsCel = memoize((fields: Fields) => toCel(fields), 4);

function toCel(value: Value): CelInput {
  if (typeof value === "number") return Number.isInteger(value) ? BigInt(value) : value;
  if (value instanceof Spelled) return /\.|e-/i.test(value.text) ? value.value : toCel(value.value);
  if (isList(value)) return value.map(toCel);
  if (!isFields(value)) return value;
  const map = new Map<string, CelInput>();
  for (const key in value) map.set(key, toCel(value[key] as Value));
  return map;
}

function fromCel(value: CelValue): Value {
  const { isCelList, isCelMap, isCelUint } = library();
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "bigint" || typeof value === "number") {
    if (!(Math.abs(Number(value)) <= Number.MAX_SAFE_INTEGER))
      throw fault(`the result is ${value}, which is out of range`);
    return Number(value);
  }
  if (isCelUint(value)) return fromCel(value.value);
  if (isCelList(value)) return Array.from(value, fromCel);
  if (isCelMap(value)) return Object.fromEntries(Array.from(value, ([key, each]) => [fromCel(key), fromCel(each)]));
  throw fault("the result must be a number, text, a boolean, a list or a map; convert it with string()");
}
