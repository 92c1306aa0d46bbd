import { type Problem, problem, problemsOf } from "../../support/problem.ts";
import type { FindObject } from "../fleet/fleet.ts";
import type { Workload } from "../fleet/layers.ts";
import { type Cluster, ownerOf } from "../schema/resources.ts";
import type { Assignment } from "./assign.ts";
import { borrowings, objectsOf, resolveOwnership } from "./ownership.ts";
import { stamp, type Variant } from "./stamp.ts";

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
): Promise<StampResult[]> {
  const stamped: StampResult[] = [];
  for (const { workload, compiled, problems, isUnavailable } of assignments) {
    try {
      stamped.push({
        workload,
        variant: compiled && (await stamp(compiled, cluster, findObject)),
        problems,
        isBadInput: !compiled && !isUnavailable,
      });
    } catch (error) {
      stamped.push({ workload, variant: undefined, problems: problemsOf(error), isBadInput: true });
    }
  }
  return stamped;
}

export interface Settled extends StampResult {
  /** The Namespaces that another workload publishes for it. */
  readonly borrowed?: readonly string[] | undefined;
}

/** A cluster's variants as they would be published to an empty repository. */
export function standalone(stamped: readonly StampResult[]): Settled[] {
  const variants = stamped.flatMap(({ variant }) => variant ?? []);
  const borrowed = borrowings(variants);
  const objects = (variants.length < 2 ? [] : variants).map((variant) => {
    const { workload } = variant;
    const after = objectsOf(variant, borrowed.get(workload) ?? []);
    return { workload, topology: ownerOf(variant.compiled.workload.topology), before: [], after, borrowed: [] };
  });
  const { clashes } = resolveOwnership(objects);
  return stamped.map((each) => {
    const { workload } = each;
    const clash = clashes.get(workload.name);
    if (clash)
      return {
        workload,
        variant: undefined,
        problems: [problem(clash, workload.origin)],
        isBadInput: true,
      };
    return { ...each, borrowed: borrowed.get(workload.name) };
  });
}
