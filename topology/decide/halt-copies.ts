import { type HaltUpdate, haltId } from "../records/halts.ts";
import type { Rollout } from "./rollout.ts";

/**
 * What each cluster's copy of the halts lacks. The first wave keeps them, since no run opens a later wave without
 * reading its repositories, and so do the clusters that stand in for it. If the change failed on all of those, they may
 * all leave the fleet, so one other cluster keeps a copy too.
 */
export function haltUpdates(rollout: Rollout, { put, drop }: HaltUpdate): [cluster: string, update: HaltUpdate][] {
  const { surveys, waves, waveOf, memberNamed, workload } = rollout;
  if (put.length + drop.length === 0) return [];
  const failed = new Set(put.map(({ cluster }) => cluster));
  const isFirst = (cluster: string): boolean =>
    waveOf(cluster) === waves[0] || memberNamed(cluster)?.published?.isStandIn === true;
  const canKeep = (cluster: string): boolean =>
    !failed.has(cluster) && surveys.get(cluster)?.lastWrittenAt !== undefined;
  const spare = [...surveys.keys()].filter(isFirst).some(canKeep)
    ? undefined
    : put.flatMap(({ witnesses }) => Object.keys(witnesses)).find(canKeep);
  return [...surveys.values()].flatMap(({ cluster, halts, isReadable }) => {
    const copies = new Map(halts.filter((each) => each.workload === workload).map((each) => [haltId(each), each]));
    const isKeeper = isFirst(cluster) || cluster === spare || copies.size > 0;
    if (!isReadable || !isKeeper) return [];
    const update = {
      put: put.filter((each) => copies.get(haltId(each))?.isResumed !== each.isResumed),
      drop: drop.filter((id) => copies.has(id)),
    };
    return update.put.length + update.drop.length > 0 ? [[cluster, update]] : [];
  });
}
