import type { Report } from "../../engine/report/report.ts";
import { compareText, distinctSorted, partition } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { listSome } from "../../support/wording.ts";
import { branchNameOf } from "../../topology/fleet/repository.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { namesOfCluster, ownerOf } from "../../topology/schema/resources.ts";
import type { ApiResource } from "../api/api-cache.ts";
import { keyOf } from "../api/kinds.ts";
import type { NamespaceSnapshot } from "../reconcile/snapshot.ts";
import type { NamespaceResult } from "../reconcile/steps.ts";
import type { Summary } from "./status.ts";

// With deletionPolicy: Delete, a Topology's finalizer stays until its output is known to be gone. A Cluster that has been
// deleted can no longer say where that output is, and nor can one that has been pointed at another repository. So the
// Topology's status keeps each place that may have some: a cluster's name, and a digest of its URL and branch.

/** The clusters that may hold the Topology's output. One leaves the list only when its repository is seen to hold none. */
export function outputClustersOf(
  object: ApiResource,
  earlier: readonly string[],
  { scope }: NamespaceSnapshot,
  report: Report | undefined,
): string[] | undefined {
  const { spec, metadata } = object.stored;
  if (spec?.deletionPolicy !== "Delete") return undefined;
  const owner = keyOf(metadata);
  const withRepository = scope.fleet.clusters.filter((each) => each.spec.repository);
  const holding = new Set(report?.variants.flatMap(({ cluster, topology }) => (topology === owner ? cluster : [])));
  const failing = new Set(
    report?.problems.flatMap(({ severity, topology, clusters }) => (severity === "error" && !topology ? clusters : [])),
  );
  const isUnread = (name: string): boolean => failing.has(name) || !report || !scope.topologyNamed(owner);

  const names = new Set(earlier);
  for (const cluster of withRepository) {
    const ownNames = namesOfCluster(cluster)
      .filter((name) => name === cluster.name || !scope.clusterNamed(name))
      .map((name) => placeOf(cluster, name));
    const wasListed = ownNames.some((name) => names.has(name));
    for (const name of ownNames) names.delete(name);
    const isAssigned = scope.assignedTo(cluster).some(({ workload }) => ownerOf(workload.topology) === owner);
    if (isAssigned || holding.has(cluster.name) || (wasListed && isUnread(cluster.name)))
      names.add(placeOf(cluster, cluster.name));
  }
  return [...names].sort(compareText);
}

function placeOf(cluster: Cluster, name: string): string {
  const url = cluster.spec.repository?.url.replace(/\/\/[^/]*@/, "//").replace(/(?:\.git)?\/*$/, "");
  return `${name}@${digest(`${url} ${branchNameOf(cluster)}`, 6)}`;
}

/** What keeps a Topology from going, once the controller has removed all that it can. */
export function deletionObstacle(
  { stored }: ApiResource,
  outputClusters: readonly string[],
  { snapshot: { invalidClusters, scope }, report }: NamespaceResult,
): Summary | undefined {
  const blocked = (cause: string): Summary => ({
    phase: "stalled",
    reason: "DeletionBlocked",
    message: `${cause}, or set spec.deletionPolicy to Orphan to leave what is there.`,
  });
  const frozen = report.variants.flatMap(({ topology, cluster, state }) =>
    topology === keyOf(stored.metadata) && state === "frozen" ? cluster : [],
  );
  if (frozen.length > 0)
    return blocked(`Output remains on ${listSome(frozen, 3)}, whose Cluster is frozen. Lift the freeze`);
  if (invalidClusters.length > 0)
    return blocked(`Output may remain on ${listSome(invalidClusters, 3)}, whose Cluster is invalid. Mend the Cluster`);
  const [moved, gone] = partition(
    distinctSorted(outputClusters.map((each) => each.replace(/@.*/, ""))),
    (name) => scope.clusterNamed(name)?.spec.repository !== undefined,
  );
  if (gone.length > 0)
    return blocked(
      `Output may remain on ${listSome(gone, 3)}, whose Cluster is gone or names no repository. Apply the Cluster again`,
    );
  if (moved.length > 0)
    return blocked(
      `Output may remain in the repository or branch that ${listSome(moved, 3)} had before. Point the Cluster there again`,
    );
  return undefined;
}
