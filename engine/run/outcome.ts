import { groupBy } from "../../support/collections.ts";
import type { Decision, Verdict } from "../../topology/decide/decide.ts";
import type { Health } from "../../topology/decide/health.ts";
import { countsOf } from "../../topology/decide/waves.ts";
import { isCurrent, type Proposal } from "../../topology/survey/proposal.ts";
import { groupChanges, type Planned } from "../report/change-groups.ts";
import type { Command, HeldRemovals, Report, ReportBuilder, State } from "../report/report.ts";
import { type Applied, proposalsOf } from "./run.ts";

const DONE: Readonly<Record<Proposal["action"], State>> = {
  add: "added",
  change: "changed",
  remove: "removed",
  none: "unchanged",
};
const SEVERITIES = {
  failed: "error",
  held: "held",
  waiting: "waiting",
  frozen: "warning",
  go: "warning",
  unchanged: "warning",
} as const;

export interface Outcome {
  readonly applied: readonly Applied[];
  readonly decision: Decision;
  readonly healthOf: (proposal: Proposal) => Health | undefined;
  readonly isInScope: (cluster: string) => boolean;
  readonly isFrozen: (cluster: string) => boolean;
}

/** Turns what was surveyed, decided and pushed into the run's report. */
export function reportOutcome(command: Command, builder: ReportBuilder, outcome: Outcome): Report {
  const { applied, decision, healthOf, isInScope } = outcome;
  const planned: Planned[] = [];
  let badInputs = 0;
  for (const { summary, verdicts, commit = summary.tip } of applied) {
    for (const { cluster, proposals, problems = [] } of summary.clusters) {
      if (!isInScope(cluster)) continue;
      // A repository that cannot be read may hold something to remove, even if nothing is wanted there.
      if (proposals.length === 0 && summary.unit.remote) builder.note("error", problems, { cluster });
      for (const proposal of proposals) {
        const { workload, topology, action, desired, handEdits } = proposal;
        if (action === "none" && desired === "") continue;
        const given = verdicts.get(proposal) as Verdict;
        // Whoever retires a cluster deletes it next, and must not take a freeze for success.
        const verdict: Verdict = command === "retire" && given.state === "frozen" ? { ...given, state: "held" } : given;
        const subject = { cluster, workload, topology };
        const health = desired === proposal.published?.digest ? healthOf(proposal) : undefined;
        builder.variants.push({
          ...subject,
          state: verdict.state === "go" ? DONE[action] : verdict.state,
          action: action === "none" ? undefined : action,
          commit,
          wave: verdict.wave,
          health: health && (health.healthy ? "healthy" : "failed"),
          handEdits: handEdits.length > 0 ? handEdits : undefined,
        });
        const isOfRepository = verdict.isRepositoryFault || problems.length > 0;
        builder.note(
          SEVERITIES[verdict.state],
          verdict.problems ?? [],
          isOfRepository ? { cluster, topology } : subject,
        );
        builder.note("warning", proposal.warnings, subject);
        if (proposal.changes && verdict.state !== "failed" && verdict.state !== "frozen")
          planned.push({ proposal, wave: verdict.wave });
        if (proposal.isBadInput) badInputs++;
      }
    }
  }
  for (const { notices, topology, workload } of decision.rollouts)
    builder.note("warning", notices, { topology, workload });
  const rollouts = afterPushes(decision.rollouts, applied, isInScope);
  return builder.build(
    command,
    {
      commits: applied.filter(({ commit }) => commit).length,
      changes: groupChanges(planned),
      heldRemovals: heldRemovalsOf(decision),
      rollouts: command === "status" ? [...rollouts, ...withoutWaves(outcome)] : rollouts,
    },
    badInputs,
  );
}

/** The waves were judged before the pushes, so those that these have reached are counted again. */
function afterPushes(
  rollouts: Decision["rollouts"],
  applied: readonly Applied[],
  isInScope: Outcome["isInScope"],
): Report["rollouts"] {
  const pushed = groupBy(
    applied.flatMap(({ commit, verdicts, summary }) =>
      (commit && rollouts.length > 0 ? proposalsOf(summary) : []).flatMap((proposal) => {
        const { state, wave } = verdicts.get(proposal) as Verdict;
        return state === "go" && isInScope(proposal.cluster) ? `${proposal.topology} ${proposal.workload} ${wave}` : [];
      }),
    ),
    (key) => key,
  );
  return rollouts.map(({ topology, workload, waves }) => ({
    topology,
    workload,
    waves: waves.map((wave) => {
      const reached = Math.min(wave.waiting, pushed.get(`${topology} ${workload} ${wave.name}`)?.length ?? 0);
      return {
        ...wave,
        waiting: wave.waiting - reached,
        published: wave.published + reached,
        unknown: wave.unknown + reached,
      };
    }),
  }));
}

export function heldRemovalsOf({ heldRemovals }: Pick<Decision, "heldRemovals">): HeldRemovals | undefined {
  const held = [...heldRemovals.values()];
  if (held.length === 0) return undefined;
  return {
    digest: held.map(({ digest }) => digest).join(""),
    removals: held.flatMap(({ removals }) =>
      removals.map(({ proposal: { cluster, workload, topology, removal }, reason }) => ({
        cluster,
        workload,
        topology,
        reason,
        objects: removal?.objects ?? [],
      })),
    ),
  };
}

/** A workload without a rollout, counted as one wave of all its clusters. */
function withoutWaves({ decision, healthOf, isFrozen, isInScope }: Outcome): Report["rollouts"] {
  const staged = new Set(decision.rollouts.map(({ topology }) => topology));
  const proposals = [...decision.verdicts.keys()].filter(
    ({ topology, cluster }) => !staged.has(topology) && isInScope(cluster),
  );
  return Array.from(groupBy(proposals, ({ topology, workload }) => `${topology} ${workload}`).values(), (group) => {
    const { topology, workload } = group[0] as Proposal;
    const counts = countsOf(
      group.map((each) => ({
        health: healthOf(each),
        isFrozen: isFrozen(each.cluster),
        isCurrent: isCurrent(each),
      })),
    );
    return {
      topology,
      workload,
      waves: [{ name: "(all)", state: "open", ...counts } as const],
    };
  });
}
