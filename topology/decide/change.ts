import { digest } from "../../support/digest.ts";
import type { Publication } from "../records/record.ts";
import { isLater } from "../records/record.ts";
import type { Member, Rollout } from "./rollout.ts";
import { REST } from "./wave-plan.ts";

/** The change that a rollout is making now. */
export interface Change {
  /** The members that wait for it, and that nothing but the waves keeps from it. */
  readonly due: readonly Member[];
  /** Whether a member has got this change, as opposed to having what is wanted because the change leaves it alone. */
  readonly hasReached: (member: Member) => boolean;
  /** Whether a member stands in for the first wave, which this change did not reach. */
  readonly isStandIn: (member: Member) => boolean;
}

/**
 * A member has the change if its record comes from the same source, and was written while the members that are due were
 * already waiting. Clusters that are all new to the workload have no records to compare with, so the source decides.
 */
export function changeOf({ source }: Rollout, due: readonly Member[]): Change {
  const lastOfDue = due.reduce<Publication | undefined>(
    (last, { published }) => (published && isLater(published, last) ? published : last),
    undefined,
  );
  const hasReached = ({ isCurrent, published }: Member): boolean => {
    if (!isCurrent || !published || (published.source ?? source) !== source) return false;
    return !lastOfDue || (published.rollout === "partial" && isLater(published, lastOfDue));
  };
  return { due, hasReached, isStandIn: (member) => member.published?.isStandIn === true && hasReached(member) };
}

/** How many times the member will have been written from this source, once it has what is wanted. */
export function sequenceOf({ isCurrent, published }: Member, source: string): number {
  return (published?.source === source ? (published.sequence ?? 1) : 0) + (isCurrent ? 0 : 1);
}

/** What a person passes to let one thing go ahead in one wave: `WAVE@DIGEST`. A shell takes it as it is. */
export function tokenFor({ topology, workload }: Rollout, wave: string, facts: readonly unknown[]): string {
  return `${wave === REST ? "rest" : wave}@${digest([topology.name, workload, wave, ...facts].join("\n"), 12)}`;
}
