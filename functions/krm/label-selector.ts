import { fault } from "../../support/problem.ts";

export const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist"] as const;

/** One term of a Kubernetes label selector. */
export interface Requirement {
  readonly key: string;
  readonly operator: (typeof OPERATORS)[number];
  readonly values?: readonly string[] | undefined;
}

export function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  if (operator === "Exists" || operator === "DoesNotExist") return (value !== undefined) === (operator === "Exists");
  return (value !== undefined && values.includes(value)) === (operator === "In");
}

export function equalities(labels: Readonly<Record<string, string>> | undefined): Requirement[] {
  return Object.entries(labels ?? {}).map(([key, value]) => ({ key, operator: "In", values: [value] }));
}

const TERM = /^(!?) ?([\w./-]+)(?: ?(!?)==? ?([\w./-]*)| (in|notin) ?\(([^()]*)\))?$/;

/** Reads the form that kubectl takes, such as `region=west,tier in (edge,core),!retired`. */
export function parseRequirements(selector: string): Requirement[] {
  return (selector.match(/(?:[^,(]|\([^)]*\)?)+/g) ?? [""]).map((term) => {
    const [, absent, key, unequal, value, set, members] = TERM.exec(term.trim().replace(/\s+/g, " ")) ?? [];
    if (key === undefined || (absent && (value !== undefined || set))) {
      throw fault(`"${term}" is not a selector; write key=value, key!=value, key in (a,b), key or !key`);
    }
    if (value !== undefined) return { key, operator: unequal ? "NotIn" : "In", values: [value] };
    if (!set) return { key, operator: absent ? "DoesNotExist" : "Exists" };
    return { key, operator: set === "in" ? "In" : "NotIn", values: members?.split(",").map((each) => each.trim()) };
  });
}

export function describeRequirement({ key, operator, values = [] }: Requirement): string {
  if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists" ? key : `!${key}`;
  if (values.length === 1) return `${key}${operator === "In" ? "=" : "!="}${values[0]}`;
  return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
}
