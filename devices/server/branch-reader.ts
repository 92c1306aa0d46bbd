import pLimit from "p-limit";
import type { Address, Destination } from "../../repositories/destinations/destination.ts";
import { type Problem, problemsOf } from "../../support/problem.ts";
import { branchNameOf, prefixOf } from "../../topology/fleet/repository.ts";
import { type DeviceState, NEW_DEVICE, readDevice } from "../../topology/records/devices.ts";
import { type Commit, type History, type Tree, treeAt } from "../../topology/records/history.ts";
import { stateBlobs } from "../../topology/records/state.ts";
import { type Cluster, namesOfCluster } from "../../topology/schema/resources.ts";
import { deploymentsIn, type PublishedDeployment, recordedClusters, wasEmptied } from "../margo/folder.ts";

const FOLDERS_AT_ONCE = 32;

/** What a cluster's folder holds at one commit. */
interface Folder {
  readonly commit: string | undefined;
  /** It has none of the folders that Topovar writes in. */
  readonly isEmpty: boolean;
  /** It was served before, and a commit has emptied it since, so its device is to run nothing. */
  readonly wasEmptied?: boolean;
  readonly deployments: readonly PublishedDeployment[];
  readonly recordedClusters: readonly string[];
  /** Why its deployments cannot be read. */
  readonly problems: readonly Problem[];
}

/** What its repository says of one cluster. It stays the same object for as long as that is the same. */
export interface Reading {
  readonly cluster: Cluster;
  readonly folder: Folder;
  /** Undefined if it cannot be read. */
  readonly device: DeviceState | undefined;
  readonly deviceBlobs: string;
  /** Why the device's state, or the repository itself, cannot be read. */
  readonly problems: readonly Problem[];
}

const UNREAD: Folder = { commit: undefined, isEmpty: true, deployments: [], recordedClusters: [], problems: [] };

export function unreadable(cluster: Cluster, problems: readonly Problem[]): Reading {
  return { cluster, folder: UNREAD, device: undefined, deviceBlobs: "unread", problems };
}

/** How a device's state names the place that its manifests come from. */
export function folderName(cluster: Cluster): string {
  return `${branchNameOf(cluster)}:${prefixOf(cluster)}`;
}

/** Nothing is published for it, which is no evidence that the device should run nothing. */
export function isBlank({ folder }: Reading): boolean {
  return folder.isEmpty && !folder.wasEmptied;
}

/** Reads the clusters of one branch. Only what has changed since the last time is parsed. */
export class BranchReader {
  readonly address: Address;
  readonly #last = new Map<string, Reading>();

  constructor(address: Address) {
    this.address = address;
  }

  /** `state` is the tip of the state branch that the readings are of. */
  read(
    destination: Destination,
    clusters: readonly Cluster[],
  ): Promise<{ state?: string | undefined; readings: Reading[] }> {
    return destination
      .read(this.address, async (history) => {
        const { tip, state } = history;
        const [tree, limit] = [await treeAt(state, ""), pLimit(FOLDERS_AT_ONCE)];
        const readings = await Promise.all(
          clusters.map(
            (each) => this.#unchanged(each, tip, tree) ?? limit(() => this.#readCluster(each, history, tree)),
          ),
        );
        return { state: state?.id, readings };
      })
      .catch((error) => ({ readings: clusters.map((each) => unreadable(each, problemsOf(error))) }));
  }

  #unchanged(cluster: Cluster, tip: Commit | undefined, state: Tree): Reading | undefined {
    const last = this.#last.get(cluster.name);
    return last?.folder.commit === tip?.id && last?.deviceBlobs === deviceBlobsIn(state, cluster) ? last : undefined;
  }

  async #readCluster(cluster: Cluster, history: History, state: Tree): Promise<Reading> {
    const { device, problems } = await readDevice(state, namesOfCluster(cluster)).then(
      (found) => ({ device: found ?? NEW_DEVICE, problems: [] }),
      (error) => ({ device: undefined, problems: problemsOf(error) }),
    );
    const last = this.#last.get(cluster.name)?.folder;
    let folder = last && last.commit === history.tip?.id ? last : await readFolder(history.tip, cluster, last);
    if (folder.isEmpty && folder.wasEmptied === undefined && device?.folder === folderName(cluster))
      folder = { ...folder, wasEmptied: last?.wasEmptied || (await wasEmptied(history, prefixOf(cluster))) };
    const reading = { cluster, folder, device, deviceBlobs: deviceBlobsIn(state, cluster), problems };
    this.#last.set(cluster.name, reading);
    return reading;
  }
}

function deviceBlobsIn(state: Tree, cluster: Cluster): string {
  return stateBlobs(state, "devices", namesOfCluster(cluster)).join();
}

async function readFolder(tip: Commit | undefined, cluster: Cluster, last: Folder | undefined): Promise<Folder> {
  const commit = tip?.id;
  try {
    const tree = await treeAt(tip, prefixOf(cluster));
    const [deployments, clusters] = await Promise.all([deploymentsIn(tree, last?.deployments), recordedClusters(tree)]);
    return { commit, isEmpty: tree.files.size === 0, deployments, recordedClusters: clusters, problems: [] };
  } catch (error) {
    return { ...UNREAD, commit, isEmpty: false, problems: problemsOf(error) };
  }
}
