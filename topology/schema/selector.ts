import * as z from "zod";
import { OPERATORS } from "../../functions/krm/label-selector.ts";
import { maybe, text, textMap } from "../../functions/validation/decode.ts";
import { someText } from "./common.ts";

const expressionSchema = z
  .strictObject({
    key: someText.describe("The label's name."),
    operator: z.enum(OPERATORS).describe("How to test the label. NotIn also matches a cluster that lacks it."),
    values: maybe(z.array(text())).describe("The values for In and NotIn."),
  })
  .refine(({ operator, values }) => operator.endsWith("In") || !values?.length, {
    path: ["values"],
    error: "Exists and DoesNotExist take no values",
  })
  .refine(({ operator, values }) => !operator.endsWith("In") || values?.length, {
    path: ["values"],
    error: "In and NotIn need at least one value",
  });

const NOT_EMPTY = "this must not be empty; fill it in or remove it";

// No term may be null or empty: each would match everything, and so widen the selection unseen.
export const selectorSchema = z
  .strictObject({
    matchLabels: textMap
      .refine((labels) => Object.keys(labels).length > 0, NOT_EMPTY)
      .optional()
      .describe("Labels that a cluster must have."),
    matchExpressions: z.array(expressionSchema).min(1, NOT_EMPTY).optional().describe("Tests of a cluster's labels."),
    names: z.array(someText).min(1, NOT_EMPTY).optional().describe("The cluster must be one of these."),
    where: someText.optional().describe("A CEL expression over `cluster` that must be true."),
    all: z.literal(true, "write all: true, or leave it out").optional().describe("Selects every cluster."),
  })
  .refine(
    (selector) => Object.keys(selector).length > 0,
    "this selector is empty; give matchLabels, matchExpressions, names or where, or say all: true",
  )
  .refine(
    (selector) => !selector.all || Object.keys(selector).length === 1,
    "all: true takes no other terms; remove it or them",
  )
  .meta({ keepUnknownFields: true });

export type Selector = z.infer<typeof selectorSchema>;
