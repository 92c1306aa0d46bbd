import { problem } from "../../support/problem.ts";
import { lastPublication, type Published } from "../records/published.ts";
import { obstructed } from "./proposal.ts";
import { type ClusterSurvey, conflictPolicyOf, type Surveying } from "./survey.ts";

/** Topovar's later commits pass the mark on, since only a branch's tip is ever read. */
export const REVERTED_TRAILER = "Topovar-Reverted:";
const MARK = new RegExp(`^(?:This reverts commit|${REVERTED_TRAILER}) ([0-9a-f]{40})`, "gm");

/** `git revert` takes the record back with the output, so its message is all that tells of it. */
export function revertedBy(message: string): string[] {
  return Array.from(message.matchAll(MARK), ([, commit]) => commit as string);
}

/** Holds the changes that would bring back what `commit` had, which is `undone`. */
export function holdReverted(
  summary: ClusterSurvey,
  commit: string,
  undone: Published,
  surveying: Surveying,
): ClusterSurvey {
  const proposals = summary.proposals.map((proposal) => {
    const { workload, desired, topology } = proposal;
    const wasUndone =
      desired !== undefined &&
      lastPublication(undone, workload)?.digest === desired &&
      proposal.published?.digest !== desired;
    if (!wasUndone || conflictPolicyOf(topology, surveying) === "take-new") return proposal;
    const message = `a person reverted this change (commit ${commit.slice(0, 7)}); change the source, or pass --on-conflict take-new`;
    return { ...obstructed(proposal, "held", [problem(message)]), reverted: commit };
  });
  return { ...summary, proposals };
}
