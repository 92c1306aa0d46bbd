import { describeType } from "../../functions/validation/decode.ts";
import { canonicalJson, isFields, isList, Spelled, unspelled, type Value } from "../../functions/yaml/value.ts";
import { Budget } from "../../support/budget.ts";
import { fault } from "../../support/problem.ts";

type Argument = Value | undefined;

export interface Helper {
  /** How many arguments it takes; any number if undefined. */
  readonly arity?: number;
  /** How many of the first ones may be missing. */
  readonly lenient?: number;
  /** It takes the same time however large its arguments are. */
  readonly isShallow?: boolean;
  readonly run: (...args: Argument[]) => Argument;
}

/** A value as part of a string. */
export function asText(value: Argument): string {
  if (value === null || value === undefined || isList(value) || isFields(value)) {
    throw fault(
      `this is ${describeType(value ?? null)}, which cannot be part of a string; use the json, join or default helper`,
    );
  }
  return String(value);
}

function asNumber(value: Argument): number {
  const amount = unspelled(value);
  if (typeof amount !== "number") throw fault(`only numbers can be compared, but this is ${describeType(value)}`);
  return amount;
}

export function isTruthy(value: Argument): boolean {
  return isList(value) ? value.length > 0 : Boolean(unspelled(value));
}

function isSame(a: Argument, b: Argument): boolean {
  const isSpelling = (x: Argument, y: Argument): boolean => x instanceof Spelled && x.text === y;
  return a === b || isSpelling(a, b) || isSpelling(b, a) || canonicalJson(a ?? null) === canonicalJson(b ?? null);
}

function joined(items: readonly Argument[], separator: string): string {
  new Budget().spendOnText(items.length * separator.length);
  return items.map(asText).join(separator);
}

export const HELPERS: Readonly<Record<string, Helper>> = {
  eq: { arity: 2, run: isSame },
  ne: { arity: 2, run: (a, b) => !isSame(a, b) },
  lt: { arity: 2, run: (a, b) => asNumber(a) < asNumber(b) },
  le: { arity: 2, run: (a, b) => asNumber(a) <= asNumber(b) },
  gt: { arity: 2, run: (a, b) => asNumber(a) > asNumber(b) },
  ge: { arity: 2, run: (a, b) => asNumber(a) >= asNumber(b) },
  and: { isShallow: true, lenient: Infinity, run: (...values) => values.every(isTruthy) },
  or: { isShallow: true, lenient: Infinity, run: (...values) => values.some(isTruthy) },
  not: { isShallow: true, arity: 1, lenient: 1, run: (value) => !isTruthy(value) },
  default: { isShallow: true, arity: 2, lenient: 1, run: (value, fallback) => value ?? fallback },
  lookup: {
    isShallow: true,
    arity: 2,
    run: (holder, key) =>
      typeof holder === "object" && holder && Object.hasOwn(holder, asText(key))
        ? Reflect.get(holder, asText(key))
        : undefined,
  },
  join: { arity: 2, run: (list, separator) => joined(isList(list) ? list : [list], asText(separator)) },
  json: { arity: 1, run: (value) => canonicalJson(value ?? null) },
  base64: { arity: 1, run: (value) => Buffer.from(asText(value)).toString("base64") },
  lower: { arity: 1, run: (value) => asText(value).toLowerCase() },
  upper: { arity: 1, run: (value) => asText(value).toUpperCase() },
};
