import type { CustomKinds } from "../../functions/kubernetes/custom-kinds.ts";
import { type Problem, problem, problemsOf } from "../../support/problem.ts";
import { AT_ONCE } from "../../support/timing.ts";
import type { FindObject } from "../fleet/fleet.ts";
import type { Workload } from "../fleet/layers.ts";
import { type Cluster, ownerOf } from "../schema/resources.ts";
import type { Assignment } from "./assign.ts";
import { borrowings, objectsOf, resolveOwnership } from "./ownership.ts";
import { withShownIds } from "./redaction.ts";
import { stamp, type Variant } from "./stamp.ts";
import { customKindsIn, validateVariant } from "./validation.ts";

/** A variant, or why there is none. */
export interface StampResult {
  readonly workload: Workload;
  readonly variant: Variant | undefined;
  readonly problems: readonly Problem[];
  /** It failed because of what the fleet says. */
  readonly isBadInput: boolean;
}

export async function stampAll(
  cluster: Cluster,
  assignments: readonly Assignment[],
  findObject: FindObject,
  takeTurn = AT_ONCE,
): Promise<StampResult[]> {
  const stamped: StampResult[] = [];
  for (const { workload, compiled, problems, isUnavailable } of assignments) {
    try {
      stamped.push({
        workload,
        variant: compiled && (await takeTurn(() => stamp(compiled, cluster, findObject))),
        problems,
        isBadInput: !compiled && !isUnavailable,
      });
    } catch (error) {
      stamped.push({ workload, variant: undefined, problems: problemsOf(error), isBadInput: true });
    }
  }
  return stamped;
}

/** Fails the variants that the API server would refuse, and adds its doubts to the others' warnings. */
export async function validated(stamped: readonly StampResult[], customKinds: CustomKinds): Promise<StampResult[]> {
  const results = [...stamped];
  for (const [index, each] of stamped.entries()) {
    const { variant } = each;
    const validation = variant && validateVariant(variant, customKinds);
    if (!variant || !validation) continue;
    const { errors, warnings } = await validation;
    results[index] =
      errors.length > 0
        ? { ...each, variant: undefined, problems: errors, isBadInput: true }
        : { ...each, variant: { ...variant, warnings: [...variant.warnings, ...warnings] } };
  }
  return results;
}

export function variantsIn(stamped: readonly StampResult[]): Variant[] {
  return stamped.flatMap(({ variant }) => variant ?? []);
}

export interface Settled extends StampResult {
  /** The Namespaces that another workload publishes for it. */
  readonly borrowed?: readonly string[] | undefined;
}

/** A cluster's variants as they would be published to an empty repository. */
export async function standalone(given: readonly StampResult[]): Promise<Settled[]> {
  const stamped = await validated(given, customKindsIn(variantsIn(given)));
  const variants = variantsIn(stamped);
  const borrowed = borrowings(variants);
  const objects = (variants.length < 2 ? [] : variants).map((variant) => {
    const { workload } = variant;
    const after = objectsOf(variant, borrowed.get(workload) ?? []);
    return { workload, topology: ownerOf(variant.compiled.workload.topology), before: [], after, borrowed: [] };
  });
  const { clashes } = resolveOwnership(objects);
  const twins = await Promise.all(clashes.size > 0 ? variants.map((each) => each.redactedTwins()) : []);
  return stamped.map((each) => {
    const { workload } = each;
    const clash = clashes.get(workload.name);
    if (clash)
      return {
        workload,
        variant: undefined,
        problems: [problem(twins.reduce(withShownIds, clash), workload.origin)],
        isBadInput: true,
      };
    return { ...each, borrowed: borrowed.get(workload.name) };
  });
}
