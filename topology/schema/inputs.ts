import * as z from "zod";
import { anyValue, flag, maybe, number, text } from "../../functions/validation/decode.ts";
import { type Rules, TYPES } from "../../functions/validation/rules.ts";
import { someText } from "./common.ts";

const bound = (description: string) => maybe(number()).describe(description);

const nestedRules: z.ZodType<Rules> = z.lazy(() => z.strictObject(rules)).meta({ recursive: true });

const rules = {
  type: maybe(z.enum(TYPES)).describe("The value's type; any by default."),
  description: maybe(text()).describe("What the value is for."),
  enum: maybe(z.array(anyValue).min(1)).describe("The values that are allowed."),
  minimum: bound("The least that a number may be."),
  maximum: bound("The most that a number may be."),
  exclusiveMinimum: bound("What a number must be more than."),
  exclusiveMaximum: bound("What a number must be less than."),
  minLength: bound("The fewest characters in a string."),
  maxLength: bound("The most characters in a string."),
  pattern: maybe(text()).describe("A regular expression (RE2) that a string must hold a match for."),
  minItems: bound("The fewest items in a list."),
  maxItems: bound("The most items in a list."),
  items: maybe(nestedRules).describe("The rules for each item of a list."),
  properties: maybe(z.record(z.string(), nestedRules)).describe("The fields of a map, and the rules for each."),
  required: maybe(z.array(text())).describe("The fields that a map must have."),
};

export const declarationSchema = z
  .strictObject({
    ...rules,
    default: maybe(anyValue).describe("The value where no layer gives one."),
    computed: maybe(someText).describe("A CEL expression for the value where no layer gives one."),
    optional: maybe(flag).describe("The input may be left without a value."),
    immutable: maybe(flag).describe("The value cannot change once it is published."),
    sensitive: maybe(flag).describe("The value is masked in everything that Topovar prints."),
  })
  .describe("One input.");

export type Declaration = z.infer<typeof declarationSchema>;

export const declarationsSchema = maybe(z.record(z.string(), declarationSchema));
