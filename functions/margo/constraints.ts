import * as z from "zod";
import { anyValue, maybe, number, text } from "../validation/decode.ts";
import { isFields, isList, own, unspelled, type Value } from "../yaml/value.ts";
import { architectureName, type Capabilities, describeCpus, sizeSchema } from "./capabilities.ts";
import { parseBytes } from "./quantity.ts";

const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "ContainsAll", "ContainsAny"] as const;

interface Selector {
  readonly matchExpressions: readonly Expression[];
}

interface Expression {
  readonly key: string;
  readonly operator: (typeof OPERATORS)[number];
  readonly values?: readonly Value[] | undefined;
  readonly itemSelector?: Selector | undefined;
}

const selectorSchema: z.ZodType<Selector> = z.strictObject({
  matchExpressions: z.array(
    z
      .strictObject({
        key: text(),
        operator: z.enum(OPERATORS),
        values: maybe(z.array(anyValue)),
        itemSelector: maybe(z.lazy(() => selectorSchema)),
      })
      .refine(({ operator, values }) => !/^(In|NotIn|Gt|Lt)$/.test(operator) || values?.length, "give values")
      .refine(({ operator, itemSelector }) => !operator.startsWith("Contains") || itemSelector, "give an itemSelector"),
  ),
});

export const capacitySchema = z.object({
  cpu: maybe(z.object({ cores: maybe(number()), architectures: maybe(z.array(text())) })),
  memory: maybe(sizeSchema),
  storage: maybe(sizeSchema),
});

export const constraintsSchema = z.object({
  capacityRequirements: maybe(capacitySchema),
  eligibilityRules: maybe(
    z.array(z.object({ propertySelector: maybe(selectorSchema), labelSelector: maybe(selectorSchema) })),
  ),
});

export type Constraints = z.infer<typeof constraintsSchema>;

/** Why the device does not meet the constraints; undefined if it does. */
export function unmetConstraint(constraints: Constraints, device: Capabilities): string | undefined {
  const shortfall = unmetCapacity(constraints.capacityRequirements ?? {}, device);
  if (shortfall) return shortfall;
  const failures = (constraints.eligibilityRules ?? []).map(
    ({ propertySelector, labelSelector }) =>
      propertySelector?.matchExpressions.find((each) => !holds(each, resolve(device.properties as Value, each.key))) ??
      labelSelector?.matchExpressions.find((each) => !holds(each, own(device.labels, each.key))),
  );
  if (failures.length === 0 || failures.includes(undefined)) return undefined;
  return `it needs ${(failures as Expression[]).map(describe).join(", or ")}`;
}

function unmetCapacity(needs: z.infer<typeof capacitySchema>, { properties }: Capabilities): string | undefined {
  const { cores = 0, architectures = [] } = needs.cpu ?? {};
  const hasCpu = properties.cpus?.some(
    (cpu) =>
      cpu.cores >= cores &&
      (architectures.length === 0 ||
        architectures.map(architectureName).includes(architectureName(cpu.architecture ?? ""))),
  );
  if (needs.cpu && !hasCpu) {
    return `it needs a CPU with ${cores} ${[architectures.join(" or "), "cores"].join(" ").trim()}, and the device has ${describeCpus(properties.cpus)}`;
  }
  for (const resource of ["memory", "storage"] as const) {
    if ((parseBytes(needs[resource] ?? "0") ?? 0) > (parseBytes(properties[resource] ?? "0") ?? 0)) {
      return `it needs ${needs[resource]} of ${resource}, and the device has ${properties[resource] ?? "none"}`;
    }
  }
  return undefined;
}

function holds({ operator, values = [], itemSelector }: Expression, found: Value | undefined): boolean {
  if (found === undefined) return operator === "DoesNotExist";
  const elements = isList(found) ? found : [found];
  if (operator === "ContainsAll" || operator === "ContainsAny") {
    const fits = (item: Value): boolean =>
      (itemSelector?.matchExpressions ?? [])[operator === "ContainsAll" ? "every" : "some"]((each) =>
        holds(each, resolve(item, each.key)),
      );
    return isList(found) && found.filter(isFields).some(fits);
  }
  if (elements.some(isFields)) return false;
  const wanted = values.map(unspelled);
  const [actual, bound] = [unspelled(found), wanted[0]];
  switch (operator) {
    case "In":
    case "NotIn":
      return elements.some((each) => wanted.includes(unspelled(each))) === (operator === "In");
    case "Gt":
    case "Lt":
      return (
        typeof actual === "number" && typeof bound === "number" && (operator === "Gt" ? actual > bound : actual < bound)
      );
    default:
      return operator === "Exists";
  }
}

/** Follows a JSON Pointer. */
function resolve(root: Value, pointer: string): Value | undefined {
  let current: Value | undefined = root;
  for (const part of pointer.split("/").slice(1)) {
    const key = part.replaceAll("~1", "/").replaceAll("~0", "~");
    current = isList(current) ? current[Number(key)] : isFields(current) ? own(current, key) : undefined;
  }
  return current ?? undefined;
}

function describe({ key, operator, values, itemSelector }: Expression): string {
  const operand = itemSelector?.matchExpressions.map(describe) ?? values;
  return `${key} ${operator}${operand ? ` [${operand.join(", ")}]` : ""}`;
}
