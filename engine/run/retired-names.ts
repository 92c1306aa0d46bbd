import { fault } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import { workloadsOf } from "../../topology/fleet/layers.ts";
import { isSameOwner, ownerOf } from "../../topology/schema/resources.ts";
import type { Scope } from "../../topology/survey/scope.ts";
import type { ClusterSurvey } from "../../topology/survey/survey.ts";

/**
 * Throws if `retire` was given a name that neither the fleet nor a repository knows. A removal that is in a log counts,
 * so running the same command twice is no error. While a repository cannot be read, the name may be in that one.
 */
export function requireKnownNames({ fleet, narrowing, clusters }: Scope, surveys: readonly ClusterSurvey[]): void {
  if (clusters.length === 0) throw fault("no Cluster of the fleet matches, so there is nothing to retire");
  if (surveys.some(({ problems, warnings }) => problems.length + warnings.length > 0)) return;
  const known = [
    ...fleet.topologies
      .flatMap(workloadsOf)
      .map(({ name, topology }) => ({ workload: name, owner: ownerOf(topology) })),
    ...surveys.flatMap(({ proposals }) => proposals.map(({ workload, topology }) => ({ workload, owner: topology }))),
    ...surveys.flatMap(({ removals }) => removals),
  ];
  const owners = new Set([...fleet.topologies.map(ownerOf), ...known.map(({ owner }) => owner)]);
  const topology = narrowing.topology?.find((name) => ![...owners].some((owner) => isSameOwner(owner, name)));
  if (topology !== undefined)
    throw fault(`neither the fleet nor its repositories have a Topology "${topology}"; ${suggest(topology, owners)}`);
  const workloads = new Set(known.map(({ workload }) => workload));
  const workload = narrowing.workload?.find((name) => !workloads.has(name));
  if (workload !== undefined)
    throw fault(
      `no Topology in the run has or has published a workload "${workload}"; ${suggest(workload, workloads)}`,
    );
}
