import type { Proposal } from "../publishing/proposal.ts";
import type { Member } from "./members.ts";

/**
 * The proposals that undo an unfinished rollout, and so do not wait for their wave. The latest record tells: it was
 * written while others still waited, or its change has failed. Undoing a finished rollout is a change like any other.
 */
export function rollbacksAmong(members: readonly Member[]): Proposal[] {
  const reverting = members.filter(
    ({ proposal, isCurrent }) =>
      !isCurrent && proposal.published && proposal.published.previousDigest === proposal.desired,
  );
  if (reverting.length === 0) return [];
  const timeOf = ({ proposal: { published } }: Member): number =>
    !published || published.rollout === "rollback" ? 0 : Date.parse(published.writtenAt);
  const latestTime = members.reduce((latest, each) => Math.max(latest, timeOf(each)), 0);
  const latest = reverting.filter((each) => timeOf(each) === latestTime && latestTime > 0);
  const isHalfway = latest.some(({ proposal }) => proposal.published?.rollout === "partial");
  const hasFailed = latest.some(({ proposal, health }) => proposal.published?.rollout && health?.healthy === false);
  // One cluster dropping out of a first rollout is no revert, and a failure months later must not unlock a removal.
  const isWithdrawn = isHalfway && !members.some(({ proposal }) => proposal.desired !== "");
  return isHalfway || hasFailed
    ? reverting.flatMap(({ proposal }) => (proposal.desired !== "" || isWithdrawn ? proposal : []))
    : [];
}
