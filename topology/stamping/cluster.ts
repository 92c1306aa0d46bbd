import { type Problem, problem, problemsOf } from "../../functions/problem.ts";
import type { Assignment } from "../assign.ts";
import { type Cluster, type FindObject, ownerOf } from "../fleet.ts";
import type { Workload } from "../layers.ts";
import { borrowings, objectsOf, settleClaims } from "../publishing/claims.ts";
import { stamp, type Variant } from "./stamp.ts";

/** A variant, or why there is none. */
export interface Stamped {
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
): Promise<Stamped[]> {
  const stamped: Stamped[] = [];
  for (const { workload, recipe, problems, isUnavailable } of assignments) {
    try {
      stamped.push({
        workload,
        variant: recipe && (await stamp(recipe, cluster, findObject)),
        problems,
        isBadInput: !recipe && !isUnavailable,
      });
    } catch (error) {
      stamped.push({ workload, variant: undefined, problems: problemsOf(error), isBadInput: true });
    }
  }
  return stamped;
}

export interface Settled extends Stamped {
  /** The Namespaces that another workload publishes for it. */
  readonly borrowed?: readonly string[] | undefined;
}

/** A cluster's variants as they would be published to an empty repository. */
export function standalone(stamped: readonly Stamped[]): Settled[] {
  const variants = stamped.flatMap(({ variant }) => variant ?? []);
  const borrowed = borrowings(variants);
  const claims = (variants.length < 2 ? [] : variants).map((variant) => {
    const { workload } = variant;
    const after = objectsOf(variant, borrowed.get(workload) ?? []);
    return { workload, topology: ownerOf(variant.recipe.workload.topology), before: [], after, borrowed: [] };
  });
  const { clashes } = settleClaims(claims);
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
