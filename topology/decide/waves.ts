import { groupBy } from "../../support/collections.ts";
import { type Problem, problem } from "../../support/problem.ts";
import type { HaltUpdate } from "../records/halts.ts";
import type { RolloutFacts } from "../records/record.ts";
import { ownerOf } from "../schema/resources.ts";
import { awaitedBy, type Change, changeOf } from "./change.ts";
import { haltUpdates } from "./halt-copies.ts";
import { type Halts, judgeHalts } from "./halts.ts";
import {
  approvalLimit,
  concurrencyLimit,
  firstWaveStop,
  type Limit,
  type LimitOptions,
  type WaveInProgress,
} from "./limits.ts";
import { countsOf, judgedBy, stateOf, type WaveCounts, type WaveState } from "./progress.ts";
import type { Member, Rollout } from "./rollout.ts";
import { standInLimits } from "./stand-ins.ts";
import type { Stop, Verdicts } from "./verdict.ts";
import { REST, type Wave } from "./wave-plan.ts";

export interface WaveReport extends WaveCounts {
  readonly name: string;
  readonly state: "passed" | "skipped" | "open" | "soaking" | "halted" | "needs-approval" | "closed";
  /** What approves it, as `NAME@DIGEST`. */
  readonly approval?: string | undefined;
  /** What lifts its halt, as `NAME@DIGEST`. */
  readonly resume?: string | undefined;
  /** When its soak ends. */
  readonly soakedAt?: string | undefined;
}

export interface RolloutReport {
  readonly topology: string;
  readonly workload: string;
  readonly waves: readonly WaveReport[];
}

export interface RolloutResult extends RolloutReport {
  /** Halts, which need a person even where no cluster is waiting. */
  readonly held: readonly Problem[];
  readonly warnings: readonly Problem[];
  readonly haltUpdates: readonly (readonly [cluster: string, update: HaltUpdate])[];
}

export interface WaveOptions extends LimitOptions {
  readonly approvals: { readonly waves: readonly string[]; readonly resumes: readonly string[] };
  readonly skipWaves: boolean;
  /** The ids of the proposals that undo an unfinished rollout. */
  readonly rollbacks: ReadonlySet<string>;
}

/** Works out, from records and health alone, which of one workload's clusters get their change now. */
export function advance(rollout: Rollout, verdicts: Verdicts, options: WaveOptions): RolloutResult {
  const { members } = rollout;
  const { scope, skipWaves, rollbacks } = options;
  for (const { proposal, wave } of members) verdicts.set(proposal, verdicts.of(proposal), wave.name);
  const due = members.filter(
    ({ proposal, isCurrent }) => !isCurrent && verdicts.goes(proposal) && !rollbacks.has(proposal.id),
  );
  const change = changeOf(rollout, due);
  const halts = judgeHalts(rollout, change, options.now, options.approvals.resumes);
  const { reports, stops, standIns, warnings } = walkWaves(rollout, change, halts, options);

  if (!skipWaves) for (const [{ proposal }, reason] of stops) verdicts.set(proposal, reason);
  annotateRecords(rollout, verdicts, { ...options, change, standIns });
  const held = halts.halted.flatMap(({ stop }) => (stop.state === "held" ? stop.problems : []));
  // A run that leaves the waves out may not have read the repositories that keep the halts.
  const hasReadAll = !skipWaves && !scope.isRetiringClusters;
  return {
    topology: ownerOf(rollout.topology),
    workload: rollout.workload,
    waves: reports,
    held: skipWaves ? [] : held,
    warnings: skipWaves ? held : warnings,
    haltUpdates: hasReadAll ? haltUpdates(rollout, halts.update) : [],
  };
}

interface Walk {
  readonly reports: WaveReport[];
  /** The due members that do not get their change, and why. */
  readonly stops: Map<Member, Stop>;
  /** The members that get it as stand-ins for the first wave. */
  readonly standIns: Set<Member>;
  readonly warnings: Problem[];
}

