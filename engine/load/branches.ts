import { dirname, resolve } from "node:path";
import type { Address } from "../../repositories/destinations/destination.ts";
import { type Remote, remoteOf, repositoryKey } from "../../repositories/git/remote.ts";
import { ensure } from "../../support/collections.ts";
import {
  describeLocation,
  Fault,
  fault,
  locate,
  type Problem,
  placed,
  problem,
  problemsOf,
  within,
} from "../../support/problem.ts";
import { branchNameOf, FOLDERS, prefixOf } from "../../topology/fleet/repository.ts";
import { directoryPrefix } from "../../topology/schema/common.ts";
import type { Cluster } from "../../topology/schema/resources.ts";

/** One branch of one repository, and the clusters that live on it. It gets at most one commit in a run. */
export interface Branch {
  readonly key: string;
  /** Undefined where the cluster cannot be published, for the reasons in `problems`. */
  readonly address: Address | undefined;
  readonly problems: readonly Problem[];
  readonly clusters: readonly Cluster[];
}

/** Finds a cluster's repository. Throws if it has none. */
export type RemoteFor = (cluster: Cluster) => Remote;

export function declaredRemote({ spec, origin }: Cluster): Remote {
  const { repository } = spec;
  if (!repository) throw fault("the Cluster has no spec.repository; add one, or pass --local DIR to try things out");
  return placed(within(origin, "spec", "repository", "url"), () => remoteOf(repository.url, dirname(origin.file)));
}

export function localRemote(directory: string): RemoteFor {
  return ({ name }) => ({ url: resolve(directory, `${name}.git`), host: "", credentials: {} });
}

export function branchesOf(clusters: readonly Cluster[], remoteFor: RemoteFor): Branch[] {
  const branches = new Map<string, Branch & { clusters: Cluster[] }>();
  for (const cluster of clusters) {
    try {
      const [remote, branch] = [remoteFor(cluster), branchNameOf(cluster)];
      // Clusters with different credentials must not act with each other's.
      const key = `${repositoryKey(remote)} ${branch} ${remote.credentialsName ?? ""}`;
      const address = { key, remote, branch };
      ensure(branches, key, () => ({ key, address, problems: [], clusters: [] })).clusters.push(cluster);
    } catch (error) {
      const key = cluster.name;
      branches.set(key, { key, address: undefined, problems: problemsOf(error), clusters: [cluster] });
    }
  }
  return [...branches.values()];
}

export function requireSeparateFolders(clusters: readonly Cluster[]): void {
  const overlaps = [...overlappingRepositories(clusters).values()];
  if (overlaps.length > 0) throw new Fault(overlaps);
}

/** For each cluster that would write where an earlier one does, what is wrong. */
export function overlappingRepositories(clusters: readonly Cluster[]): Map<Cluster, Problem> {
  const owners = new Map<string, Cluster>();
  const overlaps = new Map<Cluster, Problem>();
  const placeOf = (cluster: Cluster, prefix: string): string =>
    `${repositoryKey(declaredRemote(cluster))} ${branchNameOf(cluster)} ${prefix}`;
  const report = (cluster: Cluster, other: Cluster | undefined): void => {
    if (!other) return;
    const [at, otherAt] = [cluster, other].map(({ origin }) => locate(within(origin, "spec", "repository")));
    const message = `cluster ${other.name} (${describeLocation(otherAt as NonNullable<typeof at>)}) publishes to the same place; give each its own repository, branch or directory`;
    overlaps.set(cluster, problem(message, at));
  };
  const declared = clusters.filter(({ spec }) => spec.repository && !/^(?:ext|fd)::/i.test(spec.repository.url));
  for (const cluster of declared) {
    const place = placeOf(cluster, prefixOf(cluster));
    report(cluster, owners.get(place));
    ensure(owners, place, () => cluster);
  }
  for (const cluster of declared) {
    const parts = prefixOf(cluster).split("/");
    for (const [depth, part] of parts.entries()) {
      if (FOLDERS.includes(part))
        report(cluster, owners.get(placeOf(cluster, directoryPrefix(parts.slice(0, depth).join("/")))));
    }
  }
  return overlaps;
}
