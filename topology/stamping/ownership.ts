import { deploymentId } from "../../functions/margo/formats.ts";
import { get, itemsOf, type Node, textAt } from "../../functions/yaml/tree.ts";
import { canonicalJson, toValue } from "../../functions/yaml/value.ts";
import { ensure, groupBy } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { DEPLOYMENT, type Output } from "./output.ts";

const NAMESPACE = "Namespace/";

/** A deployment owns its id, and counts as one object for each component, since each is an installation. */
export function deploymentObjects(workload: string, node: Node): string[] {
  const components = itemsOf(get(node, "spec", "deploymentProfile", "components"));
  return [
    `${DEPLOYMENT}/${deploymentId(node)}`,
    ...components.map((each) => `Component/${workload}/${textAt(each, "name")}`),
  ];
}

export function isDeploymentId(id: string): boolean {
  return id.startsWith(`${DEPLOYMENT}/`);
}

/** The id that a Margo component has in another workload. Other objects' ids do not depend on their workload. */
export function asComponentOf(id: string, workload: string): string {
  return id.replace(/^Component\/[^/]+\//, `Component/${workload}/`);
}

export function objectsOf({ workload, objects, deployment }: Output, borrowed: readonly string[]): string[] {
  const own = borrowed.length === 0 ? [...objects.keys()] : [...objects.keys()].filter((id) => !borrowed.includes(id));
  return deployment ? [...own, ...deploymentObjects(workload, deployment.node)] : own;
}

export function namespaceDigests({ objects }: Output, borrowed: readonly string[] = []): Record<string, string> {
  const digests: Record<string, string> = {};
  for (const [id, { node }] of objects) {
    if (id.startsWith(NAMESPACE) && !borrowed.includes(id)) digests[id] = digest(canonicalJson(toValue(node)), 16);
  }
  return digests;
}

/** The Namespaces that a workload publishes, each with the digest of its content. */
interface PublishedNamespaces {
  readonly workload: string;
  readonly namespaces?: Readonly<Record<string, string>> | undefined;
}

/**
 * Flux and Config Sync refuse a tree that holds one object twice, so an identical Namespace is published by one
 * workload and borrowed by the rest. It stays with the one that has it. `kept` are records that this run leaves alone.
 */
export function borrowings(
  outputs: readonly Output[],
  records: readonly PublishedNamespaces[] = [],
  kept: readonly PublishedNamespaces[] = [],
): ReadonlyMap<string, readonly string[]> {
  const borrowed = new Map<string, string[]>();
  if (outputs.length + kept.length < 2) return borrowed;
  const offers = [
    ...kept.map(({ workload, namespaces = {} }) => ({ workload, namespaces, isKept: true })),
    ...outputs.map((output) => ({ workload: output.workload, namespaces: namespaceDigests(output), isKept: false })),
  ].flatMap(({ namespaces, ...offer }) =>
    Object.entries(namespaces).map(([id, content]) => ({ ...offer, id, content })),
  );
  for (const [id, group] of groupBy(offers, (offer) => offer.id)) {
    const present = records.find(({ namespaces }) => namespaces?.[id])?.workload;
    const holder =
      group.find(({ workload }) => workload === present) ?? group.reduce((a, b) => (a.workload < b.workload ? a : b));
    for (const { workload, content, isKept } of group) {
      if (!isKept && workload !== holder.workload && content === holder.content)
        ensure(borrowed, workload, () => []).push(id);
    }
  }
  return borrowed;
}

/** The objects of one workload on a cluster, now and if its change is made. */
export interface WorkloadObjects {
  readonly workload: string;
  readonly topology: string;
  readonly before: readonly string[];
  /** Undefined if this run does not change it. */
  readonly after: readonly string[] | undefined;
  readonly borrowed: readonly string[];
}

export interface Ownership {
  /** Why a workload's change would break the cluster's final tree. */
  readonly clashes: ReadonlyMap<string, string>;
  /** Workloads that must change in one commit. */
  readonly bonds: ReadonlyMap<string, readonly string[]>;
  /** The workload that holds an object if all the changes are made; undefined if it leaves the cluster. */
  readonly nextHolderOf: (id: string) => string | undefined;
}

export function resolveOwnership(workloads: readonly WorkloadObjects[]): Ownership {
  const clashes = new Map<string, string>();
  const bonds = new Map<string, string[]>();
  const [holders, nextHolders] = [new Map<string, WorkloadObjects>(), new Map<string, WorkloadObjects[]>()];
  for (const own of workloads) {
    for (const id of own.before) holders.set(id, own);
    for (const id of own.after ?? own.before) ensure(nextHolders, id, () => []).push(own);
  }
  const named = ({ workload, topology }: WorkloadObjects): string =>
    `workload ${workload}${topology && ` of Topology ${topology}`}`;
  const bind = (a: WorkloadObjects, b: WorkloadObjects): void => {
    ensure(bonds, a.workload, () => []).push(b.workload);
    ensure(bonds, b.workload, () => []).push(a.workload);
  };
  for (const [id, rivals] of nextHolders) {
    const holder = holders.get(id);
    for (const own of rivals) {
      if (own === holder || !own.after) continue;
      const rival = rivals.find((each) => each !== own);
      if (rival)
        clashes.set(
          own.workload,
          `${id} is claimed by both ${[own, rival].map(named).sort().join(" and ")}; rename it in one`,
        );
      else if (holder) bind(own, holder);
    }
  }
  for (const own of workloads) {
    for (const id of own.borrowed) {
      const [holder, [nextHolder]] = [holders.get(id), nextHolders.get(id) ?? []];
      if (nextHolder && nextHolder !== holder && own.after) bind(own, nextHolder);
      if (!nextHolder && holder)
        clashes.set(holder.workload, `this would remove ${id}, which ${named(own)} needs too; publish them in one run`);
    }
  }
  return { clashes, bonds, nextHolderOf: (id) => nextHolders.get(id)?.[0]?.workload };
}
