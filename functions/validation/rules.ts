import { fault, fieldName, type Path } from "../../support/problem.ts";
import { compileRegex } from "../../support/regex.ts";
import { listSome, shorten, suggest } from "../../support/wording.ts";
import {
  canonicalJson,
  type Fields,
  isFields,
  isList,
  mapFields,
  own,
  Spelled,
  unspelled,
  type Value,
} from "../yaml/value.ts";
import { describeType, typeName } from "./decode.ts";

export const TYPES = ["string", "integer", "number", "boolean", "array", "object"] as const;

/** What a value must be: a subset of JSON Schema, and Margo's precision. */
export interface Rules {
  readonly type?: (typeof TYPES)[number] | undefined;
  readonly enum?: readonly Value[] | undefined;
  readonly minimum?: number | undefined;
  readonly maximum?: number | undefined;
  readonly exclusiveMinimum?: number | undefined;
  readonly exclusiveMaximum?: number | undefined;
  readonly minPrecision?: number | undefined;
  readonly maxPrecision?: number | undefined;
  readonly minLength?: number | undefined;
  readonly maxLength?: number | undefined;
  readonly pattern?: string | undefined;
  readonly minItems?: number | undefined;
  readonly maxItems?: number | undefined;
  readonly items?: Rules | undefined;
  readonly properties?: Readonly<Record<string, Rules>> | undefined;
  readonly required?: readonly string[] | undefined;
}

/** What is being checked. A sensitive value is never quoted in a message. */
export interface CheckedInput {
  readonly name: string;
  readonly sensitive?: boolean | undefined;
}

export const MASK = "***";

const OCTAL = /^[-+]?0\d+$/;
const DECIMAL = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

/** The value as the type that the rules ask for. Throws if it breaks one of them. */
export function conform(given: Value, rules: Rules, subject: CheckedInput, path: Path = []): Value {
  const refuse = (reason: string): never => {
    const shown = subject.sensitive ? MASK : show(given);
    throw fault(`input "${fieldName([subject.name, ...path])}" is ${shown}, but ${reason}`);
  };
  const value = asType(given, rules.type) ?? refuse(typeReason(given, rules));
  const reason = enumReason(value, rules) ?? boundReason(value, rules);
  if (reason) refuse(reason);
  const { items, properties } = rules;
  if (items && isList(value)) return value.map((item, index) => conform(item, items, subject, [...path, index]));
  if (!properties || !isFields(value)) return value;
  return mapFields(value, (field, key) => {
    const known = Object.keys(properties);
    const inner =
      own(properties, key) ??
      refuse(
        subject.sensitive
          ? `may have only the fields ${listSome(known)}`
          : `"${key}" is not its field; ${suggest(key, known)}`,
      );
    return conform(field, inner, subject, [...path, key]);
  });
}

function asType(value: Value, type: Rules["type"]): Value | undefined {
  const plain = unspelled(value);
  if (plain === null) return undefined;
  switch (type) {
    case undefined:
      return value;
    case "string":
      return typeof plain === "object" ? undefined : String(value);
    case "boolean":
      return plain === true || plain === "true" ? true : plain === false || plain === "false" ? false : undefined;
    case "array":
      return isList(value) ? value : undefined;
    case "object":
      return isFields(value) ? value : undefined;
    default:
      return asNumber(value, type);
  }
}

function asNumber(value: Value, type: "integer" | "number"): Value | undefined {
  const text = String(value);
  const amount = typeof value === "string" && DECIMAL.test(text) ? Number(text) : unspelled(value);
  if (typeof amount !== "number" || OCTAL.test(text) || !(Math.abs(amount) <= Number.MAX_SAFE_INTEGER))
    return undefined;
  if (type === "integer") return Number.isInteger(amount) ? amount : undefined;
  return DECIMAL.test(text) && text !== String(amount) ? new Spelled(amount, text) : amount;
}

function typeReason(value: Value, { type }: Rules): string {
  const isOctal = (type === "integer" || type === "number") && OCTAL.test(String(value));
  if (isOctal) return "a leading zero may mean octal; write the number without it";
  return type ? `must be ${typeName(type)}` : "must have a value";
}

function enumReason(value: Value, rules: Rules): string | undefined {
  if (!rules.enum) return undefined;
  const wanted = canonicalJson(value);
  const isListed = rules.enum.some((choice) => canonicalJson(asType(choice, rules.type) ?? null) === wanted);
  return isListed ? undefined : `must be one of ${listSome(rules.enum.map(show), 20)}`;
}

function boundReason(value: Value, rules: Rules): string | undefined {
  const plain = unspelled(value);
  if (typeof plain === "number") return numberReason(plain, String(value), rules);
  if (typeof plain === "string") return textReason(plain, rules);
  if (isList(plain)) return outside(plain.length, rules.minItems, rules.maxItems, "have", " items");
  const missing = rules.required?.find((key) => own(plain as Fields, key) === undefined);
  return missing === undefined ? undefined : `must have the field "${missing}"`;
}

function numberReason(amount: number, text: string, rules: Rules): string | undefined {
  if (amount <= (rules.exclusiveMinimum ?? -Infinity)) return `must be more than ${rules.exclusiveMinimum}`;
  if (amount >= (rules.exclusiveMaximum ?? Infinity)) return `must be less than ${rules.exclusiveMaximum}`;
  return (
    outside(amount, rules.minimum, rules.maximum, "be", "") ??
    outside(decimals(text), rules.minPrecision, undefined, "have", " decimal places") ??
    outside(decimals(String(amount)), undefined, rules.maxPrecision, "have", " decimal places")
  );
}

function decimals(text: string): number {
  const [, fraction = "", exponent = "0"] = /(?:\.(\d+))?(?:e([-+]\d+))?$/.exec(text) ?? [];
  return Math.max(0, fraction.length - Number(exponent));
}

function textReason(text: string, { minLength, maxLength, pattern }: Rules): string | undefined {
  if (text === "" && minLength) return "must not be empty";
  const isBounded = minLength !== undefined || maxLength !== undefined;
  const length = isBounded ? outside([...text].length, minLength, maxLength, "have", " characters") : undefined;
  return length ?? (pattern === undefined || compileRegex(pattern)(text) ? undefined : `must match ${pattern}`);
}

function outside(
  amount: number,
  least: number | undefined,
  most: number | undefined,
  verb: string,
  unit: string,
): string | undefined {
  if (least !== undefined && amount < least) return `must ${verb} at least ${least}${unit}`;
  return most !== undefined && amount > most ? `must ${verb} at most ${most}${unit}` : undefined;
}

function show(value: Value): string {
  if (isList(value) || isFields(value)) return describeType(value);
  return typeof value === "string" ? JSON.stringify(shorten(value, 80)) : String(value);
}
