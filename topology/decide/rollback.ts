import { groupBy } from "../../support/collections.ts";
import { isLater, type Publication } from "../records/record.ts";
import { latestOf } from "./change.ts";
import { isWatched, type Member, type Rollout } from "./rollout.ts";

/**
 * The members that go back to what they had before an unfinished change. They do not wait for their wave, a halt or an
 * approval. Undoing a finished rollout is a change like any other, and so is one of which the run cannot tell.
 */
export function rollbacksIn(rollout: Rollout, now: number): Member[] {
  const returning = rollout.members.filter(
    ({ isCurrent, wanted, published }) =>
      !isCurrent &&
      published?.rollout !== undefined &&
      published.rollout !== "rollback" &&
      published.previousDigest === wanted,
  );
  const byChange = groupBy(returning, ({ published }) => published?.change);
  return [...byChange.values()].filter((group) => isUnfinished(group, rollout, now)).flat();
}

/** Each of the three proofs is a fact that is in sight. No cluster's absence can stand for one. */
function isUnfinished(group: readonly Member[], rollout: Rollout, now: number): boolean {
  const publications = group.map(({ published }) => published as Publication);
  const latest = latestOf(publications) as Publication;
  // A site that has been missing the last push for days does not keep a rollout unfinished.
  const mayBeAwaited = latest.rollout === "partial" || isWatched(latest, now);
  return (
    (mayBeAwaited && isAwaited(publications, latest, rollout)) ||
    hasFailed(group, latest, rollout) ||
    hasRollbackBegun(latest, rollout)
  );
}

/** The records name other clusters that were to get the change, and one of those has not had it. */
function isAwaited(publications: readonly Publication[], latest: Publication, rollout: Rollout): boolean {
  const { members, memberNamed, surveys, workload } = rollout;
  // A record from Topovar 0.1 has no number and names nobody, so any member with an older record is taken to be waiting.
  if (latest.change === undefined)
    return (
      latest.rollout === "partial" &&
      members.some(({ wanted, published }) => wanted !== undefined && isLater(latest, published))
    );
  const stillWaits = (name: string): boolean => {
    const member = memberNamed(name);
    const survey = surveys.get(member?.cluster ?? name);
    if (
      !survey?.isReadable ||
      survey.problems.length > 0 ||
      member?.isFrozen ||
      (member && member.wanted === undefined)
    )
      return false;
    const published = member ? member.published : survey.removals.findLast((each) => each.workload === workload);
    return (published?.change ?? 0) < (latest.change ?? 0);
  };
  return publications.some(({ awaitedBy = {} }) => Object.keys(awaitedBy).some(stillWaits));
}

function hasFailed(group: readonly Member[], { change }: Publication, { recordedHalts }: Rollout): boolean {
  return (
    group.some(({ isFresh, health }) => isFresh && health?.healthy === false) ||
    recordedHalts.some((halt) => !halt.isResumed && halt.change === change)
  );
}

/** An earlier run found the change unfinished, but did not reach every cluster that has it. */
function hasRollbackBegun(latest: Publication, { members }: Rollout): boolean {
  return members.some(
    ({ published }) =>
      published?.rollout === "rollback" && published.change === latest.change && isLater(published, latest),
  );
}
