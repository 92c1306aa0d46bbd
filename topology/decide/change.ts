import { digest } from "../../support/digest.ts";
import { isLater, type Publication } from "../records/record.ts";
import type { Member, Rollout } from "./rollout.ts";
import { REST } from "./wave-plan.ts";

/** The change that a rollout is making now. */
export interface Change {
  /** What the records that it writes have as their `change`. */
  readonly number: number;
  /** The members that wait for it, and that nothing but the waves keeps from it. In the order of their waves. */
  readonly due: readonly Member[];
  /** Whether a member has got this change, as opposed to having what is wanted because the change leaves it alone. */
  readonly hasReached: (member: Member) => boolean;
  /** Whether a member stands in for the first wave, which this change did not reach. */
  readonly isStandIn: (member: Member) => boolean;
}

/**
 * An earlier run's change goes on while the source is the same, and a cluster that one of its records names is still due
 * the same render. Otherwise the change is a new one. Clusters that are all new to the workload get what others already run.
 */
export function changeOf({ source, members, waves, memberNamed }: Rollout, waiting: readonly Member[]): Change {
  const due = waiting.toSorted((a, b) => waves.indexOf(a.wave) - waves.indexOf(b.wave));
  const isDue = new Set<Member | undefined>(due);
  const areAllNew = due.every(({ published }) => !published);
  const isStillAwaited = ({ awaitedBy = {} }: Publication): boolean =>
    Object.entries(awaitedBy).some(
      ([name, digest]) => isDue.has(memberNamed(name)) && memberNamed(name)?.wanted === digest,
    );
  const publications = members.flatMap(({ published }) => published ?? []);
  const continued = publications.filter((each) => each.source === source && (areAllNew || isStillAwaited(each)));
  const number = continued.length > 0 ? highestChange(continued) : highestChange(publications) + 1;

  const latestOfDue = latestOf(due.flatMap(({ published }) => published ?? []));
  const isOfChange = (published: Publication): boolean => {
    if (published.source !== undefined)
      return published.source === source && (areAllNew || published.change === number);
    // A record from before the rollout, or from Topovar 0.1, names no source. It has only its time to tell by.
    return areAllNew || (published.rollout === "partial" && isLater(published, latestOfDue));
  };
  const hasReached = ({ isCurrent, published }: Member): boolean =>
    isCurrent && published !== undefined && isOfChange(published);
  return { number, due, hasReached, isStandIn: (member) => member.published?.isStandIn === true && hasReached(member) };
}

/**
 * The clusters that the record of the due member at `index` names: the next two, as in a ring, and the last. However
 * many of a run's pushes fail, some record that did land names a cluster that is still waiting.
 */
export function awaitedBy({ due }: Change, index: number): Record<string, string> {
  const others = [index + 1, index + 2, due.length - 1]
    .map((at) => due[at % due.length] as Member)
    .filter((each) => each !== due[index]);
  return wantedBy(others);
}

/** The digest that each member is to have, by its cluster's name. */
export function wantedBy(members: readonly Member[]): Record<string, string> {
  return Object.fromEntries(members.map(({ cluster, wanted }) => [cluster, wanted as string]));
}

export function latestOf(publications: readonly Publication[]): Publication | undefined {
  return publications.reduce<Publication | undefined>(
    (latest, each) => (isLater(each, latest) ? each : latest),
    undefined,
  );
}

function highestChange(publications: readonly Publication[]): number {
  return publications.reduce((highest, { change = 0 }) => Math.max(highest, change), 0);
}

/** What a person passes to let one thing go ahead in one wave: `WAVE@DIGEST`. A shell takes it as it is. */
export function tokenFor({ topology, workload }: Rollout, wave: string, facts: readonly unknown[]): string {
  return `${wave === REST ? "rest" : wave}@${digest([topology.name, workload, wave, ...facts].join("\n"), 12)}`;
}
