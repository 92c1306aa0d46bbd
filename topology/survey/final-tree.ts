import { type Problem, problem } from "../../support/problem.ts";
import { type Published, recordsIn, unownedObjects } from "../records/published.ts";
import type { Cluster } from "../schema/resources.ts";
import { isSameOwner } from "../schema/resources.ts";
import { resolveOwnership, type WorkloadObjects } from "../stamping/ownership.ts";
import { withShownIds } from "../stamping/redaction.ts";
import type { Variant } from "../stamping/stamp.ts";
import { lastNamespacesGo } from "./agents.ts";
import type { Comparison } from "./compare.ts";
import type { Folder } from "./holds.ts";
import { blocked, isChange, type Proposal } from "./proposal.ts";
import { removalOf } from "./removal.ts";

interface Stamped {
  readonly cluster: Cluster;
  readonly variants: readonly Variant[];
  readonly borrowed: ReadonlyMap<string, readonly string[]>;
}

/**
 * Looks at a cluster's proposals together, as the tree that they would leave. That tells which objects would be there
 * twice, which move between workloads, and which leave the cluster.
 */
export async function checkFinalTree(
  comparisons: readonly Comparison[],
  folder: Folder,
  { cluster, borrowed, variants }: Stamped,
): Promise<Proposal[]> {
  const { published } = folder;
  const proposals = comparisons.map(({ proposal }) => proposal);
  if (!comparisons.some(({ after }) => after)) return proposals;
  const objects = objectsByWorkload(comparisons, published, borrowed);
  const ownership = resolveOwnership([...objects.values()]);
  const unowned = await unownedObjects(
    published,
    proposals.map(({ workload }) => workload),
  );
  const refused = lastNamespacesGo(cluster, [...objects.values()], unowned.keys());

  const check = async (proposal: Proposal): Promise<Proposal> => {
    if (!isChange(proposal)) return proposal;
    const { workload, topology } = proposal;
    const own = objects.get(workload) as WorkloadObjects;
    const removal = await removalOf(proposal, own, ownership, {
      ...folder,
      variant: variants.find((each) => each.workload === workload),
    });
    // A resource that moves to another workload does not go, and a plan must not say that it does.
    const changes = proposal.changes?.filter(
      ({ resource, field, after }) => field !== "" || after !== undefined || !ownership.nextHolderOf(resource),
    );
    if (proposal.kind === "blocked") return { ...proposal, removal, changes };
    // What a workload that failed to render would hold is not known: it may be the new home of what is going.
    const possibleHomes = proposals.filter(
      (each) => removal && each.kind === "unrendered" && isSameOwner(each.topology, topology),
    );
    const boundTo = [...(ownership.bonds.get(workload) ?? []), ...possibleHomes.map((each) => each.workload)];
    const clash = ownership.clashes.get(workload);
    const errors = [...duplicatesOf(own, unowned), ...(clash ? [problem(clash)] : [])];
    const twins = await Promise.all(errors.length > 0 ? variants.map((each) => each.redactedTwins()) : []);
    const shown = errors.map((each) => ({ ...each, message: twins.reduce(withShownIds, each.message) }));
    const checked = blocked(Object.assign({}, proposal, { removal, changes, boundTo }), "failed", shown);
    return removal?.kinds.includes("Namespace") ? blocked(checked, "held", refused) : checked;
  };
  return Promise.all(proposals.map(check));
}

/** Every workload on the cluster, those outside the run too. */
function objectsByWorkload(
  comparisons: readonly Comparison[],
  published: Published,
  borrowed: ReadonlyMap<string, readonly string[]>,
): Map<string, WorkloadObjects> {
  const all = new Map<string, WorkloadObjects>(
    recordsIn(published).map(({ workload, owner, objects, borrowed = [] }) => [
      workload,
      { workload, topology: owner, before: objects, after: undefined, borrowed },
    ]),
  );
  for (const { proposal, before, after } of comparisons) {
    const { workload, topology } = proposal;
    const old = all.get(workload);
    const needs = (after ? borrowed.get(workload) : old?.borrowed) ?? [];
    all.set(workload, { workload, topology, before: before ?? old?.before ?? [], after, borrowed: needs });
  }
  return all;
}

/** Sync agents refuse a tree that holds one object twice. */
function duplicatesOf({ before, after = [] }: WorkloadObjects, unowned: ReadonlyMap<string, string>): Problem[] {
  return after.flatMap((id) => {
    const file = unowned.get(id);
    if (!file || before.includes(id)) return [];
    return problem(`${id} is already in this file, which no Topology owns; remove it here or from the blueprint`, {
      file,
    });
  });
}
