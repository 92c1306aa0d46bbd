import { count, listSome } from "../../support/wording.ts";
import type { Scope } from "../survey/scope.ts";
import { type Change, tokenFor } from "./change.ts";
import { freezeOf } from "./freeze.ts";
import { freeSlots, judgedBy, whyNotHealthy } from "./progress.ts";
import type { Member, Rollout } from "./rollout.ts";
import { type Stop, stop } from "./verdict.ts";
import type { Wave } from "./wave-plan.ts";

/** One rule's answer to how many more of a wave's clusters may get the change now, and why the others may not. */
export interface Limit {
  readonly slots: number;
  readonly stop: Stop;
  /** What a person must pass to lift it, if nothing else will. */
  readonly approval?: string | undefined;
  /** The members that it limits; all by default. */
  readonly among?: ReadonlySet<Member> | undefined;
}

/** One wave, as its limits see it. */
export interface WaveInProgress {
  readonly rollout: Rollout;
  readonly change: Change;
  readonly wave: Wave;
  /** All of its members. */
  readonly members: readonly Member[];
  /** Whether a member's health counts: it is neither frozen, nor excused by a person. */
  readonly isActive: (member: Member) => boolean;
}

export interface LimitOptions {
  readonly scope: Scope;
  readonly now: number;
  readonly approvals: { readonly waves: readonly string[] };
}

export function approvalLimit(progress: WaveInProgress, { approvals }: LimitOptions): Limit | undefined {
  const { wave } = progress;
  const approval = wave.approval === "manual" ? approvalFor(progress, "start") : undefined;
  if (!approval || approvals.waves.includes(approval)) return undefined;
  return { slots: 0, approval, stop: stop("held", `wave ${wave.name} needs approval: ${approval}`, wave.origin) };
}

export function concurrencyLimit({ wave, members, isActive }: WaveInProgress): Limit {
  const active = members.filter(isActive).map((each) => judgedBy(wave, each));
  const occupying = whyNotHealthy(active.filter(({ isCurrent }) => isCurrent));
  const message = `wave ${wave.name} takes ${count(wave.maxConcurrent ?? 0, "cluster")} at a time, and waits for their health${occupying && `; ${occupying}`}`;
  return { slots: freeSlots(wave, active), stop: stop("waiting", message, wave.origin) };
}

/** Why no later wave may open, however healthy the first wave is. */
export function firstWaveStop(rollout: Rollout, options: LimitOptions): Stop | undefined {
  const { waves, waveOf, members, surveys } = rollout;
  const first = waves[0] as Wave;
  if (canariesOf(rollout, options).length === 0) {
    const reason = members.some(({ wave }) => wave === first)
      ? "is wholly frozen"
      : "has no cluster that is not frozen";
    return stop(
      "held",
      `the first wave, ${first.name}, ${reason}, so nothing could try the change; give it a cluster`,
      first.origin,
    );
  }
  const unread = [...surveys.values()].flatMap(({ cluster, isReadable, problems }) =>
    !isReadable && problems.length > 0 && waveOf(cluster) === first && !freezeOf(cluster, options) ? cluster : [],
  );
  if (unread.length === 0) return undefined;
  return stop(
    "waiting",
    `waiting for wave ${first.name}: the repository of ${listSome(unread)} cannot be read, and may hold a halt; mend it, or freeze the cluster`,
    first.origin,
  );
}

/** The first wave's clusters that are not frozen: those that get the workload, or all of them if none does. */
export function canariesOf(
  { waves: [first], waveOf, members }: Rollout,
  options: Pick<LimitOptions, "scope" | "now">,
): string[] {
  const own = members.filter(({ wave }) => wave === first).map(({ cluster }) => cluster);
  const all =
    own.length > 0 ? own : options.scope.fleet.clusters.flatMap(({ name }) => (waveOf(name) === first ? name : []));
  return all.filter((name) => freezeOf(name, options) === undefined);
}

/** It names the change, and not the wave's clusters, so one that joins does not void it. */
export function approvalFor({ rollout, wave, change }: WaveInProgress, purpose: "start" | "untried"): string {
  return tokenFor(rollout, wave.name, [purpose, rollout.source, change.number]);
}
