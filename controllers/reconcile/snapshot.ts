import { type Branch, branchesOf, overlappingRepositories } from "../../engine/load/branches.ts";
import { sortKeys, toNode } from "../../functions/yaml/value.ts";
import { Fault, type Problem, problem } from "../../support/problem.ts";
import type { Approvals } from "../../topology/decide/decide.ts";
import { fleetOf } from "../../topology/fleet/fleet.ts";
import type { Cluster, FleetResource } from "../../topology/schema/resources.ts";
import { resolveScope, type Scope, type ScopeRequest } from "../../topology/survey/scope.ts";
import type { ApiCache, ApiResource } from "../api/api-cache.ts";
import { APPROVE_REMOVALS, APPROVE_WAVE, FINALIZER, RESUME } from "../api/kinds.ts";
import type { Access } from "./access.ts";

/** One namespace's fleet at one moment, with its workloads assigned. */
export interface NamespaceSnapshot {
  readonly scope: Scope;
  readonly branches: readonly Branch[];
  /** Each with the problems that keep it out of the run, if any do. */
  readonly topologies: readonly ApiResource[];
  /** The names of the Clusters that have a mistake, and so are not in the fleet. */
  readonly invalidClusters: readonly string[];
  /** Classes and types that cannot be read. */
  readonly unreadable: readonly Problem[];
}

export function isRemovingOutput({ stored: { metadata, spec } }: ApiResource): boolean {
  return (
    !!metadata.deletionTimestamp && spec?.deletionPolicy === "Delete" && !!metadata.finalizers?.includes(FINALIZER)
  );
}

/** The namespace's own objects, and those of the inventory whose names it does not use itself. */
export async function snapshotOf(
  namespace: string,
  inventory: string | undefined,
  cache: ApiCache,
  access: Access,
): Promise<NamespaceSnapshot> {
  const shared = cache
    .in(inventory)
    .filter(({ kind, stored }) => kind !== "Topology" && !cache.find(kind, namespace, stored.metadata.name));
  const all = [...cache.in(namespace), ...shared];
  const invalidClusters = all.filter(({ kind, resource }) => kind === "Cluster" && !resource);
  const topologies = all
    .filter(({ kind }) => kind === "Topology")
    .map((each) => unlessInventoryIsWhole(each, invalidClusters[0]));
  const resources = [
    ...all.filter(({ kind }) => kind !== "Topology").flatMap(({ resource }) => resource ?? []),
    ...topologies.flatMap(asWanted),
  ];
  const fleet = fleetOf(resources, async (apiVersion, kind, name) => {
    const found = await cache.object(namespace, apiVersion, kind, name);
    return found && toNode(sortKeys(found));
  });

  access.markBlueprintsUnused();
  const request: ScopeRequest = {
    purpose: "publish",
    narrowing: {},
    invalidClusters: invalidClusters.length,
    invalidTopologies: topologies.filter(({ resource }) => !resource).length,
  };
  const scope = await resolveScope(fleet, request, access);
  const overlaps = overlappingRepositories(fleet.clusters);
  const remoteFor = await access.remotesFor(fleet.clusters);
  const branches = branchesOf(scope.topologies.length > 0 ? fleet.clusters : [], (cluster) => {
    const overlap = overlaps.get(cluster);
    if (overlap) throw new Fault([overlap]);
    return remoteFor(cluster);
  });
  const unreadable = all.flatMap(({ kind, problems }) =>
    kind === "WorkloadClass" || kind === "WorkloadType" ? problems : [],
  );
  return {
    scope,
    branches,
    topologies,
    invalidClusters: invalidClusters.map(({ stored }) => stored.metadata.name),
    unreadable,
  };
}

/** Shares and waves depend on every cluster, so they wait while one cannot be read. */
function unlessInventoryIsWhole(object: ApiResource, badCluster: ApiResource | undefined): ApiResource {
  const { resource } = object;
  const needsAll =
    resource?.kind === "Topology" && (resource.spec.rollout || resource.spec.workloads.some(({ split }) => split));
  if (!needsAll || !badCluster) return object;
  return {
    ...object,
    resource: undefined,
    problems: [problem("splits and waves wait until every Cluster is valid"), ...badCluster.problems],
  };
}

/** A Topology that is being deleted with its output wants nothing; one that leaves its output is already gone. */
function asWanted(object: ApiResource): FleetResource[] {
  const { resource, stored } = object;
  if (resource?.kind !== "Topology") return [];
  if (!stored.metadata.deletionTimestamp) return [resource];
  return isRemovingOutput(object) ? [{ ...resource, spec: { ...resource.spec, workloads: [] } }] : [];
}

/** Changes when a cluster's variants may, for a reason that lies with other clusters. */
export function dependenceOf({ scope }: NamespaceSnapshot, cluster: Cluster): string {
  return scope
    .assignedTo(cluster)
    .map(({ workload, problems }) => {
      const shares = Array.from(scope.assignments.shares.get(workload)?.values() ?? [], (each) =>
        each.get(cluster.name),
      );
      return `${workload.name}${shares}${problems[0]?.message ?? ""}`;
    })
    .join();
}

/** What people have allowed through the Topologies' annotations. */
export function approvalsOf({ topologies }: NamespaceSnapshot): Approvals {
  const annotated = (key: string): string[] =>
    topologies.flatMap(({ stored }) => stored.metadata.annotations?.[key]?.split(/[\s,]+/) ?? []);
  return { removals: annotated(APPROVE_REMOVALS), waves: annotated(APPROVE_WAVE), resumes: annotated(RESUME) };
}
