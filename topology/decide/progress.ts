import { groupBy } from "../../support/collections.ts";
import { durationMs } from "../../support/durations.ts";
import { count, listSome } from "../../support/wording.ts";
import type { Change } from "./change.ts";
import { SILENT } from "./health.ts";
import type { Member } from "./rollout.ts";
import { type Stop, stop } from "./verdict.ts";
import type { Wave } from "./wave-plan.ts";

export interface WaveCounts {
  /** Clusters that do not have the wanted render yet. */
  readonly waiting: number;
  /** Clusters that do. Each of them is also healthy, failed or unknown. */
  readonly published: number;
  readonly healthy: number;
  readonly failed: number;
  readonly unknown: number;
  readonly frozen: number;
}

/** How far a group of clusters is from letting others follow. */
export type WaveState =
  | { readonly state: "passed" }
  | { readonly state: "open"; readonly stop: Stop }
  | { readonly state: "soaking"; readonly stop: Stop; readonly soakedAt: string };

export function countsOf(members: readonly Pick<Member, "isFrozen" | "isCurrent" | "health">[]): WaveCounts {
  const active = members.filter(({ isFrozen }) => !isFrozen);
  const published = active.filter(({ isCurrent }) => isCurrent);
  const having = (healthy: boolean | undefined): number =>
    published.filter(({ health }) => health?.healthy === healthy).length;
  return {
    waiting: active.length - published.length,
    published: published.length,
    healthy: having(true),
    failed: having(false),
    unknown: having(undefined),
    frozen: members.length - active.length,
  };
}

/** The member with the health that these rules give it. */
export function judgedBy({ health }: Wave, member: Member): Member {
  return health === "ignore" && member.published ? { ...member, health: { healthy: true, since: undefined } } : member;
}

export function isHealthy({ isCurrent, health }: Member): boolean {
  return isCurrent && health?.healthy === true;
}

export function isFailing({ isCurrent, health }: Member): boolean {
  return isCurrent && health?.healthy === false;
}

/** Judges the clusters by a wave's rules. `title` is what messages call them. */
export function stateOf(title: string, wave: Wave, members: readonly Member[], change: Change, now: number): WaveState {
  const waiting = (message: string): Stop => stop("waiting", `waiting for ${title}${message}`, wave.origin);
  const failed = members.filter(isFailing);
  if (failed.length > (wave.maxFailures ?? 0))
    return {
      state: "open",
      stop: waiting(`: ${listSome(failed.map(({ cluster }) => cluster))} must recover, or be frozen`),
    };

  const healthy = members.filter(isHealthy);
  const needed = quorumOf(wave, members);
  const quorumAt = healthySince(healthy)[needed - 1];
  if (quorumAt === undefined) {
    const counts = `${healthy.length} of ${count(members.length, "cluster")} healthy on this change, ${needed} needed`;
    return { state: "open", stop: waiting(`: ${counts}; ${whyNotHealthy(members)}`) };
  }
  // Clusters that the change left alone may fill the quorum, but their long health is no soak of the change.
  const [triedAt = 0] = healthySince(healthy.filter(change.hasReached));
  const end = Math.max(quorumAt, triedAt) + durationMs(wave.soak ?? "");
  if (!wave.soak || end <= now) return { state: "passed" };
  const soakedAt = new Date(end).toISOString();
  return {
    state: "soaking",
    soakedAt,
    stop: waiting(` (${listSome(healthy.map(({ cluster }) => cluster))}) to soak until ${soakedAt}`),
  };
}

/** The members that are not healthy, by their reason. */
export function whyNotHealthy(members: readonly Member[]): string {
  const reasonOf = ({ isCurrent, wanted, health = SILENT }: Member): string => {
    if (!isCurrent) return wanted === undefined ? "it cannot be published to" : "no report on this change yet";
    return "reason" in health ? health.reason : "it has failed";
  };
  const groups = groupBy(
    members.filter((each) => !isHealthy(each)),
    reasonOf,
  );
  return Array.from(
    groups,
    ([reason, group]) =>
      `${listSome(
        group.map(({ cluster }) => cluster),
        5,
      )}: ${reason}`,
  ).join("; ");
}

/**
 * How many more clusters `maxConcurrent` lets the wave publish to. Silent and failed clusters give their slots up, as many
 * of them as the wave can pass without. One whose repository cannot be read may have the change, so it counts as silent.
 */
export function freeSlots(wave: Wave, members: readonly Member[]): number {
  const { failed, unknown } = countsOf(members);
  const silent = unknown + members.filter(({ wanted, published }) => wanted === undefined && !published).length;
  const tolerated = Math.max(0, members.length - quorumOf(wave, members));
  return (wave.maxConcurrent ?? Infinity) - Math.max(0, failed + silent - tolerated);
}

function quorumOf({ minHealthyPercent = 100 }: Wave, members: readonly Member[]): number {
  // The small amount keeps a product such as 14.000000000000002 from being rounded up.
  return Math.max(1, Math.ceil((members.length * minHealthyPercent) / 100 - 1e-9));
}

/** Earliest first. */
function healthySince(members: readonly Member[]): number[] {
  return members
    .map(({ health, published }) =>
      Math.max((health?.healthy && health.since) || 0, Date.parse(published?.writtenAt ?? "")),
    )
    .sort((a, b) => a - b);
}
