import { problem } from "../../support/problem.ts";
import type { Published } from "../records/published.ts";
import { lastPublication } from "../records/published.ts";
import { blocked, isPublished, wantedDigest } from "./proposal.ts";
import type { ClusterSurvey, SurveyOptions } from "./survey.ts";
import { conflictPolicyOf } from "./survey.ts";

/** Topovar's later commits pass the mark on, since only a branch's tip is ever read. */
export const REVERTED_TRAILER = "Topovar-Reverted:";
const MARK = new RegExp(`^(?:This reverts commit|${REVERTED_TRAILER}) ([0-9a-f]{40})`, "gm");

/** `git revert` takes the record back with the output, so its message is all that tells of it. */
export function revertedBy(message: string): string[] {
  return Array.from(message.matchAll(MARK), ([, commit]) => commit as string);
}

/** Holds the changes that would bring back what `commit` had, which is `undone`. */
export function holdReverted(
  survey: ClusterSurvey,
  commit: string,
  undone: Published,
  options: SurveyOptions,
): ClusterSurvey {
  const proposals = survey.proposals.map((proposal) => {
    const wasUndone =
      !isPublished(proposal) && lastPublication(undone, proposal.workload)?.digest === wantedDigest(proposal);
    if (!wasUndone || conflictPolicyOf(proposal.topology, options) === "take-new") return proposal;
    const message = `a person reverted this change (commit ${commit.slice(0, 7)}); change the source, or pass --on-conflict take-new`;
    return blocked(proposal, "held", [problem(message)]);
  });
  return { ...survey, proposals };
}
