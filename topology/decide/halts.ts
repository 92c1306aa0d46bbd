import { groupBy, partition } from "../../support/collections.ts";
import { listSome } from "../../support/wording.ts";
import type { Halt, HaltUpdate } from "../records/halts.ts";
import { haltId } from "../records/halts.ts";
import type { Publication } from "../records/record.ts";
import { ABSENT, isLater } from "../records/record.ts";
import { ownerOf } from "../schema/resources.ts";
import type { Change } from "./change.ts";
import { tokenFor } from "./change.ts";
import type { Member, Rollout } from "./rollout.ts";
import type { Stop } from "./verdict.ts";
import { stop } from "./verdict.ts";
import type { Wave } from "./wave-plan.ts";

const WITNESSES = 5;

/**
 * - `standing`: the change that failed is still wanted.
 * - `retrying`: the source is the same, but the failed cluster's own facts give it something else. It must prove that first.
 * - `dormant`: the change is not wanted now. The halt stands again if it is, before anything else has been published.
 * - `over`: something else has been published, so the halt can be forgotten.
 */
type HaltStatus = "standing" | "retrying" | "dormant" | "over";

/** One wave's halts that are in force. */
export interface HaltedWave {
  readonly wave: Wave;
  readonly stop: Stop;
  /** What `--resume` takes. */
  readonly resume: string;
}

export interface Halts {
  readonly halted: readonly HaltedWave[];
  /** Why a member may not have its change; undefined if no halt is in its way. */
  readonly stopOf: (member: Member) => Stop | undefined;
  /** A person has let the rollout go on without this member. */
  readonly isExcused: (member: Member) => boolean;
  /** What the repositories are to keep. */
  readonly update: HaltUpdate;
}

/** Adds the failures that are seen now to the recorded ones, and says which of them stop the rollout. */
export function judgeHalts(rollout: Rollout, change: Change, now: number, resumes: readonly string[]): Halts {
  const all = [...rollout.recordedHalts, ...newHalts(rollout, change, now)];
  const statusOf = new Map(all.map((halt) => [halt, haltStatus(halt, rollout)]));
  const inForce = all.filter((halt) => statusOf.get(halt) === "standing" || statusOf.get(halt) === "retrying");

  const resumed = new Set(all.filter(({ isResumed }) => isResumed));
  const halted: (HaltedWave & { readonly halts: readonly Halt[] })[] = [];
  for (const [name, halts] of groupBy(
    inForce.filter((each) => !resumed.has(each)),
    ({ wave }) => wave,
  )) {
    const resume = tokenFor(rollout, name, halts.map(haltId).sort());
    const wave = rollout.waves.find((each) => each.name === name) ?? (rollout.waves[0] as Wave);
    const isRetrying = halts.every((each) => statusOf.get(each) === "retrying");
    if (resumes.includes(resume)) for (const halt of halts) resumed.add(halt);
    else halted.push({ wave, halts, resume, stop: stopFor(wave, halts, resume, isRetrying) });
  }

  const excused = new Set(
    inForce.filter((each) => resumed.has(each)).map(({ cluster }) => rollout.memberNamed(cluster)),
  );
  const unwanted = all.filter((each) => statusOf.get(each) === "dormant" || statusOf.get(each) === "retrying");
  const fixes = groupBy(unwanted, ({ cluster }) => rollout.memberNamed(cluster));
  const stops = (halt: Halt, wave: Wave, member: Member): boolean => {
    // A fix for one of the clusters on which a change failed does not wait for the others' fixes.
    if (
      !isAbout(halt, member) ||
      fixes.get(member)?.some(({ source, change }) => source === halt.source && change === halt.change)
    )
      return false;
    // The waves before the halted one have had the change. Once the fleet says something else, they may try that.
    const hasFleetMovedOn = rollout.source !== halt.source || statusOf.get(halt) === "retrying";
    return !hasFleetMovedOn || rollout.waves.indexOf(member.wave) >= rollout.waves.indexOf(wave);
  };
  const [over, kept] = partition(all, (halt) => statusOf.get(halt) === "over");
  return {
    halted,
    stopOf: (member) => halted.find(({ halts, wave }) => halts.some((halt) => stops(halt, wave, member)))?.stop,
    isExcused: (member) => excused.has(member) && !(member.isCurrent && member.health?.healthy),
    update: { put: kept.map((halt) => ({ ...halt, isResumed: resumed.has(halt) })), drop: over.map(haltId) },
  };
}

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

/** The failures that are not recorded yet, in each wave that has more than it tolerates. */
function newHalts(rollout: Rollout, change: Change, now: number): Halt[] {
  const { members, waves, recordedHalts, workload, source } = rollout;
  const recorded = new Map(
    recordedHalts.map((each) => [rollout.memberNamed(each.cluster)?.cluster + each.writtenAt, each]),
  );
  const haltOf = ({ cluster, published }: Member): Halt | undefined => recorded.get(cluster + published?.writtenAt);
  // A cluster that was failing before this change came along is no evidence against it.
  const failing = members.filter(
    (each) =>
      each.isCurrent &&
      each.health?.healthy === false &&
      !haltOf(each)?.isResumed &&
      (each.isFresh || (change.due.length > 0 && change.hasReached(each))),
  );
  const tooMany = (group: readonly Member[], { health, maxFailures = 0 }: Wave): readonly Member[] =>
    health !== "ignore" && group.length > maxFailures ? group : [];
  const halting = new Set([
    ...[...groupBy(failing, ({ wave }) => wave)].flatMap(([wave, group]) => tooMany(group, wave)),
    ...tooMany(failing.filter(change.isStandIn), waves[0] as Wave),
  ]);
  const numbers = new Set(Array.from(halting, ({ published }) => published?.change));
  const reached = members.filter((each) => each.isCurrent && !halting.has(each) && numbers.has(each.published?.change));
  const others = [...change.due, ...reached];
  const witnesses = Object.fromEntries(
    others.slice(0, WITNESSES).map(({ cluster, wanted }) => [cluster, wanted as string]),
  );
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

function haltStatus(halt: Halt, rollout: Rollout): HaltStatus {
  const failed = rollout.memberNamed(halt.cluster);
  // Putting the failed cluster back on what it had proves nothing about the change that others are still to get.
  const isPinned = failed?.wanted === halt.previousDigest && halt.previousDigest !== ABSENT;
  if (isPinned && witnessesThatWant(halt, rollout).some(({ isCurrent }) => !isCurrent)) return "standing";
  const isRewritten = failed !== undefined && isWrittenSince(failed, halt, halt.writtenAt);
  if (isRewritten && (failed.published?.source !== halt.source || (failed.isCurrent && failed.health?.healthy)))
    return "over";
  if (!rollout.members.some((member) => member.wanted === undefined || isAbout(halt, member))) return "dormant";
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
function isAbout(halt: Halt, { wanted }: Member): boolean {
  return wanted !== undefined && (wanted === ABSENT) === (halt.digest === ABSENT);
}

function stopFor({ name, origin }: Wave, halts: readonly Halt[], resume: string, isRetrying: boolean): Stop {
  const clusters = listSome([...new Set(halts.map(({ cluster }) => cluster))].sort());
  return isRetrying
    ? stop(
        "waiting",
        `waiting for ${clusters}, where the change failed, to be healthy on a new render; or go on with --resume ${resume}`,
        origin,
      )
    : stop(
        "held",
        `wave ${name} is halted: the change failed on ${clusters}; fix it, revert it, or go on with --resume ${resume}`,
        origin,
      );
}