/** Takes the waves in order. The first that has not passed closes all those after it. */
function walkWaves(rollout: Rollout, change: Change, halts: Halts, options: WaveOptions): Walk {
  const walk: Walk = { reports: [], stops: new Map(), standIns: new Set(), warnings: [] };
  const byWave = groupBy(rollout.members, ({ wave }) => wave);
  const isActive = (member: Member): boolean => !member.isFrozen && !halts.isExcused(member);
  const canaryStop = options.scope.isRetiringClusters ? undefined : firstWaveStop(rollout, options);
  let gate: Stop | undefined;

  for (const [index, wave] of rollout.waves.entries()) {
    const members = byWave.get(wave) ?? [];
    const active = members.filter(isActive).map((each) => judgedBy(wave, each));
    const state = active.length > 0 ? stateOf(`wave ${wave.name}`, wave, active, change, options.now) : undefined;
    const limit = admit({ rollout, change, wave, members, isActive }, { gate, halts, walk }, options);
    const halted = halts.halted.find((each) => each.wave === wave);
    const isHalted = halted?.stop.state === "held" || (index === 0 && canaryStop?.state === "held");
    const isClosed = gate !== undefined || (halts.halted.length > 0 && !halted);
    if (members.length > 0 || wave.name !== REST || isHalted) {
      walk.reports.push({
        name: wave.name,
        ...countsOf(members.map((each) => judgedBy(wave, each))),
        state: isHalted ? "halted" : reportedState(state, isClosed, limit),
        approval: limit?.approval,
        resume: halted?.resume,
        soakedAt: state?.state === "soaking" ? state.soakedAt : undefined,
      });
    }
    if (!state && !isHalted && wave.name !== REST && change.due.length > 0)
      walk.warnings.push(passedOver(wave, members));
    if (index === 0) gate = canaryStop;
    if (state && state.state !== "passed") gate ??= limit?.approval ? limit.stop : state.stop;
  }
  return walk;
}

function reportedState(state: WaveState | undefined, isClosed: boolean, limit: Limit | undefined): WaveReport["state"] {
  if (!state) return "skipped";
  if (isClosed && state.state !== "passed") return "closed";
  return limit?.approval ? "needs-approval" : state.state;
}

function passedOver({ name, origin }: Wave, members: readonly Member[]): Problem {
  if (members.length === 0)
    return problem(`wave ${name} has none of the workload's clusters, and is passed over`, origin);
  const reason = members.every(({ isFrozen }) => isFrozen)
    ? "is wholly frozen"
    : "has only failures that a person has resumed past";
  return problem(`wave ${name} ${reason}, and is passed over`, origin);
}

/** Gives the wave's free slots to its due members in order, and stops the rest. Returns the limit that stopped some. */
function admit(
  progress: WaveInProgress,
  { gate, halts, walk }: { readonly gate: Stop | undefined; readonly halts: Halts; readonly walk: Walk },
  options: WaveOptions,
): Limit | undefined {
  const queue = progress.change.due.filter((member) => {
    if (member.wave !== progress.wave) return false;
    const halt = halts.stopOf(member);
    if (halt) walk.stops.set(member, halt);
    return !halt;
  });
  if (queue.length === 0) return undefined;
  const closed = gate ? { slots: 0, stop: gate } : approvalLimit(progress, options);
  const trials = closed ? [] : standInLimits(progress, options);
  const limits = closed ? [closed] : [...trials, concurrencyLimit(progress)];

  // Shards may run at the same time, so each takes its share. Clusters outside the run take no slot.
  const quotas = limits.map((limit) => ({ limit, free: Math.ceil(Math.max(0, limit.slots) / options.scope.shards) }));
  const reached = new Set<Limit>(closed && [closed]);
  for (const member of queue.filter(({ cluster }) => options.scope.hasCluster(cluster))) {
    const own = quotas.filter(({ limit }) => limit.among?.has(member) ?? true);
    const full = own.find(({ free }) => free === 0)?.limit;
    if (full) {
      walk.stops.set(member, full.stop);
      reached.add(full);
      continue;
    }
    for (const quota of own) quota.free--;
    if (own.some(({ limit }) => trials.includes(limit))) walk.standIns.add(member);
  }
  return [...reached].find(({ approval }) => approval) ?? [...reached][0];
}

/** Says in each new record how the rollout stood, which is what later runs judge by. */
function annotateRecords(
  { members, source }: Rollout,
  verdicts: Verdicts,
  { scope, skipWaves, rollbacks, change, standIns }: WaveOptions & { readonly change: Change } & Pick<Walk, "standIns">,
): void {
  const isPartial = change.due.some(({ proposal, cluster }) => !verdicts.goes(proposal) || !scope.hasCluster(cluster));
  for (const [index, member] of change.due.entries()) {
    if (!verdicts.goes(member.proposal)) continue;
    const rollout: RolloutFacts = {
      rollout: isPartial ? "partial" : "complete",
      source,
      change: change.number,
      awaitedBy: awaitedBy(change, index),
      isStandIn: (standIns.has(member) && !skipWaves) || undefined,
    };
    verdicts.annotate(member.proposal, { rollout });
  }
  for (const { proposal, published } of members)
    if (rollbacks.has(proposal.id))
      verdicts.annotate(proposal, { rollout: { rollout: "rollback", source, change: published?.change } });
}
