import type { CelFunc, CelList, CelValue } from "@bufbuild/cel";
import type { Budget } from "../../support/budget.ts";
import { CHARACTERS_PER_STEP } from "../../support/budget.ts";
import { fault } from "../../support/problem.ts";
import { MAX_DEPTH } from "../yaml/builder.ts";
import type { Expr } from "./library.ts";
import { celLibrary, partsOf } from "./library.ts";

// The library counts no cost. So an expression is rewritten before it runs: each loop and each operand passes through
// a function that pays for it. Their names start with a dollar sign, which no expression can spell.

export const METER = "$meter";
/** These take the same time whatever their operands. */
const FREE = new Set("_&&_ _||_ _?_:_ !_ @not_strictly_false _[_] _-_ _*_ _/_ _%_ -_".split(" "));

/** Functions get only CEL's own values, so the budget travels on an empty list. */
type Meter = CelList & { readonly budget: Budget };
/** A list that `map` or `filter` is building, with the array that holds its items. */
type Growing = CelList & { readonly items?: CelValue[] };

/** The value to bind to `METER`. */
export function meterFor(budget: Budget): Meter {
  return Object.assign(celLibrary().celList([]), { budget });
}

export function meteringFunctions(): CelFunc[] {
  const { celFunc, celList, CelScalar, isCelList, isCelMap } = celLibrary();
  const { DYN, INT } = CelScalar;
  const paying = (name: string, pay: (value: CelValue, budget: Budget, amount: number) => void): CelFunc =>
    celFunc(name, [DYN, DYN, INT], DYN, (value, meter, amount) => {
      pay(value, (meter as Meter).budget, Number(amount));
      return value;
    });
  return [
    paying("$loop", (range, budget, steps) =>
      budget.spend(isCelList(range) || isCelMap(range) ? range.size * steps : 0),
    ),
    paying("$whole", (value, budget) => spendOnCel(value, budget)),
    paying("$size", (value, budget) => typeof value === "string" && spendOnCel(value, budget)),
    paying("$in", (value, budget) => isCelList(value) && spendOnCel(value, budget)),
    // The library nests one list in another for each item, which takes quadratic time and overflows the stack.
    celFunc("$append", [DYN, DYN], DYN, (list, more) => {
      const items = (list as Growing).items ?? [...(list as CelList)];
      items.push(...(more as CelList));
      return Object.assign(celList(items), { items });
    }),
  ];
}

/** Pays for every part of a value. Parts may be shared, so a value can be far larger than the work that made it. */
export function spendOnCel(value: CelValue, budget: Budget, depth = 0): void {
  if (typeof value === "string" || value instanceof Uint8Array) budget.spendOnText(value.length);
  if (typeof value !== "object") return;
  if (depth > MAX_DEPTH) throw fault(`this value is nested more than ${MAX_DEPTH} levels deep`);
  const { isCelList, isCelMap } = celLibrary();
  if (!isCelList(value) && !isCelMap(value)) return;
  budget.spend(value.size);
  for (const part of value.values()) spendOnCel(part, budget, depth + 1);
  if (isCelMap(value)) for (const key of value.keys()) spendOnCel(key, budget);
}

/** Rewrites the expression in place, and gives the steps that one pass through it takes. */
export function addMetering(expr: Expr, accumulator?: string): number {
  const { case: kind, value } = expr.exprKind;
  if (kind === "comprehensionExpr") {
    const size = addMetering(value.iterRange as Expr, accumulator);
    const steps = addMetering(value.loopStep as Expr, value.accuVar);
    value.iterRange = paid("$loop", value.iterRange as Expr, steps);
    return size + steps;
  }
  const size = partsOf(expr).reduce((sum, part) => sum + addMetering(part, accumulator), stepsOf(expr));
  if (kind !== "callExpr" || FREE.has(value.function)) return size;
  const [first, second] = value.args;
  if (value.function === "_+_" && isName(first, accumulator) && second?.exprKind.case === "listExpr") {
    value.function = "$append";
    return size;
  }
  const payer = (index: number): string =>
    value.function === "size" ? "$size" : value.function === "@in" && index === 1 ? "$in" : "$whole";
  // In `strings.quote(x)`, what looks like a target is part of the function's name.
  if (value.target && !isName(value.target, "strings")) value.target = paid(payer(0), value.target);
  value.args = value.args.map((each, index) => (isShortLiteral(each) ? each : paid(payer(index), each)));
  return size;
}

/** Looking up a time zone, and compiling a pattern, take far longer than other operations. */
function stepsOf({ exprKind: { case: kind, value } }: Expr): number {
  if (kind !== "callExpr") return 1;
  if (value.function.startsWith("get") && value.args.length > 0) return 500;
  return value.function === "matches" ? 50 : 1;
}

function isName(expr: Expr | undefined, name: string | undefined): boolean {
  return expr?.exprKind.case === "identExpr" && expr.exprKind.value.name === name;
}

function isShortLiteral({ exprKind }: Expr): boolean {
  return exprKind.case === "constExpr" && String(exprKind.value.constantKind.value).length <= CHARACTERS_PER_STEP;
}

function paid(name: string, operand: Expr, amount = 0): Expr {
  const made = (kind: string, value: object): Expr => ({ ...operand, exprKind: { case: kind, value } }) as Expr;
  const args = [
    operand,
    made("identExpr", { name: METER }),
    made("constExpr", { constantKind: { case: "int64Value", value: BigInt(amount) } }),
  ];
  return made("callExpr", { function: name, args });
}
