import type { GitClient } from "../../repositories/git/client.ts";
import { problem } from "../../support/problem.ts";
import { type Deciding, firstVerdict, type Verdict } from "../../topology/decide/decide.ts";
import { ownerOf, owns } from "../../topology/schema/resources.ts";
import { assignmentOf } from "../../topology/stamping/assign.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import type { Surveying } from "../../topology/survey/survey.ts";
import type { Selected } from "../load/session.ts";

/** What a Topology published and the fleet no longer wants there. What failed to render is still wanted. */
export function unwanted({ topologies, assignments, hasWorkload }: Selected): Surveying["removerOf"] {
  return (cluster, { workload, owner }) => {
    if (!hasWorkload(workload) || assignmentOf(assignments, cluster, workload)) return undefined;
    const topology = topologies.find((each) => owns(each, owner));
    return topology && ownerOf(topology);
  };
}

export function hasUnseenWorkloads({ assignments, topologies, hasWorkload }: Selected, cluster: string): boolean {
  const assigned = assignments.byCluster.get(cluster) ?? [];
  return assigned.some(({ workload }) => !hasWorkload(workload.name) || !topologies.includes(workload.topology));
}

/** The guard and the waves have not seen a change that only a lost race brought up, so one that needs them waits. */
export function verdictOnNew(deciding: Pick<Deciding, "clusters" | "topologies">): (proposal: Proposal) => Verdict {
  return (proposal) => {
    const verdict = firstVerdict(proposal, { ...deciding, now: Date.now() });
    const isStaged = deciding.topologies.some((each) => each.spec.rollout && ownerOf(each) === proposal.topology);
    if (verdict.state !== "go" || (!proposal.removal && !isStaged)) return verdict;
    return { state: "waiting", problems: [problem("the repository changed during the run; run again")] };
  };
}

export function keepIn(git: GitClient): Surveying["keep"] {
  return (text, id) => git.writer.keep(text, id);
}
