import type { Proposal } from "../survey/proposal.ts";
import { wantedDigest } from "../survey/proposal.ts";
import type { Member } from "./members.ts";

/**
 * The proposals that undo an unfinished rollout, and so do not wait for their wave. The latest record tells: it was
 * written while others still waited, or its change has failed. Undoing a finished rollout is a change like any other.
 */
export function rollbacksAmong(members: readonly Member[]): Proposal[] {
  const reverting = members.filter(
    ({ proposal, isCurrent }) =>
      !isCurrent && proposal.published && proposal.published.previousDigest === wantedDigest(proposal),
  );
  if (reverting.length === 0) return [];
  const timeOf = ({ proposal: { published } }: Member): number =>
    !published || published.rollout === "rollback" ? 0 : Date.parse(published.writtenAt);
  const latestTime = members.reduce((latest, each) => Math.max(latest, timeOf(each)), 0);
  const isPartial = ({ proposal }: Member): boolean => proposal.published?.rollout === "partial";
  // Only a first rollout that never ended may be withdrawn: a site that joins later must not unlock a removal.
  if (members.every(({ proposal }) => wantedDigest(proposal) === ""))
    return members.every((each) => each.isCurrent || isPartial(each)) ? reverting.map(({ proposal }) => proposal) : [];
  const hasFailed = ({ proposal, health }: Member): boolean =>
    proposal.published?.rollout !== undefined && health?.healthy === false;
  const staying = reverting.filter(({ proposal }) => wantedDigest(proposal) !== "");
  const isUnfinished = staying.some((each) => timeOf(each) === latestTime && (isPartial(each) || hasFailed(each)));
  return isUnfinished && latestTime > 0 ? staying.map(({ proposal }) => proposal) : [];
}
