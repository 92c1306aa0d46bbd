import { groupBy } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { durationMs } from "../../support/durations.ts";
import { type Problem, problem } from "../../support/problem.ts";
import { count, listSome } from "../../support/wording.ts";
import { wantedDigest } from "../survey/proposal.ts";
import type { Scope } from "../survey/scope.ts";
import type { Member, Wave } from "./members.ts";
import type { Stop, Verdicts } from "./verdict.ts";

export interface WaveCounts {
  /** Clusters that do not have the wanted render yet. */
  readonly waiting: number;
  /** Clusters that do. Each of them is also healthy, failed or unknown. */
  readonly published: number;
  readonly healthy: number;
  readonly failed: number;
  readonly unknown: number;
  readonly frozen: number;
}

export interface WaveReport extends WaveCounts {
  readonly name: string;
  readonly state: "passed" | "skipped" | "open" | "soaking" | "halted" | "needs-approval" | "closed";
  /** What approves it, as `NAME@DIGEST`. */
  readonly approval?: string | undefined;
  /** When its soak ends. */
  readonly soakedAt?: string | undefined;
}

export interface RolloutReport {
  readonly topology: string;
  readonly workload: string;
  readonly waves: readonly WaveReport[];
  readonly notices: readonly Problem[];
}

interface WaveOptions {
  readonly scope: Scope;
  readonly waves: readonly Wave[];
  readonly now: number;
  readonly approvals: { readonly waves: readonly string[] };
  readonly skipWaves: boolean;
  readonly rollbacks: ReadonlySet<string>;
}

/** Works out, from records and health alone, which of one workload's clusters get their change now. */
export function advance(members: readonly Member[], verdicts: Verdicts, options: WaveOptions): RolloutReport {
  const { waves, rollbacks } = options;
  const byWave = groupBy(members, ({ wave }) => wave);
  for (const { proposal, wave } of members) verdicts.set(proposal, verdicts.of(proposal), wave.name);
  const isDue = ({ proposal, isCurrent }: Member): boolean => !isCurrent && verdicts.goes(proposal);
  const isUnderWay = members.some(isDue);
  const notices: Problem[] = [];
  const released: Member[] = [];
  let isLeftOver = false;
  let gate: Stop | undefined;

  const reports = waves.flatMap((wave, index): WaveReport[] => {
    const all = byWave.get(wave) ?? [];
    const counts = countsOf(all);
    const active = all.filter(({ isFrozen }) => !isFrozen);
    if (active.length === 0) {
      const state = all.length === 0 ? "has none of the workload's clusters" : "is wholly frozen";
      const isNeeded = index === 0 && !options.scope.isRetiringClusters;
      if (isNeeded)
        gate = block(
          "held",
          `the first wave, ${wave.name}, ${state}, so nothing could try the change; give it a cluster`,
          wave,
        );
      else if (isUnderWay && index < waves.length - 1)
        notices.push(problem(`wave ${wave.name} ${state}, and is passed over`, wave.origin));
      return index < waves.length - 1 || all.length > 0
        ? [{ name: wave.name, ...counts, state: isNeeded ? "halted" : "skipped" }]
        : [];
    }
    const progress = stateOf(wave, active, options);
    const due = active.filter((each) => isDue(each) && !rollbacks.has(each.proposal.id));
    const isClosed = gate !== undefined;
    const approval = wave.approval === "manual" && due.length > 0 ? approvalFor(wave, all) : undefined;
    const isUnapproved = approval !== undefined && !options.approvals.waves.includes(approval);
    const unapproved = isUnapproved ? block("held", `wave ${wave.name} needs approval: ${approval}`, wave) : undefined;
    const stop = gate ?? (progress.state === "halted" ? progress.block : unapproved);
    const slots = (wave.maxConcurrent ?? Infinity) - (counts.published - counts.healthy);
    const full = () =>
      block(
        "waiting",
        `wave ${wave.name} takes ${count(wave.maxConcurrent ?? 0, "cluster")} at a time, and waits for their health`,
        wave,
      );
    const blocked = due.length > slots || stop ? (stop ?? full()) : undefined;
    for (const [rank, member] of due.entries()) {
      if (options.skipWaves || !blocked || (!stop && rank < slots)) released.push(member);
      else {
        isLeftOver = true;
        verdicts.set(member.proposal, blocked);
      }
    }
    const state =
      isClosed && progress.block ? "closed" : stop && stop === unapproved ? "needs-approval" : progress.state;
    gate ??= progress.block && (stop ?? progress.block);
    return [
      { name: wave.name, ...counts, state, approval: isUnapproved ? approval : undefined, soakedAt: progress.soakedAt },
    ];
  });

  for (const { proposal } of released)
    verdicts.annotate(proposal, { rollout: { rollout: isLeftOver ? "partial" : "complete" } });
  for (const { proposal } of members)
    if (rollbacks.has(proposal.id)) verdicts.annotate(proposal, { rollout: { rollout: "rollback" } });
  const { topology, workload } = (members[0] as Member).proposal;
  return { topology, workload, waves: reports, notices };
}

