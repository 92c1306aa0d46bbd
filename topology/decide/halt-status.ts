import type { Halt } from "../records/halts.ts";
import { ABSENT, isLater } from "../records/record.ts";
import { isHealthy } from "./progress.ts";
import type { Member, Rollout } from "./rollout.ts";

/**
 * - `standing`: the change that failed is still wanted.
 * - `retrying`: the source is the same, but the failed cluster's own facts give it something else. It must prove that first.
 * - `dormant`: the change is not wanted now. The halt stands again if it is, before anything else has been published.
 * - `over`: something else has been published, so the halt can be forgotten.
 */
export type HaltStatus = "standing" | "retrying" | "dormant" | "over";

export function haltStatus(halt: Halt, rollout: Rollout): HaltStatus {
  const failed = rollout.memberNamed(halt.cluster);
  // Putting the failed cluster back on what it had proves nothing about the change that others are still to get.
  const isPinned = failed?.wanted === halt.previousDigest && halt.previousDigest !== ABSENT;
  if (isPinned && witnessesThatWant(halt, rollout).some(({ isCurrent }) => !isCurrent)) return "standing";
  const isRewritten = failed !== undefined && isWrittenSince(failed, halt, halt.writtenAt);
  if (isRewritten && (failed.published?.source !== halt.source || isHealthy(failed))) return "over";
  if (!rollout.members.some((member) => member.wanted === undefined || appliesTo(halt, member))) return "dormant";
  if (failed?.wanted === halt.digest && !isRewritten) return "standing";
  const isSameSource = rollout.source === halt.source;
  if (failed?.wanted && !failed.isFrozen) return isSameSource ? "retrying" : "dormant";

  // The failed cluster is frozen, unreadable, no longer selected or gone, so the others must tell.
  if (isSameSource || witnessesThatWant(halt, rollout).length > 0) return "standing";
  const isReplaced = rollout.members.some(
    (each) => isWrittenSince(each, halt, halt.haltedAt) && each.published?.source !== halt.source,
  );
  return isReplaced ? "over" : "dormant";
}

/** The halt's witnesses that are still to have the very render that they were to have then. */
function witnessesThatWant({ witnesses }: Halt, { memberNamed }: Rollout): Member[] {
  return Object.entries(witnesses).flatMap(([cluster, digest]) => {
    const witness = memberNamed(cluster);
    return witness?.wanted === digest ? witness : [];
  });
}

/** Removing the workload from the cluster where a change failed says nothing about that change. */
function isWrittenSince({ published }: Member, halt: Halt, time: string): boolean {
  return (
    published !== undefined &&
    isLater(published, { writtenAt: time }) &&
    (published.digest !== ABSENT || halt.digest === ABSENT)
  );
}

/** A change that failed stops changes, and a removal that failed stops removals. */
export function appliesTo(halt: Halt, { wanted }: Member): boolean {
  return wanted !== undefined && (wanted === ABSENT) === (halt.digest === ABSENT);
}
