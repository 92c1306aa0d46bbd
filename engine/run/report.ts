import { compareText, groupBy } from "../../support/collections.ts";
import { type Problem, problem } from "../../support/problem.ts";
import type { DecideOptions, Decision } from "../../topology/decide/decide.ts";
import { freezeOf } from "../../topology/decide/freeze.ts";
import { countsOf } from "../../topology/decide/progress.ts";
import type { Verdict } from "../../topology/decide/verdict.ts";
import { ABSENT } from "../../topology/records/record.ts";
import { ownerOf } from "../../topology/schema/resources.ts";
import { assignmentOf } from "../../topology/stamping/assign.ts";
import { type Action, isChange, isPublished, type Proposal } from "../../topology/survey/proposal.ts";
import type { Scope } from "../../topology/survey/scope.ts";
import { groupChanges } from "../report/change-groups.ts";
import { type HeldRemovals, type Report, ReportBuilder, type State } from "../report/report.ts";
import type { Applied } from "./apply.ts";
import type { RunDecision } from "./decide.ts";
import { type Observed, UNREADABLE } from "./observed.ts";
import type { Run } from "./run.ts";

const DONE: Readonly<Record<Action, State>> = { add: "added", change: "changed", remove: "removed" };
const SEVERITIES = { failed: "error", held: "held", waiting: "waiting", frozen: "warning" } as const;

/** What the run could not find out. */
interface Notices {
  readonly healthProblems: Observed["problems"];
  readonly devices?: Observed["devices"];
  readonly warnings: readonly Problem[];
}

/** Turns what was surveyed, decided and pushed into the run's report. */
export function reportRun(
  run: Run,
  applied: readonly Applied[],
  decision: RunDecision,
  { healthProblems, devices = new Map(), warnings }: Notices,
): Report {
  const { scope } = run;
  const command = run.command === "reconcile" ? "status" : run.command;
  const builder = new ReportBuilder(scope);
  builder.note("warning", warnings);
  for (const [cluster, problems] of healthProblems) {
    const explained = problems.map(({ message, at }) => problem(`health is unknown: ${message}`, at));
    builder.note("warning", explained, { cluster });
  }
  const reported = [...devices.values()].sort((a, b) => compareText(a.report.cluster, b.report.cluster));
  for (const { report, warnings } of reported) builder.note("warning", warnings, { cluster: report.cluster });
  for (const topology of scope.suspended) {
    const notice = problem("this Topology is suspended, and is left as it is", topology.origin);
    builder.note("warning", [notice], { topology: ownerOf(topology) });
  }
  const outcomes = applied.flatMap((each) => noteBranch(builder, each, decision.options, run.command === "status"));
  if (command === "retire") noteRetirement(builder, outcomes, scope);
  for (const { held, warnings, topology, workload } of decision.rollouts) {
    builder.note("held", held, { topology, workload });
    builder.note("warning", warnings, { topology, workload });
  }

  const planned = outcomes.flatMap(({ proposal, verdict: { state, wave } }) =>
    isChange(proposal) && proposal.changes && state !== "failed" && state !== "frozen"
      ? { proposal: { ...proposal, changes: proposal.changes }, wave }
      : [],
  );
  const rollouts = afterPushes(decision.rollouts, run.isWriting ? outcomes : []);
  const rest = {
    commits: applied.filter(({ commit }) => commit).length,
    changes: groupChanges(planned),
    heldRemovals: heldRemovalsOf(decision),
    rollouts: command === "status" ? [...rollouts, ...withoutWaves(outcomes, decision)] : rollouts,
    devices: reported.length > 0 ? reported.map(({ report }) => report) : undefined,
    labels: run.isWriting ? undefined : Object.fromEntries(scope.clusters.map(({ name, labels }) => [name, labels])),
  };
  return builder.build(
    command,
    rest,
    outcomes.filter(({ proposal }) => proposal.kind === "unrendered" && proposal.isBadInput).length,
  );
}

/** A proposal of the run, and what became of it. */
interface Outcome {
  readonly proposal: Proposal;
  readonly verdict: Verdict;
}

