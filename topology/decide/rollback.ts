import { groupBy } from "../../support/collections.ts";
import type { Halt } from "../records/halts.ts";
import type { Publication } from "../records/record.ts";
import { isLater } from "../records/record.ts";
import type { Member, Rollout } from "./rollout.ts";

/**
 * The members that go back to what they had before an unfinished change. They do not wait for their wave, a halt or an
 * approval. Undoing a finished rollout is a change like any other, and so is one of which the run cannot tell.
 */
export function rollbacksIn(rollout: Rollout): Member[] {
  const returning = rollout.members.filter(
    ({ isCurrent, wanted, published }) =>
      !isCurrent &&
      published?.rollout !== undefined &&
      published.rollout !== "rollback" &&
      published.previousDigest === wanted,
  );
  const byChange = groupBy(returning, ({ published }) => published?.source);
  return [...byChange.values()].filter((group) => isUnfinished(group, rollout)).flat();
}

/** Each of the three proofs is a fact that is in sight. No cluster's absence can stand for one. */
function isUnfinished(group: readonly Member[], rollout: Rollout): boolean {
  const latest = group.map(({ published }) => published as Publication).reduce((a, b) => (isLater(b, a) ? b : a));
  return isAwaited(latest, rollout) || hasFailed(group, latest, rollout) || hasRollbackBegun(latest, rollout);
}

/** The record names clusters that were still waiting, and one of those has had no change since. */
function isAwaited(latest: Publication, { members, memberNamed, surveys, workload }: Rollout): boolean {
  const stillWaits = (name: string): boolean => {
    const member = memberNamed(name);
    const survey = surveys.get(member?.cluster ?? name);
    if (!survey?.isReadable || survey.problems.length > 0) return false;
    if (member) return member.wanted !== undefined && isLater(latest, member.published);
    return isLater(
      latest,
      survey.removals.findLast((each) => each.workload === workload),
    );
  };
  return latest.rollout === "partial" && (latest.awaitedBy ?? members.map(({ cluster }) => cluster)).some(stillWaits);
}

function hasFailed(group: readonly Member[], latest: Publication, { recordedHalts, memberNamed }: Rollout): boolean {
  const isOfThisChange = (halt: Halt): boolean => {
    const member = memberNamed(halt.cluster);
    if (member && group.includes(member)) return member.published?.writtenAt === halt.writtenAt;
    return halt.source === latest.source && !isLater(latest, { writtenAt: halt.haltedAt });
  };
  return (
    group.some(({ isFresh, health }) => isFresh && health?.healthy === false) ||
    recordedHalts.some((halt) => !halt.isResumed && isOfThisChange(halt))
  );
}

/** An earlier run found the change unfinished, but did not reach every cluster that has it. */
function hasRollbackBegun(latest: Publication, { members }: Rollout): boolean {
  return members.some(
    ({ published }) =>
      published?.rollout === "rollback" && published.undoes === latest.source && isLater(published, latest),
  );
}