export function countsOf(members: readonly Pick<Member, "isFrozen" | "isCurrent" | "health">[]): WaveCounts {
  const active = members.filter(({ isFrozen }) => !isFrozen);
  const published = active.filter(({ isCurrent }) => isCurrent);
  const having = (healthy: boolean | undefined): number =>
    published.filter(({ health }) => health?.healthy === healthy).length;
  return {
    waiting: active.length - published.length,
    published: published.length,
    healthy: having(true),
    failed: having(false),
    unknown: having(undefined),
    frozen: members.length - active.length,
  };
}

interface WaveState {
  readonly state: "passed" | "open" | "soaking" | "halted";
  /** What later waves wait for. */
  readonly block?: Stop;
  readonly soakedAt?: string;
}

function stateOf(wave: Wave, active: readonly Member[], { now }: WaveOptions): WaveState {
  const current = active.filter(({ isCurrent }) => isCurrent);
  const failed = current.filter(({ health }) => health?.healthy === false).map(({ proposal }) => proposal.cluster);
  if (failed.length > (wave.maxFailures ?? 0)) {
    return {
      state: "halted",
      block: block(
        "held",
        `wave ${wave.name} is halted: the change failed on ${listSome(failed)}; fix it or revert it`,
        wave,
      ),
    };
  }
  const needed = Math.max(1, Math.ceil((active.length * (wave.minHealthyPercent ?? 100)) / 100 - 1e-9));
  const healthySince = current
    .flatMap(({ health, proposal }) =>
      health?.healthy ? Math.max(health.since ?? 0, Date.parse(proposal.published?.writtenAt ?? "")) : [],
    )
    .sort((a, b) => a - b);
  const quorumAt = healthySince[needed - 1];
  if (quorumAt === undefined) {
    const message = `waiting for wave ${wave.name}: ${healthySince.length} of ${count(active.length, "cluster")} healthy on this change, ${needed} needed`;
    return { state: "open", block: block("waiting", message, wave) };
  }
  const end = quorumAt + durationMs(wave.soak ?? "");
  if (!wave.soak || end <= now) return { state: "passed" };
  const soakedAt = new Date(end).toISOString();
  return {
    state: "soaking",
    soakedAt,
    block: block("waiting", `waiting for wave ${wave.name} to soak until ${soakedAt}`, wave),
  };
}

/** It names what the wave's clusters are to get, so it cannot release anything else. */
function approvalFor({ name }: Wave, members: readonly Member[]): string {
  const lines = members.map(
    ({ proposal }) =>
      `${proposal.topology.replace(/.*\//, "")} ${proposal.workload} ${proposal.cluster} ${wantedDigest(proposal)}`,
  );
  return `${name}@${digest(lines.sort().join("\n"), 12)}`;
}

function block(state: Stop["state"], message: string, { origin }: Wave): Stop {
  return { state, problems: [problem(message, origin)] };
}
