import type { Expr } from "../../functions/cel/library.ts";
import { partsOf } from "../../functions/cel/library.ts";
import type { Bindings } from "../../functions/cel/program.ts";
import { parseExpression, programOf, toCel } from "../../functions/cel/program.ts";
import type { Fields } from "../../functions/yaml/value.ts";
import { memoize } from "../../support/collections.ts";
import { fault, problemsOf } from "../../support/problem.ts";
import {
  BUDGET,
  describeMissing,
  type Evaluator,
  lookUp,
  paidFor,
  type Reference,
  type Variables,
} from "./variables.ts";

const ROOTS = ["cluster", "inputs", "workload", "topology"] as const;

export const compileExpression: (source: string) => Evaluator = memoize((source) => {
  const expr = parseExpression(source);
  const reads = referencesIn(expr).filter(([root]) => ROOTS.some((each) => each === root));
  const program = programOf(expr);
  const roots = ROOTS.filter((root) => reads.some(([first]) => first === root));
  const names = reads.flatMap(([root, name]) => (root === "inputs" ? [name] : []));
  const inputsIn = ({ inputs }: Variables): Fields =>
    names.includes(undefined)
      ? inputs
      : Object.fromEntries(Object.entries(inputs).filter(([name]) => names.includes(name)));
  return {
    reads,
    evaluate: (variables) => {
      const bindings: Bindings = {};
      // Inputs are filled in between evaluations, so only the others can be kept.
      for (const root of roots)
        bindings[root] =
          root === "inputs" ? toCel(paidFor(inputsIn(variables), variables)) : keptAsCel(variables[root]);
      try {
        return program(bindings, variables[BUDGET]);
      } catch (error) {
        throw fault(describeError(problemsOf(error)[0]?.message ?? "", reads, variables));
      }
    },
  };
}, 4096);

function describeError(message: string, reads: readonly Reference[], variables: Variables): string {
  const field = /^field not found: (.*)/.exec(message)?.[1];
  const missing = reads.find(
    (each) => field !== undefined && each.includes(field) && lookUp(variables, each) === undefined,
  );
  if (missing) return describeMissing(variables, missing, "test for it with has()");
  if (message === "unresolved attribute") return `a name is unknown; start it with ${ROOTS.join(", ")}, and quote text`;
  return /\((int, double|double, int)\)/.test(message)
    ? `${message}; convert one side with double() or int()`
    : message;
}

function referencesIn(expr: Expr): Reference[] {
  const reference = asReference(expr);
  return reference ? [reference] : partsOf(expr).flatMap(referencesIn);
}

function asReference({ exprKind: { case: kind, value } }: Expr): Reference | undefined {
  if (kind === "identExpr") return [value.name];
  const step = (operand: Expr | undefined, key: unknown): Reference | undefined => {
    const parent = operand && typeof key === "string" ? asReference(operand) : undefined;
    return parent && [...parent, key as string];
  };
  if (kind === "selectExpr") return step(value.operand, value.field);
  if (kind !== "callExpr") return undefined;
  // Both `inputs["name"]` and `"name" in inputs` read one input, not all of them.
  const [operand, key] =
    value.function === "_[_]" ? value.args : value.function === "@in" ? value.args.toReversed() : [];
  return key?.exprKind.case === "constExpr" ? step(operand, key.exprKind.value.constantKind.value) : undefined;
}

/** The expressions of one variant read the same cluster, one after another, so a few entries are enough. */
const keptAsCel = memoize((fields: Fields) => toCel(fields), 4);
