import { fault, type Problem, problem, within } from "../../support/problem.ts";
import type { Workload } from "../fleet/layers.ts";
import { type Published, recordsIn, UNPUBLISHED } from "../records/published.ts";
import { type Cluster, namesOfCluster, owns } from "../schema/resources.ts";
import type { StampResult } from "../stamping/cluster.ts";
import type { Variant } from "../stamping/stamp.ts";
import { changedImmutables } from "./immutable.ts";
import { blocked, type Proposal } from "./proposal.ts";
import { type Rename, renameErrors } from "./renames.ts";
import type { Scope } from "./scope.ts";

/** A URL that is copied from another Cluster must not put one site's configuration on another. */
export function requireOwnFolder(
  cluster: Cluster,
  recordedNames: readonly string[],
  scope: Pick<Scope, "clusterNamed">,
): void {
  // A former name that another Cluster has taken is that Cluster's.
  const names = namesOfCluster(cluster).filter((name) => name === cluster.name || !scope.clusterNamed(name));
  const other = recordedNames.find((name) => !names.includes(name));
  if (other === undefined) return;
  throw fault(
    `this repository folder holds the output of cluster ${other}; give each cluster its own, or if this is its new name, list "${other}" in spec.formerNames`,
    within(cluster.origin, "spec", "repository"),
  );
}

/** Why this workload may not write where it would. */
export function ownershipErrors(
  workload: Workload,
  renames: readonly Rename[],
  published: Published,
  scope: Scope,
): readonly Problem[] {
  const rename = renames.find(({ to }) => to === workload.name);
  const { record, problems } = published.workloads.get(rename?.from ?? workload.name) ?? UNPUBLISHED;
  if (!record) return problems;
  if (scope.topologies.some((topology) => owns(topology, record.owner)))
    return rename ? renameErrors(rename, published) : [];
  const isSuspended = scope.suspended.some((topology) => owns(topology, record.owner));
  const ways = isSuspended
    ? "unset its spec.suspend"
    : "include that Topology in the run, list it in spec.formerNames, or rename the workload";
  return [
    problem(
      `the published workload "${record.workload}" belongs to Topology ${record.owner}; ${ways}`,
      workload.origin,
    ),
  ];
}

/** Objects that a new workload takes over from one that goes are the same objects, so its immutable inputs still bind. */
export function checkInherited(
  proposal: Proposal,
  all: readonly Proposal[],
  stamped: readonly StampResult[],
  published: Published,
): Proposal {
  if (proposal.kind !== "write" || proposal.action !== "add") return proposal;
  const variant = stamped.find((each) => each.variant?.workload === proposal.workload)?.variant as Variant;
  const predecessors = all.filter((each) => each.kind === "remove" && proposal.boundTo.includes(each.workload));
  const records = predecessors.flatMap(({ workload }) => published.workloads.get(workload)?.record ?? []);
  return blocked(
    proposal,
    "failed",
    records.flatMap((record) => changedImmutables(variant, record)),
  );
}

/** Whoever retires a cluster expects it to be empty afterwards, but output goes only on behalf of a Topology. */
export function leftByRetirement(published: Published, { purpose, narrowing, fleet, hasWorkload }: Scope): Problem[] {
  if (purpose !== "retire" || narrowing.topology) return [];
  return recordsIn(published)
    .filter(({ workload, owner }) => hasWorkload(workload) && !fleet.topologies.some((each) => owns(each, owner)))
    .map(({ workload, owner }) =>
      problem(`workload ${workload} stays, since its Topology is not in the fleet; retire it with --topology ${owner}`),
    );
}
