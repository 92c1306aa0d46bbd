import { groupBy } from "../../support/collections.ts";
import type { Halt } from "../records/halts.ts";
import type { Publication } from "../records/record.ts";
import { ownerOf } from "../schema/resources.ts";
import { type Change, wantedBy } from "./change.ts";
import { isFailing } from "./progress.ts";
import type { Member, Rollout } from "./rollout.ts";
import type { Wave } from "./wave-plan.ts";

/** How many other clusters a halt names. What they are to have tells whether the change is still wanted, once the failed cluster cannot. */
const WITNESSES = 5;

/** The failures that are not recorded yet, in each wave that has more than it tolerates. */
export function newHalts(rollout: Rollout, change: Change, now: number): Halt[] {
  const { members, waves, recordedHalts, workload, source } = rollout;
  const recorded = new Map(
    recordedHalts.map((each) => [rollout.memberNamed(each.cluster)?.cluster + each.writtenAt, each]),
  );
  const haltOf = ({ cluster, published }: Member): Halt | undefined => recorded.get(cluster + published?.writtenAt);
  // A cluster that was failing before this change came along is no evidence against it.
  const failing = members.filter(
    (each) =>
      isFailing(each) &&
      !haltOf(each)?.isResumed &&
      (each.isFresh || (change.due.length > 0 && change.hasReached(each))),
  );
  const tooMany = (group: readonly Member[], { health, maxFailures = 0 }: Wave): readonly Member[] =>
    health !== "ignore" && group.length > maxFailures ? group : [];
  const halting = new Set([
    ...[...groupBy(failing, ({ wave }) => wave)].flatMap(([wave, group]) => tooMany(group, wave)),
    ...tooMany(failing.filter(change.isStandIn), waves[0] as Wave),
  ]);
  // The witnesses are clusters that are still to get the change, or else ones that have got it too.
  const numbers = new Set(Array.from(halting, ({ published }) => published?.change));
  const reached = members.filter((each) => each.isCurrent && !halting.has(each) && numbers.has(each.published?.change));
  const witnesses = wantedBy([...change.due, ...reached].slice(0, WITNESSES));
  return [...halting].flatMap((member) => {
    if (haltOf(member)) return [];
    const { digest, previousDigest, change: number, writtenAt } = member.published as Publication;
    const [owner, haltedAt] = [ownerOf(rollout.topology), new Date(now).toISOString()];
    return {
      owner,
      workload,
      wave: member.wave.name,
      cluster: member.cluster,
      digest,
      previousDigest,
      change: number,
      writtenAt,
      haltedAt,
      source,
      witnesses,
      isResumed: false,
    };
  });
}
