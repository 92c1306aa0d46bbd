import { meets, parseRequirements } from "../../functions/krm/label-selector.ts";
import { own } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import { type Cluster, isSameOwner, ownerOf, type Topology } from "../schema/resources.ts";
import type { Fleet } from "./fleet.ts";
import { branchNameOf } from "./repository.ts";

/** Limits a run to part of the fleet. Whatever is given must hold. */
export interface NarrowingOptions {
  readonly topology?: readonly string[] | undefined;
  readonly workload?: readonly string[] | undefined;
  readonly cluster?: readonly string[] | undefined;
  /** A label selector for clusters, as kubectl takes it. */
  readonly selector?: string | undefined;
  /** `I/N`: the I-th of N parts of the fleet, from 1. Clusters that share a repository stay together. */
  readonly shard?: string | undefined;
}

export interface Narrowed {
  readonly topologies: readonly Topology[];
  readonly clusters: readonly Cluster[];
  readonly hasWorkload: (name: string) => boolean;
  /** Some of the chosen Topologies' output is out of sight. */
  readonly isPartial: boolean;
  /** The N of `--shard I/N`, or 1. */
  readonly shards: number;
}

/** A name that the fleet lacks is an error, except for what may since have been deleted. */
export function narrow(
  fleet: Fleet,
  options: NarrowingOptions,
  mayBeGone: readonly ("topology" | "workload")[] = [],
): Narrowed {
  const { topology, workload, cluster, selector, shard } = options;
  const isNamed = (each: Topology, name: string): boolean => isSameOwner(ownerOf(each), name);
  const topologies = fleet.topologies.filter((each) => !topology || topology.some((name) => isNamed(each, name)));
  if (!mayBeGone.includes("topology"))
    requireAll(
      "Topology",
      topology,
      fleet.topologies.flatMap((each) => [each.name, ownerOf(each)]),
    );
  if (!mayBeGone.includes("workload"))
    requireAll(
      "workload",
      workload,
      topologies.flatMap(({ spec }) => spec.workloads.map(({ name }) => name)),
    );
  requireAll(
    "Cluster",
    cluster,
    fleet.clusters.map(({ name }) => name),
  );

  const requirements = selector === undefined ? [] : parseRequirements(selector);
  const names = cluster && new Set(cluster);
  const clusters = (shard === undefined ? fleet.clusters : shardOf(fleet.clusters, shard)).filter(
    ({ name, labels }) =>
      (!names || names.has(name)) && requirements.every((each) => meets(own(labels, each.key), each)),
  );
  return {
    topologies,
    clusters,
    hasWorkload: (name) => !workload || workload.includes(name),
    shards: Number(shard?.split("/")[1] ?? 1),
    isPartial: workload !== undefined || clusters.length < fleet.clusters.length,
  };
}

export function requireAll(kind: string, names: readonly string[] | undefined, known: readonly string[]): void {
  const all = new Set(names && known);
  const unknown = names?.find((name) => !all.has(name));
  if (unknown !== undefined) throw fault(`the fleet has no ${kind} "${unknown}"; ${suggest(unknown, all)}`);
}

function shardOf(clusters: readonly Cluster[], shard: string): readonly Cluster[] {
  const [part = 0, parts = 0] = /^(\d+)\/(\d+)$/.exec(shard)?.slice(1).map(Number) ?? [];
  if (part < 1 || part > parts) throw fault(`--shard takes I/N with I from 1 to N, such as 2/4, but is "${shard}"`);
  const places = new Map<string, number>();
  return clusters.filter((cluster) => {
    const { repository } = cluster.spec;
    const key = repository ? `${repository.url} ${branchNameOf(cluster)}` : cluster.name;
    if (!places.has(key)) places.set(key, places.size);
    return (places.get(key) as number) % parts === part - 1;
  });
}
