import * as z from "zod";
import type { Path, Problem } from "../../support/problem.ts";
import { fault, type Origin, placed, problem, within } from "../../support/problem.ts";
import { compileRegex } from "../../support/regex.ts";
import { suggest } from "../../support/wording.ts";
import { anyValue, flag, maybe, number, text } from "../validation/decode.ts";
import type { Rules } from "../validation/rules.ts";
import type { Node } from "../yaml/tree.ts";
import { entriesOf, get, itemsOf } from "../yaml/tree.ts";
import type { Value } from "../yaml/value.ts";

const DATA_TYPES = { string: "string", integer: "integer", double: "number", boolean: "boolean" } as const;

const bound = maybe(number());
const dataType = maybe(
  text(
    z
      .string()
      .regex(
        /^(array\[)?(string|integer|double|boolean)\]?$/,
        "write string, integer, double, boolean or array[…] of one",
      ),
  ),
);
const ruleSchema = z.object({
  name: text(),
  dataType,
  datatype: dataType,
  allowEmpty: maybe(flag),
  minLength: bound,
  maxLength: bound,
  regexMatch: maybe(text()),
  minValue: bound,
  maxValue: bound,
  minPrecision: bound,
  maxPrecision: bound,
  options: maybe(z.array(anyValue)),
  multiselect: maybe(flag),
});
const settingSchema = z.object({
  parameter: text(),
  name: maybe(text()),
  description: maybe(text()),
  immutable: maybe(flag),
  schema: maybe(text()),
});
const targetSchema = z.object({ pointer: text(z.string().min(1)), components: z.array(text()) });

export const parametersSchema = z.object({
  parameters: maybe(z.record(z.string(), z.object({ value: maybe(anyValue), targets: z.array(targetSchema) }))),
  configuration: maybe(
    z.object({
      sections: maybe(z.array(z.object({ name: maybe(text()), settings: maybe(z.array(settingSchema)) }))),
      schema: maybe(z.array(ruleSchema)),
    }),
  ),
});

export type ParameterTarget = z.infer<typeof targetSchema>;

export interface Parameter {
  readonly name: string;
  readonly default: Value | undefined;
  readonly targets: readonly ParameterTarget[];
  readonly rules: Rules;
  /** It may be left unset, or blank. */
  readonly optional: boolean;
  readonly immutable: boolean;
  /** How the vendor wants it asked for. */
  readonly section: string | undefined;
  readonly title: string | undefined;
  readonly description: string | undefined;
  readonly origin: Origin;
}

/** The parameters with their settings, in the order of the sections that show them. */
export function readParameters(
  { parameters = {}, configuration }: z.infer<typeof parametersSchema>,
  origin: Origin,
): Parameter[] {
  const schemas = new Map(
    configuration?.schema?.map((each, index) => {
      const rules = placed(within(origin, "configuration", "schema", index, "regexMatch"), () => toRules(each));
      return [each.name, { rules, optional: each.allowEmpty === true }];
    }),
  );
  const settings = new Map(
    configuration?.sections?.flatMap(({ name: section, settings = [] }, outer) =>
      settings.map((setting, inner) => {
        const at = within(origin, "configuration", "sections", outer, "settings", inner);
        requireKnown("parameter", setting.parameter, Object.keys(parameters), within(at, "parameter"));
        if (setting.schema) requireKnown("schema", setting.schema, [...schemas.keys()], within(at, "schema"));
        return [setting.parameter, { ...setting, section }] as const;
      }),
    ),
  );
  return [...new Set([...settings.keys(), ...Object.keys(parameters)])].map((name) => {
    const setting = settings.get(name);
    const { value, targets = [] } = parameters[name] ?? {};
    return {
      name,
      default: value === "" ? undefined : value,
      targets,
      ...(schemas.get(setting?.schema ?? "") ?? { rules: {}, optional: true }),
      immutable: setting?.immutable === true,
      section: setting?.section,
      title: setting?.name,
      description: setting?.description,
      origin: within(origin, "parameters", name),
    };
  });
}

/** A misspelt rule would leave a parameter unchecked. Other fields are left alone, since Margo's dialects add their own. */
export function unknownRules(application: Node, origin: Origin): Problem[] {
  const unknownIn = (path: Path, { shape }: z.ZodObject): Problem[] =>
    itemsOf(get(application, ...path)).flatMap((item, index) =>
      entriesOf(item).flatMap(({ key }) =>
        Object.hasOwn(shape, key) || key.startsWith("x-") || key === "description"
          ? []
          : problem(
              `this is not known, so it has no effect; ${suggest(key, Object.keys(shape))}`,
              within(origin, ...path, index, key),
            ),
      ),
    );
  const sections = itemsOf(get(application, "configuration", "sections"));
  return [
    ...unknownIn(["configuration", "schema"], ruleSchema),
    ...sections.flatMap((_, index) => unknownIn(["configuration", "sections", index, "settings"], settingSchema)),
  ];
}

export function requireKnown(what: string, name: string, known: readonly string[], at: Origin): void {
  if (!known.includes(name)) throw fault(`there is no ${what} "${name}"; ${suggest(name, known)}`, at);
}

function toRules(schema: z.infer<typeof ruleSchema>): Rules {
  const [, array, base] = /^(array\[)?(\w+)/.exec(schema.dataType ?? schema.datatype ?? "") ?? [];
  if (schema.regexMatch) compileRegex(schema.regexMatch);
  const least = schema.allowEmpty ? undefined : 1;
  const item: Rules = {
    type: DATA_TYPES[base as keyof typeof DATA_TYPES],
    enum: schema.options,
    minLength: schema.minLength ?? (base === "string" ? least : undefined),
    maxLength: schema.maxLength,
    pattern: schema.regexMatch,
    minimum: schema.minValue,
    maximum: schema.maxValue,
    minPrecision: schema.minPrecision,
    maxPrecision: schema.maxPrecision,
  };
  return array || schema.multiselect ? { type: "array", items: item, minItems: least } : item;
}
