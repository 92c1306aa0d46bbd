import { startReport } from "../../engine/load/session.ts";
import type { Report } from "../../engine/report/report.ts";
import { reportOutcome } from "../../engine/run/outcome.ts";
import { type Applied, type BranchSurvey, proposalsOf } from "../../engine/run/run.ts";
import { type Deciding, type Decision, freezeOf, type Verdict } from "../../topology/decide/decide.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import type { BranchWorker } from "./branch-worker.ts";
import type { NamespaceSnapshot } from "./snapshot.ts";

export const NOT_READ = [{ message: "the repository has not answered yet" }];

/** Where a namespace stands. */
export interface NamespaceResult {
  readonly snapshot: NamespaceSnapshot;
  readonly report: Report;
  readonly decision: Decision;
}

/** `summaries` are those that were decided on, with a stand-in for each repository that has none. */
export function resultOf(
  snapshot: NamespaceSnapshot,
  summaries: ReadonlyMap<BranchWorker, BranchSurvey>,
  deciding: Deciding,
  decision: Decision,
): NamespaceResult {
  const builder = startReport(snapshot.selected);
  const applied = Array.from(summaries, ([repository, summary]): Applied => {
    for (const [cluster, problems] of repository.observed?.problems ?? [])
      builder.note("warning", problems, { cluster });
    const verdictOn = (proposal: Proposal): Verdict => {
      const verdict = decision.verdicts.get(proposal) as Verdict;
      return repository.summary && verdict.state !== "go" ? verdict : { state: "waiting", problems: NOT_READ };
    };
    return (
      repository.failedPush ?? {
        summary,
        verdicts: new Map(proposalsOf(summary).map((each) => [each, verdictOn(each)])),
      }
    );
  });
  const isFrozen = (name: string): boolean => freezeOf(name, deciding) !== undefined;
  return { snapshot, decision, report: reportOutcome("status", builder, { ...deciding, applied, decision, isFrozen }) };
}

/** The Topologies with a wave whose clusters are not all healthy yet. */
export function rollingOut({ rollouts }: Decision): Set<string> {
  return new Set(
    rollouts.flatMap(({ topology, waves }) =>
      waves.some((each) => each.waiting + each.unknown + each.failed > 0) ? topology : [],
    ),
  );
}
