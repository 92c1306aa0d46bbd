import { typeName } from "../../functions/validation/decode.ts";
import { conform, type Rules } from "../../functions/validation/rules.ts";
import { canonicalJson, own, type Value } from "../../functions/yaml/value.ts";
import { problemsOf } from "../../support/problem.ts";

/** The most whole numbers that are tried one by one against an enum. */
const MAX_LISTED = 1000;

/** How `next` refuses a value that `promised` allows; undefined if it refuses none. */
export function narrowing(promised: Rules, next: Rules): string | undefined {
  const values = finiteValues(promised);
  if (values) {
    const refused = values.find((value) => accepts(promised, value) && !accepts(next, value));
    return refused === undefined ? undefined : `refuses ${canonicalJson(refused)}`;
  }
  const isWider = promised.type === "integer" && next.type === "number";
  if (next.type && next.type !== promised.type && !isWider) return `must be ${typeName(next.type)}`;
  if (next.enum) return `allows only ${next.enum.join(", ")}`;
  if (next.pattern !== undefined && next.pattern !== promised.pattern) return `must match ${next.pattern}`;
  return narrowerRange(promised, next) ?? narrowerSize(promised, next) ?? narrowerParts(promised, next);
}

function finiteValues(rules: Rules): readonly Value[] | undefined {
  if (rules.enum || rules.type === "boolean") return rules.enum ?? [true, false];
  const [least, most] = range(rules);
  const isFew = rules.type === "integer" && most.at - least.at < MAX_LISTED;
  return isFew ? Array.from({ length: most.at - least.at + 1 }, (_, index) => least.at + index) : undefined;
}

function accepts(rules: Rules, value: Value): boolean {
  try {
    conform(value, rules, { name: "" });
    return true;
  } catch (error) {
    return problemsOf(error).length === 0;
  }
}

interface Bound {
  readonly at: number;
  readonly isOpen: boolean;
}

function range(rules: Rules, isWhole = rules.type === "integer"): [Bound, Bound] {
  const lower = (closed = -Infinity, open = -Infinity): Bound => {
    if (isWhole) return { at: Math.max(Math.ceil(closed), Math.floor(open) + 1), isOpen: false };
    return { at: Math.max(closed, open), isOpen: open >= closed };
  };
  const negate = (amount: number | undefined) => (amount === undefined ? undefined : -amount);
  const upper = lower(negate(rules.maximum), negate(rules.exclusiveMaximum));
  return [lower(rules.minimum, rules.exclusiveMinimum), { ...upper, at: -upper.at }];
}

function narrowerRange(promised: Rules, next: Rules): string | undefined {
  const [[oldLeast, oldMost], [least, most]] = [range(promised), range(next, promised.type === "integer")];
  const closes = (old: Bound, bound: Bound): boolean => bound.at === old.at && bound.isOpen && !old.isOpen;
  if (least.at > oldLeast.at || closes(oldLeast, least))
    return `must be ${least.isOpen ? "more than" : "at least"} ${least.at}`;
  if (most.at < oldMost.at || closes(oldMost, most))
    return `must be ${most.isOpen ? "less than" : "at most"} ${most.at}`;
  return undefined;
}

function narrowerSize(promised: Rules, next: Rules): string | undefined {
  const old = promised.type === "integer" ? { ...promised, maxPrecision: 0 } : promised;
  const raised = (["minLength", "minItems", "minPrecision"] as const).find(
    (rule) => (next[rule] ?? 0) > (old[rule] ?? 0),
  );
  const lowered = (["maxLength", "maxItems", "maxPrecision"] as const).find(
    (rule) => (next[rule] ?? Infinity) < (old[rule] ?? Infinity),
  );
  const rule = raised ?? lowered;
  return rule && `has a ${rule} of ${next[rule]}`;
}

function narrowerParts(promised: Rules, { items, properties, required }: Rules): string | undefined {
  const ofItems = items && narrowing(promised.items ?? {}, items);
  if (ofItems) return `has items of which each ${ofItems}`;
  const demanded = required?.find((key) => !promised.required?.includes(key));
  if (demanded !== undefined) return `must have the field "${demanded}"`;
  if (!properties) return undefined;
  if (!promised.properties) return `allows only the fields ${Object.keys(properties).join(", ")}`;
  for (const [key, rules] of Object.entries(promised.properties)) {
    const next = own(properties, key);
    const reason = next ? narrowing(rules, next) : "is refused";
    if (reason) return `has a field "${key}" that ${reason}`;
  }
  return undefined;
}
