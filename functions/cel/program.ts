import type { CelEnv, CelFunc, CelInput, CelValue } from "@bufbuild/cel";
import { Budget, CHARACTERS_PER_STEP } from "../../support/budget.ts";
import { once } from "../../support/collections.ts";
import { fault } from "../../support/problem.ts";
import { MAX_DEPTH } from "../yaml/builder.ts";
import type { Value } from "../yaml/value.ts";
import { isFields, isList, Spelled } from "../yaml/value.ts";
import type { Expr } from "./library.ts";
import { celLibrary, partsOf } from "./library.ts";
import { addMetering, METER, meterFor, meteringFunctions, spendOnCel } from "./metering.ts";

const MAX_LENGTH = 8192;
const MAX_LOOP_DEPTH = 3;

export type Bindings = Record<string, CelInput>;

/** An expression that is ready to run. */
export type Program = (bindings: Bindings, budget: Budget) => Value;

const environment = once((): CelEnv => {
  const { celEnv, celFunc, CelScalar, strings } = celLibrary();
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
  const forText = [...strings.filter(({ name }) => name !== "replace"), ...replaceMethods()];
  return celEnv({ funcs: [...forText, ...rounding, ...extremes, ...meteringFunctions()] });
});

/** The library's own `replace` copies the whole text at each match. */
function replaceMethods(): CelFunc[] {
  const { celMethod, CelScalar } = celLibrary();
  const { STRING, INT } = CelScalar;
  function replace(this: string, old: string, next: string, most = -1n): string {
    const parts = old === "" ? ["", ...this, ""] : this.split(old);
    new Budget().spend(parts.length + (parts.length * next.length) / CHARACTERS_PER_STEP);
    const replaced = parts.splice(0, most < 0n ? parts.length : Number(most) + 1).join(next);
    return [replaced, ...parts].join(old);
  }
  return [
    celMethod("replace", STRING, [STRING, STRING], STRING, replace),
    celMethod("replace", STRING, [STRING, STRING, INT], STRING, replace),
  ];
}

export function parseExpression(source: string): Expr {
  if (source.length > MAX_LENGTH) throw fault(`an expression may be at most ${MAX_LENGTH} characters long`);
  let expr: Expr;
  try {
    expr = celLibrary().parse(source).expr as Expr;
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep();
    const hint = source.includes("{{") ? "; write names here without {{ }}" : "";
    throw fault(`invalid CEL: ${(error as Error).message.replace(/^<input>:\d+:(\d+)/, "column $1")}${hint}`);
  }
  requireShallow(expr, 0, 0);
  return expr;
}

function requireShallow(expr: Expr, depth: number, loops: number): void {
  const { case: kind, value } = expr.exprKind;
  if (depth > MAX_DEPTH) throw tooDeep();
  if (kind === "comprehensionExpr" && loops >= MAX_LOOP_DEPTH)
    throw fault(`an expression may nest at most ${MAX_LOOP_DEPTH} loops`);
  for (const part of partsOf(expr))
    requireShallow(part, depth + 1, kind === "comprehensionExpr" && part === value.loopStep ? loops + 1 : loops);
}

function tooDeep(): Error {
  return fault(`an expression may nest or chain at most ${MAX_DEPTH} operations`);
}

/** Takes the expression over: nothing else may read it afterwards. */
export function programOf(expr: Expr): Program {
  const { plan, isCelError } = celLibrary();
  const steps = addMetering(expr);
  const run = plan(environment(), expr);
  return (bindings, budget) => {
    bindings[METER] = meterFor(budget);
    const result = run(bindings);
    // CEL lets `true || error` be true, so a budget that has run out may not show in the result.
    budget.spend(steps);
    if (isCelError(result)) throw fault(result.message);
    spendOnCel(result, budget);
    return fromCel(result);
  };
}

export function toCel(value: Value): CelInput {
  if (typeof value === "number") return Number.isInteger(value) ? BigInt(value) : value;
  if (value instanceof Spelled) return /\.|e-/i.test(value.text) ? value.value : toCel(value.value);
  if (isList(value)) return value.map(toCel);
  if (!isFields(value)) return value;
  const map = new Map<string, CelInput>();
  for (const key in value) map.set(key, toCel(value[key] as Value));
  return map;
}

function fromCel(value: CelValue): Value {
  const { isCelList, isCelMap, isCelUint } = celLibrary();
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
