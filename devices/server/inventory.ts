import { statSync } from "node:fs";
import { declaredRemote, localRemote, type RemoteFor } from "../../engine/load/branches.ts";
import { loadFleet, scan } from "../../engine/load/files.ts";
import { fault } from "../../support/problem.ts";
import type { Cluster } from "../../topology/schema/resources.ts";

export interface Inventory {
  readonly clusters: readonly Cluster[];
  readonly remoteFor: RemoteFor;
}

/** Gives the inventory if it has changed since the last call. Throws while it cannot be read whole. */
export type InventorySource = () => Promise<Inventory | undefined>;

/** The Clusters in a fleet's files. `local` is the folder of their repositories, if those are not their own. */
export function inventoryInFiles(paths: readonly string[], local: string | undefined): InventorySource {
  let lastStamp: string | undefined;
  return async () => {
    const stats = scan(paths, (path) => path).files.map((file) => ({ file, ...statSync(file) }));
    const stamp = stats.map(({ file, ino, size, mtimeMs }) => `${file} ${ino} ${size} ${mtimeMs}`).join("\n");
    if (stamp === lastStamp) return undefined;
    const isFirst = lastStamp === undefined;
    lastStamp = stamp;
    const { clusters } = loadFleet(paths);
    if (isFirst && clusters.length === 0) throw fault(`there is no Cluster in ${paths.join(", ")}; add the inventory`);
    return { clusters, remoteFor: local === undefined ? declaredRemote : localRemote(local) };
  };
}
