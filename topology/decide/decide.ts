import { groupBy } from "../../support/collections.ts";
import { type Problem, problem } from "../../support/problem.ts";
import type { Publication } from "../records/record.ts";
import type { Cluster, Topology } from "../schema/resources.ts";
import { ownerOf } from "../schema/resources.ts";
import { isPending, type Proposal } from "../survey/proposal.ts";
import type { ClusterSurvey } from "../survey/survey.ts";
import { guard } from "./guard.ts";
import type { Health } from "./health.ts";
import { membersOf, wavesOf } from "./members.ts";
import { rollbacksAmong } from "./rollback.ts";
import { advance, type RolloutReport } from "./waves.ts";

export interface Verdict {
  readonly state: "go" | "unchanged" | "failed" | "held" | "waiting" | "frozen";
  readonly problems?: readonly Problem[] | undefined;
  /** The problems are those of the whole repository. */
  readonly isRepositoryFault?: boolean | undefined;
  readonly wave?: string | undefined;
  readonly rollout?: Publication["rollout"];
  /** The digest that approved its removals. */
  readonly approval?: string | undefined;
}

export interface HeldRemoval {
  readonly proposal: Proposal;
  readonly reason: string;
}

export interface Deciding {
  readonly topologies: readonly Topology[];
  readonly clusters: ReadonlyMap<string, Cluster>;
  readonly now: number;
  /** The health of a cluster on what is published for this proposal's workload. */
  readonly healthOf: (proposal: Proposal) => Health | undefined;
  /** Clusters outside it are surveyed only so that waves can be judged. */
  readonly isInScope: (cluster: string) => boolean;
  /** Some of the Topologies' output is out of this run's sight. */
  readonly isPartial: boolean;
  /** Whether the fleet gives a cluster workloads that this run leaves out. */
  readonly hasUnseenWorkloads?: ((cluster: string) => boolean) | undefined;
  /** The run is about chosen clusters, so none of them need be in the first wave. */
  readonly mayLackFirstWave?: boolean | undefined;
  readonly approvedRemovals: ReadonlySet<string>;
  readonly approvedWaves: ReadonlySet<string>;
  readonly skipWaves: boolean;
  /** Why a change must wait a little longer, whatever else is decided. */
  readonly delayOf?: ((proposal: Proposal) => string | undefined) | undefined;
}

export interface Decision {
  readonly verdicts: Map<Proposal, Verdict>;
  /** By Topology. */
  readonly heldRemovals: ReadonlyMap<string, { readonly digest: string; readonly removals: readonly HeldRemoval[] }>;
  readonly rollouts: readonly RolloutReport[];
}

const GO: Verdict = { state: "go" };
const UNCHANGED: Verdict = { state: "unchanged" };

/** Says which proposals go ahead now. It is a pure function of the summaries, so any run reaches the same place. */
export function decide(summaries: readonly ClusterSurvey[], deciding: Deciding): Decision {
  const all = summaries.flatMap(({ proposals }) => proposals);
  const verdicts = new Map(all.map((proposal) => [proposal, firstVerdict(proposal, deciding)]));
  const heldRemovals = new Map<string, { digest: string; removals: HeldRemoval[] }>();
  const rollouts: RolloutReport[] = [];
  const amend = (proposal: Proposal, change: Partial<Verdict>): void => {
    verdicts.set(proposal, { ...(verdicts.get(proposal) as Verdict), ...change });
  };
  const goes = (proposal: Proposal): boolean => verdicts.get(proposal)?.state === "go";
  const unseen = deciding.isPartial ? Infinity : summaries.filter(({ problems }) => problems?.length).length;

  for (const [owner, proposals] of groupBy(all, ({ topology }) => topology)) {
    const topology = deciding.topologies.find((each) => ownerOf(each) === owner);
    const waves = topology && wavesOf(topology, [...deciding.clusters.values()]);
    for (const proposal of proposals) {
      const problems = waves?.undecided.get(proposal.cluster);
      if (problems && goes(proposal)) amend(proposal, { state: "failed", problems });
    }
    const workloads = waves
      ? Array.from(groupBy(proposals, ({ workload }) => workload).values(), (group) =>
          membersOf(group, waves, { ...deciding, isFrozen: (name) => freezeOf(name, deciding) !== undefined }),
        ).filter((members) => members.length > 0)
      : [];
    // With later waves out of sight, a first rollout that has finished looks like one that has not.
    const rollbacks = new Set(
      workloads.flatMap(rollbacksAmong).filter(({ action }) => action !== "remove" || unseen === 0),
    );

    const { reasons, digest, isApproved } = guard(
      proposals.filter((each) => each.removal && goes(each) && deciding.isInScope(each.cluster)),
      {
        policy: topology?.spec.removal,
        unseen,
        hasUnseenWorkloads: deciding.hasUnseenWorkloads ?? (() => false),
        rollbacks,
        approvals: deciding.approvedRemovals,
        logged: summaries.flatMap(({ removals }) => removals),
      },
    );
    for (const [proposal, reason] of reasons) {
      amend(
        proposal,
        isApproved ? { approval: digest } : { state: "held", problems: [problem(`${reason}, which needs approval`)] },
      );
    }
    if (reasons.size > 0 && !isApproved) {
      heldRemovals.set(owner, {
        digest,
        removals: Array.from(reasons, ([proposal, reason]) => ({ proposal, reason })),
      });
    }

    for (const members of workloads) {
      const { report, outcomes } = advance(members, { ...deciding, waves: waves?.waves ?? [], rollbacks, goes });
      rollouts.push(report);
      for (const [proposal, outcome] of outcomes) amend(proposal, outcome);
    }
  }

  for (const proposal of all) {
    const delay = goes(proposal) ? deciding.delayOf?.(proposal) : undefined;
    if (delay) amend(proposal, { state: "waiting", problems: [problem(delay)] });
  }
  for (const { proposals } of summaries) keepTogether(proposals, verdicts);
  return { verdicts, heldRemovals, rollouts };
}

/** The verdict on a proposal by itself, before the guard and the waves. */
export function firstVerdict(proposal: Proposal, deciding: Pick<Deciding, "clusters" | "now">): Verdict {
  if (proposal.obstacle) return proposal.obstacle;
  if (!isPending(proposal)) return UNCHANGED;
  const freeze = freezeOf(proposal.cluster, deciding);
  return freeze ? { state: "frozen", problems: [freeze] } : GO;
}

export function freezeOf(name: string, { clusters, now }: Pick<Deciding, "clusters" | "now">): Problem | undefined {
  const freeze = clusters.get(name)?.spec.freeze;
  if (!freeze || (freeze.until && Date.parse(freeze.until) <= now)) return undefined;
  return problem(`the cluster is frozen${freeze.until ? ` until ${freeze.until}` : ""}: ${freeze.reason}`);
}

/** A rename or a move is one commit, or none. */
export function keepTogether(proposals: readonly Proposal[], verdicts: Map<Proposal, Verdict>): void {
  for (const proposal of proposals) {
    const verdict = verdicts.get(proposal);
    if (!proposal.boundTo?.length || verdict?.state !== "go") continue;
    const partner = proposals.find(
      (each) => proposal.boundTo?.includes(each.workload) && verdicts.get(each)?.state !== "go",
    );
    if (!partner) continue;
    const state = verdicts.get(partner)?.state === "waiting" ? "waiting" : "held";
    const message = `this changes only in one commit with workload ${partner.workload}, since resources may move between them`;
    verdicts.set(proposal, { ...verdict, state, problems: [problem(message)] });
    keepTogether(proposals, verdicts);
  }
}
