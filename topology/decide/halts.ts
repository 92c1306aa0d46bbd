import { distinctSorted, groupBy, partition } from "../../support/collections.ts";
import { listSome } from "../../support/wording.ts";
import { type Halt, type HaltUpdate, haltId } from "../records/halts.ts";
import { type Change, tokenFor } from "./change.ts";
import { newHalts } from "./failures.ts";
import { appliesTo, haltStatus } from "./halt-status.ts";
import { isHealthy } from "./progress.ts";
import type { Member, Rollout } from "./rollout.ts";
import { type Stop, stop } from "./verdict.ts";
import type { Wave } from "./wave-plan.ts";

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
  const replacedHalts = groupBy(unwanted, ({ cluster }) => rollout.memberNamed(cluster));
  const isInTheWay = (halt: Halt, wave: Wave, member: Member): boolean => {
    // A fix for one of the clusters on which a change failed does not wait for the others' fixes.
    if (
      !appliesTo(halt, member) ||
      replacedHalts.get(member)?.some(({ source, change }) => source === halt.source && change === halt.change)
    )
      return false;
    // The waves before the halted one have had the change. Once the fleet says something else, they may try that.
    const hasFleetMovedOn = rollout.source !== halt.source || statusOf.get(halt) === "retrying";
    return !hasFleetMovedOn || rollout.waves.indexOf(member.wave) >= rollout.waves.indexOf(wave);
  };
  const [over, kept] = partition(all, (halt) => statusOf.get(halt) === "over");
  return {
    halted,
    stopOf: (member) => halted.find(({ halts, wave }) => halts.some((halt) => isInTheWay(halt, wave, member)))?.stop,
    isExcused: (member) => excused.has(member) && !isHealthy(member),
    update: { put: kept.map((halt) => ({ ...halt, isResumed: resumed.has(halt) })), drop: over.map(haltId) },
  };
}

function stopFor({ name, origin }: Wave, halts: readonly Halt[], resume: string, isRetrying: boolean): Stop {
  const clusters = listSome(distinctSorted(halts.map(({ cluster }) => cluster)));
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
