import { compareText } from "../../support/collections.ts";
import { Fault, fault } from "../../support/problem.ts";
import { clientIdOf } from "../../topology/fleet/devices.ts";
import { margoFile } from "../../topology/fleet/repository.ts";
import type { RecordedManifest } from "../../topology/records/devices.ts";
import { type Cluster, namesOfCluster } from "../../topology/schema/resources.ts";
import { requireOwnFolder } from "../../topology/survey/owners.ts";
import { isBlank, type Reading } from "./branch-reader.ts";
import type { Client } from "./client.ts";
import { buildManifest, listDigest, type Manifest } from "./manifest.ts";

/** The whole inventory. */
export interface ClusterIndex {
  readonly clusterNamed: (name: string) => Cluster | undefined;
}

/**
 * The manifest that the readings of a client's clusters call for. A device removes what its manifest lacks, so this
 * throws wherever it cannot be sure that the list is whole.
 */
export function nextManifest(client: Client, readings: readonly Reading[], index: ClusterIndex): Manifest {
  for (const reading of readings) requireServable(reading, index);
  const published = readings.filter((each) => !isBlank(each));
  if (published.length === 0) throw fault("nothing is published for it");
  const documents = published.flatMap(({ folder }) => folder.deployments).sort((a, b) => compareText(a.id, b.id));
  const twin = documents.find(({ id }, at) => documents[at + 1]?.id === id);
  if (twin) throw fault(`two of its clusters have a deployment with the id ${twin.id}; give each its own margo.id`);

  const known = [client.manifest, ...readings.map(({ device }) => device?.manifest)].filter(
    (each) => each !== undefined,
  );
  const highest = Math.max(0, ...known.map(({ version }) => version));
  const floor = Math.max(...readings.map(({ cluster }) => cluster.spec.margo?.minManifestVersion ?? 1));
  // Raising the floor is how a person says that what went before no longer counts.
  const latest = highest >= floor ? known.filter(({ version }) => version === highest) : [];
  requireSameClusters(latest, published, client, index);

  const digest = listDigest(documents);
  // Where the record of a version is lost, the reports are too. A new version makes the device send them again.
  const isRecorded = readings.some(({ device }) => device?.manifest?.version === highest);
  const isUnchanged = isRecorded && latest.length > 0 && latest.every((each) => each.digest === digest);
  const version = isUnchanged ? highest : Math.max(highest + 1, floor);
  const clusters = published.flatMap(({ cluster, folder }) => (folder.deployments.length > 0 ? cluster.name : []));
  return client.manifest?.version === version
    ? { ...client.manifest, clusters }
    : buildManifest({ version, digest, clusters }, documents);
}

/** What a Cluster in another format must be told; undefined for one that fits Margo's API. */
export function formatAdvice({ name, spec }: Cluster): string | undefined {
  if (spec.margo?.format === "v1-rc3") return undefined;
  return `only the format v1-rc3 can be served; set spec.margo.format: v1-rc3 on the Cluster ${name}, and publish`;
}

function requireServable({ cluster, folder, problems }: Reading, index: ClusterIndex): void {
  const advice = formatAdvice(cluster);
  if (advice) throw fault(advice, cluster.origin);
  if (problems.length + folder.problems.length > 0) throw new Fault([...problems, ...folder.problems]);
  requireOwnFolder(cluster, folder.recordedClusters, index);
  const older = folder.deployments.find(({ isCurrent }) => !isCurrent);
  if (older)
    throw fault(`this is not in the format v1-rc3; publish to ${cluster.name} again`, {
      file: margoFile(older.workload),
    });
}

/** A gateway's child must not lose its deployments because its Cluster or its repository has dropped out of sight. */
function requireSameClusters(
  latest: readonly RecordedManifest[],
  published: readonly Reading[],
  client: Client,
  { clusterNamed }: ClusterIndex,
): void {
  const present = new Set(published.flatMap(({ cluster }) => namesOfCluster(cluster)));
  for (const { clusters, version } of latest) {
    for (const name of clusters.filter((each) => !present.has(each))) {
      const cluster = clusterNamed(name);
      if (cluster && clientIdOf(cluster) !== client.id) continue;
      const cause = cluster
        ? "nothing is published for it now; publish"
        : "it is no Cluster now; put it back and retire it";
      throw fault(
        `${name} has deployments on this gateway, but ${cause}, or to let them go, set margo.minManifestVersion: ${version + 1} on one of the gateway's Clusters`,
      );
    }
  }
}
