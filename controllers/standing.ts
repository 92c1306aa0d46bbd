import { reportOutcome } from "../engine/outcome.ts";
import type { Report } from "../engine/report.ts";
import { type Applied, proposalsOf, type UnitSummary } from "../engine/run.ts";
import { startReport } from "../engine/session.ts";
import { type Deciding, type Decision, freezeOf, type Verdict } from "../topology/publishing/decide.ts";
import type { Proposal } from "../topology/publishing/proposal.ts";
import type { Repository } from "./repository.ts";
import type { View } from "./view.ts";

export const NOT_READ = [{ message: "the repository has not answered yet" }];

/** Where a namespace stands. */
export interface Standing {
  readonly view: View;
  readonly report: Report;
  readonly decision: Decision;
}

/** `summaries` are those that were decided on, with a stand-in for each repository that has none. */
export function standingOf(
  view: View,
  summaries: ReadonlyMap<Repository, UnitSummary>,
  deciding: Deciding,
  decision: Decision,
): Standing {
  const builder = startReport(view.selected);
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
  return { view, decision, report: reportOutcome("status", builder, { ...deciding, applied, decision, isFrozen }) };
}

/** The Topologies with a wave whose clusters are not all healthy yet. */
export function rollingOut({ rollouts }: Decision): Set<string> {
  return new Set(
    rollouts.flatMap(({ topology, waves }) =>
      waves.some((each) => each.waiting + each.unknown + each.failed > 0) ? topology : [],
    ),
  );
}
