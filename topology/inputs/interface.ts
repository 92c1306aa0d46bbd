import type { Rules } from "../../functions/validation/rules.ts";
import type { Value } from "../../functions/yaml/value.ts";
import { Fault, type Origin, type Problem, placed, problem, within } from "../../support/problem.ts";
import { compileRegex } from "../../support/regex.ts";
import type { Blueprint } from "../fleet/blueprint.ts";
import type { Declaration } from "../schema/inputs.ts";
import type { WorkloadType } from "../schema/resources.ts";
import { narrowing } from "./compatibility.ts";

/** One declaration of an input, by a Blueprint, a WorkloadType or a margo.yaml. */
export interface PlacedDeclaration {
  readonly by: "blueprint" | "type" | "margo";
  readonly declaration: Omit<Declaration, keyof Rules> & Rules;
  readonly origin: Origin;
}

export interface Input {
  readonly name: string;
  /** A value must meet them all. Of their defaults, the first wins. */
  readonly declarations: readonly PlacedDeclaration[];
  readonly optional: boolean;
  readonly immutable: boolean;
  readonly sensitive: boolean;
}

export type Inputs = ReadonlyMap<string, Input>;

/** The inputs of a blueprint that is used as `type`. */
export function inputsOf(blueprint: Blueprint | undefined, type: WorkloadType | undefined): Inputs {
  const declarations = new Map<string, PlacedDeclaration[]>();
  const add = (name: string, declared: PlacedDeclaration): void => {
    placed(within(declared.origin, "pattern"), () => checkPatterns(declared.declaration));
    declarations.set(name, [...(declarations.get(name) ?? []), declared]);
  };
  for (const [by, holder] of [
    ["blueprint", blueprint],
    ["type", type],
  ] as const) {
    for (const [name, declaration] of Object.entries(holder?.spec.inputs ?? {})) {
      add(name, { by, declaration, origin: within(holder?.origin as Origin, "spec", "inputs", name) });
    }
  }
  for (const { name, rules, origin, ...parameter } of blueprint?.application?.parameters ?? []) {
    const { default: value, optional, immutable, description } = parameter;
    add(name, { by: "margo", declaration: { ...rules, default: value, optional, immutable, description }, origin });
  }
  return new Map(
    Array.from(declarations, ([name, all]): [string, Input] => {
      const any = (flag: "immutable" | "sensitive") => all.some(({ declaration }) => declaration[flag]);
      // Restating an input to describe it or narrow it does not make it required.
      const says = all.find(({ by, declaration }) => by !== "blueprint" || declaration.optional !== undefined);
      return [
        name,
        {
          name,
          declarations: all,
          optional: says?.declaration.optional === true,
          immutable: any("immutable"),
          sensitive: any("sensitive"),
        },
      ];
    }),
  );
}

export function hasOwnValue({ declarations }: Input): boolean {
  return declarations.some(
    ({ declaration }) => declaration.default !== undefined || declaration.computed !== undefined,
  );
}

export function defaultOf({ declarations }: Input): Value | undefined {
  return declarations.find(({ declaration }) => declaration.default !== undefined)?.declaration.default;
}

/** Throws unless the blueprint works with every set of values that its type allows. */
export function checkImplements(blueprint: Blueprint, type: WorkloadType): void {
  const problems = breakages(inputsOf(undefined, type), inputsOf(blueprint, type));
  if (problems.length === 0) return;
  throw new Fault(
    problems.map(({ message, at }) => ({ message: `this does not implement ${type.name}: ${message}`, at })),
  );
}

/** What users who rely on the `promised` inputs would trip over in the `offered` ones. */
export function breakages(promised: Inputs, offered: Inputs): Problem[] {
  const removed = [...promised.values()]
    .filter(({ name }) => !offered.has(name))
    .map(({ name }) => problem(`input "${name}" was removed`));
  const changed = [...offered.values()].flatMap((input) => {
    const before = promised.get(input.name);
    const problems = input.declarations.flatMap(({ declaration, origin }) => {
      const reasons = before?.declarations.map((declared) => narrowing(declared.declaration, declaration)) ?? [];
      return reasons.length > 0 && reasons.every(Boolean) ? problem(`input "${input.name}" ${reasons[0]}`, origin) : [];
    });
    const isRequired = (each: Input | undefined): boolean =>
      each !== undefined &&
      !hasOwnValue(each) &&
      (!each.optional || each.declarations.some(({ by, declaration }) => by === "margo" && !declaration.optional));
    if (isRequired(input) && !isRequired(before)) {
      problems.push(
        problem(`input "${input.name}" is newly required; give it a default`, input.declarations[0]?.origin),
      );
    }
    return problems;
  });
  return [...removed, ...changed];
}

function checkPatterns({ pattern, items, properties = {} }: Rules): void {
  if (pattern !== undefined) compileRegex(pattern);
  for (const inner of [...(items ? [items] : []), ...Object.values(properties)]) checkPatterns(inner);
}
