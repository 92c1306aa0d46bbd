import { narrow } from "../engine/narrowing.ts";
import { type Selected, select } from "../engine/session.ts";
import { overlappingRepositories, type Unit, unitsOf } from "../engine/units.ts";
import { Fault, type Problem, problem } from "../functions/problem.ts";
import { sortKeys, toNode } from "../functions/yaml/value.ts";
import { type Cluster, type FleetResource, fleetOf } from "../topology/fleet.ts";
import type { Access } from "./access.ts";
import { FINALIZER } from "./kinds.ts";
import type { Known, World } from "./world.ts";

/** One namespace's fleet at one moment, with its workloads assigned. */
export interface View {
  readonly selected: Selected;
  readonly units: readonly Unit[];
  readonly clusters: ReadonlyMap<string, Cluster>;
  /** Each with the problems that keep it out of the run, if any do. */
  readonly topologies: readonly Known[];
  /** Classes and types that cannot be read. */
  readonly unreadable: readonly Problem[];
}

export function isRemovingOutput({ stored: { metadata, spec } }: Known): boolean {
  return (
    !!metadata.deletionTimestamp && spec?.deletionPolicy === "Delete" && !!metadata.finalizers?.includes(FINALIZER)
  );
}

/** The namespace's own objects, and those of the inventory whose names it does not use itself. */
export async function viewOf(
  namespace: string,
  inventory: string | undefined,
  world: World,
  access: Access,
): Promise<View> {
  const shared = world
    .in(inventory)
    .filter(({ kind, stored }) => kind !== "Topology" && !world.find(kind, namespace, stored.metadata.name));
  const all = [...world.in(namespace), ...shared];
  const badCluster = all.find(({ kind, resource }) => kind === "Cluster" && !resource);
  const topologies = all
    .filter(({ kind }) => kind === "Topology")
    .map((each) => unlessInventoryIsWhole(each, badCluster));
  const resources = [
    ...all.filter(({ kind }) => kind !== "Topology").flatMap(({ resource }) => resource ?? []),
    ...topologies.flatMap(asWanted),
  ];
  const fleet = fleetOf(resources, async (apiVersion, kind, name) => {
    const found = await world.object(namespace, apiVersion, kind, name);
    return found && toNode(sortKeys(found));
  });

  access.markBlueprintsUnused();
  const selected = await select(
    fleet,
    { ...narrow(fleet, {}), topologies: fleet.topologies.filter(({ spec }) => !spec.suspend) },
    access,
  );
  const overlaps = overlappingRepositories(fleet.clusters);
  const remoteFor = await access.remotesFor(fleet.clusters);
  const units = unitsOf(selected.topologies.length > 0 ? fleet.clusters : [], (cluster) => {
    const overlap = overlaps.get(cluster);
    if (overlap) throw new Fault([overlap]);
    return remoteFor(cluster);
  });
  const unreadable = all.flatMap(({ kind, problems }) =>
    kind === "WorkloadClass" || kind === "WorkloadType" ? problems : [],
  );
  return {
    selected,
    units,
    clusters: new Map(fleet.clusters.map((each) => [each.name, each])),
    topologies,
    unreadable,
  };
}

/** Shares and waves depend on every cluster, so they wait while one cannot be read. */
function unlessInventoryIsWhole(known: Known, badCluster: Known | undefined): Known {
  const { resource } = known;
  const needsAll =
    resource?.kind === "Topology" && (resource.spec.rollout || resource.spec.workloads.some(({ split }) => split));
  if (!needsAll || !badCluster) return known;
  return {
    ...known,
    resource: undefined,
    problems: [problem("splits and waves wait until every Cluster is valid"), ...badCluster.problems],
  };
}

/** A Topology that is being deleted with its output wants nothing; one that leaves its output is already gone. */
function asWanted(known: Known): FleetResource[] {
  const { resource, stored } = known;
  if (resource?.kind !== "Topology") return [];
  if (!stored.metadata.deletionTimestamp) return [resource];
  return isRemovingOutput(known) ? [{ ...resource, spec: { ...resource.spec, workloads: [] } }] : [];
}

/** Changes when a cluster's variants may, for a reason that lies with other clusters. */
export function dependenceOf({ selected }: View, cluster: Cluster): string {
  return selected
    .assignedTo(cluster)
    .map(({ workload, problems }) => {
      const shares = Array.from(selected.assignments.shares.get(workload)?.values() ?? [], (each) =>
        each.get(cluster.name),
      );
      return `${workload.name}${shares}${problems[0]?.message ?? ""}`;
    })
    .join();
}
