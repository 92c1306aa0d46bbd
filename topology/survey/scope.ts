import type { TakeTurn } from "../../support/timing.ts";
import type { Fleet } from "../fleet/fleet.ts";
import { type Workload, workloadsOf } from "../fleet/layers.ts";
import { type NarrowingOptions, narrow } from "../fleet/narrowing.ts";
import type { Publication } from "../records/record.ts";
import { type Cluster, isSameOwner, ownerOf, owns, type Topology } from "../schema/resources.ts";
import { type Assignment, type Assignments, assign, assignmentOf, type Finding } from "../stamping/assign.ts";
import type { Sources } from "../stamping/compiled-workload.ts";

/**
 * `render` has no repository to leave alone, so it takes suspended Topologies too. `compare` is for a plan against an
 * earlier fleet. It and `retire` may be narrowed to names that the fleet no longer has.
 */
export type Purpose = "render" | "publish" | "compare" | "retire";

export interface ScopeRequest {
  readonly purpose: Purpose;
  readonly narrowing: NarrowingOptions;
  /** How many Clusters are left out of the fleet because they have a mistake. The CLI stops at one; the controller goes on. */
  readonly invalidClusters: number;
  /** The same for Topologies. */
  readonly invalidTopologies: number;
}

/** What a run covers, and what it cannot see. Every rule that must be careful about the rest of the fleet asks here. */
export interface Scope {
  readonly purpose: Purpose;
  readonly narrowing: NarrowingOptions;
  readonly fleet: Fleet;
  /** For the whole fleet, whatever the run covers. */
  readonly assignments: Assignments;
  /** About the workloads in the run. */
  readonly findings: readonly Finding[];
  /** The Topologies whose output may change. */
  readonly topologies: readonly Topology[];
  /** The Topologies that would be in the run if they were not suspended. */
  readonly suspended: readonly Topology[];
  /** The clusters whose output may change. */
  readonly clusters: readonly Cluster[];
  /** How many clusters may hold the Topologies' output where the run cannot count it. Narrowing makes it infinite. */
  readonly unseenClusters: number;
  /** How many runs share the fleet between them, this one included. */
  readonly shards: number;
  /** The run retires chosen clusters, so none of them need be in the first wave. */
  readonly isRetiringClusters: boolean;
  readonly takeTurn: TakeTurn | undefined;
  readonly hasCluster: (name: string) => boolean;
  readonly hasWorkload: (name: string) => boolean;
  /** Any Cluster of the fleet. */
  readonly clusterNamed: (name: string) => Cluster | undefined;
  /** A Topology of the run, by the name that `ownerOf` gives it. */
  readonly topologyNamed: (owner: string) => Topology | undefined;
  /** What the run wants on a cluster. */
  readonly assignedTo: (cluster: Cluster) => readonly Assignment[];
  /** Whether the fleet may give a cluster workloads that the run leaves out. */
  readonly hasUnseenWorkloads: (cluster: string) => boolean;
  /** The Topology on whose behalf the run removes a published workload; undefined if it stays. */
  readonly removerOf: (cluster: string, published: Publication) => string | undefined;
}

/** Assigns workloads over the whole fleet, and works out which part of that the run covers. */
export async function resolveScope(fleet: Fleet, request: ScopeRequest, sources: Sources): Promise<Scope> {
  const { purpose, narrowing, invalidClusters, invalidTopologies } = request;
  const isRetiring = purpose === "retire";
  const narrowed = narrow(fleet, narrowing, isRetiring || purpose === "compare" ? ["topology", "workload"] : []);
  const { clusters } = narrowed;
  // A workload whose rename has not been published yet is retired under the name that it still has.
  const formerNames = narrowed.topologies
    .flatMap(workloadsOf)
    .flatMap(({ name, spec }) => (isRetiring && narrowed.hasWorkload(name) && spec.formerNames) || []);
  const hasWorkload = (name: string): boolean => narrowed.hasWorkload(name) || formerNames.includes(name);
  const suspended = narrowed.topologies.filter(({ spec }) => spec.suspend && purpose !== "render");
  const topologies = narrowed.topologies.filter((each) => !suspended.includes(each));

  const owners = new Map(topologies.map((each) => [ownerOf(each), each]));
  const isCovered = ({ topology, name }: Workload): boolean => owners.has(ownerOf(topology)) && hasWorkload(name);
  // Retiring wants nothing and loads no blueprint, so it works even where one is broken or gone.
  const isWanted = (workload: Workload): boolean => !isRetiring && isCovered(workload);
  const assignments = await assign(fleet, sources, isWanted);
  const workloadsOn = (cluster: string): readonly Assignment[] => assignments.byCluster.get(cluster) ?? [];

  // What failed to render is still assigned, and so is never taken for unwanted.
  const removerOfUnwanted: Scope["removerOf"] = (cluster, { workload, owner }) => {
    const topology = topologies.find((each) => owns(each, owner));
    return topology && !assignmentOf(assignments, cluster, workload) ? ownerOf(topology) : undefined;
  };
  const removerOfRetired: Scope["removerOf"] = (_, { owner }) => {
    const topology = fleet.topologies.find((each) => owns(each, owner));
    if (topology) return narrowed.topologies.includes(topology) ? ownerOf(topology) : undefined;
    return narrowing.topology?.some((name) => isSameOwner(name, owner)) ? owner : undefined;
  };
  const removerOf = isRetiring ? removerOfRetired : removerOfUnwanted;

  const covered = new Set(clusters.map(({ name }) => name));
  const byName = new Map(fleet.clusters.map((each) => [each.name, each]));
  return {
    purpose,
    narrowing,
    fleet,
    assignments,
    findings: assignments.findings.filter(({ workload }) => isWanted(workload)),
    topologies,
    suspended,
    clusters,
    unseenClusters: narrowed.isPartial ? Infinity : invalidClusters,
    shards: narrowed.shards,
    isRetiringClusters: isRetiring && (narrowing.cluster !== undefined || narrowing.selector !== undefined),
    takeTurn: sources.takeTurn,
    hasCluster: (name) => covered.has(name),
    hasWorkload,
    clusterNamed: (name) => byName.get(name),
    topologyNamed: (owner) => owners.get(owner),
    assignedTo: ({ name }) => workloadsOn(name).filter(({ workload }) => isWanted(workload)),
    hasUnseenWorkloads: (name) =>
      !isRetiring && (invalidTopologies > 0 || workloadsOn(name).some(({ workload }) => !isCovered(workload))),
    removerOf: (cluster, published) => (hasWorkload(published.workload) ? removerOf(cluster, published) : undefined),
  };
}
