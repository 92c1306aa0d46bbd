import * as z from "zod";
import { Fault, type Origin, type Path, problem, within } from "../../support/problem.ts";
import { listSome, suggest } from "../../support/wording.ts";
import { type Fields, isFields, Spelled, unspelled, type Value } from "../yaml/value.ts";

/** Text. An unquoted `1.10` or `true` is taken as it was spelled. */
export function text(schema: z.ZodString = z.string()): z.ZodType<string> {
  return z.preprocess(
    (value) =>
      value instanceof Spelled || typeof value === "number" || typeof value === "boolean" ? String(value) : value,
    schema,
  );
}

export function number(schema: z.ZodNumber = z.number()): z.ZodType<number> {
  return z.preprocess(unspelled, schema);
}

export const flag: z.ZodType<boolean> = z.preprocess(unspelled, z.boolean());
export const textMap: z.ZodType<Record<string, string>> = z.record(z.string(), text());
export const anyValue = z.unknown() as z.ZodType<Value>;
export const anyFields = z.record(z.string(), z.unknown()) as z.ZodType<Fields>;

/** Optional, and also absent when the key is left with nothing after it. */
export function maybe<T>(schema: z.ZodType<T>): z.ZodOptional<z.ZodType<T | undefined>> {
  return z.preprocess((value) => value ?? undefined, schema.optional()).optional();
}

/** Checks a value against a schema. Each problem names its file, line and field. */
export function decode<T>(schema: z.ZodType<T>, value: unknown, origin: Origin): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issues = schema.safeParse(value, { error: describeIssue }).error?.issues ?? [];
  // A misspelt field also makes the right one missing; saying both would only distract.
  const misspelt = issues.filter((issue) => issue.code === "unrecognized_keys");
  throw new Fault(
    (misspelt.length > 0 ? misspelt : issues).map((issue) => {
      const key = issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
      const cause = issue.code === "invalid_key" ? issue.issues[0] : undefined;
      return problem((cause ?? issue).message, within(origin, ...(issue.path as Path), ...key));
    }),
  );
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  integer: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
};

export function typeName(type: string): string {
  return TYPE_NAMES[type] ?? type;
}

export function describeType(value: unknown): string {
  if (value === null) return "empty";
  if (typeof unspelled(value) === "boolean") return "a boolean";
  return typeName(Array.isArray(value) ? "array" : isFields(value) ? "object" : typeof unspelled(value));
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "unrecognized_keys":
      return `unknown field; ${suggest(issue.keys[0] ?? "", Object.keys((issue.inst as z.ZodObject).shape))}`;
    case "invalid_type":
      return issue.input === undefined
        ? `this is missing; add it as ${typeName(issue.expected)}`
        : `this must be ${typeName(issue.expected)}, but is ${describeType(issue.input)}`;
    case "invalid_value": {
      const choices = issue.values.map(String);
      return issue.input === undefined
        ? `this is missing; choose from ${listSome(choices)}`
        : `${JSON.stringify(issue.input)} is not allowed; ${suggest(String(issue.input), choices)}`;
    }
    case "too_small":
      return issue.origin === "number" ? `this must be at least ${issue.minimum}` : "this must not be empty";
    case "too_big":
      return `this must be at most ${issue.maximum}${issue.origin === "string" ? " characters long" : ""}`;
    default:
      return undefined;
  }
}