/** Notes the variants and problems of the branch's clusters that the run covers. */
function noteBranch(
  builder: ReportBuilder,
  applied: Applied,
  { scope, health }: DecideOptions,
  isStatus: boolean,
): Outcome[] {
  const { survey, verdicts, commit = survey.tips.branch } = applied;
  return survey.clusters.flatMap(({ cluster, proposals, problems, warnings }) => {
    builder.note("error", applied.stateProblems ?? [], { cluster });
    if (!scope.hasCluster(cluster)) return [];
    // A repository that cannot be read may hold something to remove, even if nothing is wanted there.
    const isTold = proposals.some((each) => each.kind === "unrendered" && each.problems === problems);
    if (!isTold) builder.note("error", problems, { cluster });
    builder.note("warning", [...warnings, ...(applied.warnings ?? [])], { cluster });
    const variants = proposals.filter((each) => each.kind !== "current" || each.digest !== ABSENT);
    return variants.map((proposal) => {
      const { workload, topology, handEdits } = proposal;
      const subject = { cluster, workload, topology };
      const verdict = verdicts.of(proposal);
      const action = isChange(proposal) ? proposal.action : undefined;
      const seen = isPublished(proposal) ? health.get(proposal.id) : undefined;
      builder.variants.push({
        ...subject,
        state: verdict.state === "go" ? DONE[action as Action] : verdict.state,
        action,
        commit,
        wave: verdict.wave,
        health: seen?.healthy === undefined ? undefined : seen.healthy ? "healthy" : "failed",
        handEdits: handEdits.length > 0 ? handEdits : undefined,
      });
      if ("problems" in verdict) {
        const isOfRepository = verdict.problems === problems || verdict.problems === applied.problems;
        builder.note(SEVERITIES[verdict.state], verdict.problems, isOfRepository ? { cluster, topology } : subject);
      }
      if (isStatus && seen && "reason" in seen && seen !== UNREADABLE)
        builder.note("warning", [problem(`health is unknown: ${seen.reason}`)], subject);
      builder.note("warning", proposal.warnings, subject);
      builder.noteEffects(proposal.kind === "unrendered" ? undefined : proposal.effects, subject);
      return { proposal, verdict };
    });
  });
}

function noteRetirement(builder: ReportBuilder, outcomes: readonly Outcome[], { assignments }: Scope): void {
  if (outcomes.length === 0 && !builder.has("error"))
    builder.note("warning", [problem("nothing that is published matches, so there is nothing to retire")]);
  for (const { proposal } of outcomes) {
    if (assignmentOf(assignments, proposal.cluster, proposal.workload))
      builder.note("warning", [problem("the fleet still asks for this, so the next publish adds it again")], proposal);
  }
}

/** The waves were judged before the pushes, so the clusters that these have reached are counted again. */
function afterPushes(rollouts: Decision["rollouts"], outcomes: readonly Outcome[]): Report["rollouts"] {
  const pushed = groupBy(
    outcomes.filter(({ proposal, verdict }) => verdict.state === "go" && verdict.wave && !isPublished(proposal)),
    ({ proposal, verdict }) => `${proposal.topology} ${proposal.workload} ${verdict.wave}`,
  );
  return rollouts.map(({ topology, workload, waves }) => ({
    topology,
    workload,
    waves: waves.map((wave) => {
      const reached = pushed.get(`${topology} ${workload} ${wave.name}`)?.length ?? 0;
      return {
        ...wave,
        waiting: wave.waiting - reached,
        published: wave.published + reached,
        unknown: wave.unknown + reached,
      };
    }),
  }));
}

export function heldRemovalsOf({ heldRemovals }: Decision): HeldRemovals | undefined {
  const held = [...heldRemovals.values()];
  if (held.length === 0) return undefined;
  return { digest: held.map(({ digest }) => digest).join(""), removals: held.flatMap(({ removals }) => removals) };
}

/** A workload without a rollout, counted as one wave of all its clusters. */
function withoutWaves(outcomes: readonly Outcome[], { options }: RunDecision): Report["rollouts"] {
  const proposals = outcomes.flatMap(({ proposal }) =>
    options.scope.topologyNamed(proposal.topology)?.spec.rollout ? [] : proposal,
  );
  return Array.from(groupBy(proposals, ({ topology, workload }) => `${topology} ${workload}`).values(), (group) => {
    const { topology, workload } = group[0] as Proposal;
    const counts = countsOf(
      group.map((each) => ({
        health: options.health.get(each.id),
        isFrozen: freezeOf(each.cluster, options) !== undefined,
        isCurrent: isPublished(each),
      })),
    );
    return { topology, workload, waves: [{ name: "(all)", state: "open", ...counts } as const] };
  });
}
