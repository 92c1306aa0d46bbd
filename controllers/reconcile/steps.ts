import { CURRENT_JOB } from "../../engine/load/job-age.ts";
import type { Report } from "../../engine/report/report.ts";
import type { Applied } from "../../engine/run/apply.ts";
import { decideRun, type RunDecision } from "../../engine/run/decide.ts";
import { reportRun } from "../../engine/run/report.ts";
import { createRun, type Run, type RunSetup } from "../../engine/run/run.ts";
import { type BranchSurvey, proposalsOf, unreadableBranch } from "../../engine/run/survey.ts";
import type { DecideOptions, Decision } from "../../topology/decide/decide.ts";
import { Verdicts } from "../../topology/decide/verdict.ts";
import type { BranchWorker } from "./branch-worker.ts";
import { approvalsOf, type NamespaceSnapshot } from "./snapshot.ts";

const NOT_READ = [{ message: "the repository has not answered yet" }];

/** Where a namespace stands. */
export interface NamespaceResult {
  readonly snapshot: NamespaceSnapshot;
  readonly report: Report;
  readonly decision: Decision;
}

/** The controller overrides no safeguard, and the API server always has the latest fleet. */
export function runFor(
  { scope }: NamespaceSnapshot,
  { destination, healthSource, clock, stamping }: Pick<RunSetup, "destination" | "healthSource" | "clock" | "stamping">,
): Run {
  const askJobAge = async () => CURRENT_JOB;
  return createRun({
    command: "reconcile",
    scope,
    destination,
    healthSource,
    clock,
    stamping,
    overrides: {},
    askJobAge,
  });
}

/** A branch whose survey is not ready counts as unreadable. */
export function surveysOf(run: Run, workers: readonly BranchWorker[]): Map<BranchWorker, BranchSurvey> {
  return new Map(workers.map((each) => [each, each.survey ?? unreadableBranch(run, each.branch, NOT_READ)]));
}

export function decideNamespace(
  run: Run,
  snapshot: NamespaceSnapshot,
  surveys: ReadonlyMap<BranchWorker, BranchSurvey>,
  delayOf: DecideOptions["delayOf"],
): RunDecision {
  const health = new Map([...surveys.keys()].flatMap(({ observed }) => [...(observed?.health ?? [])]));
  return decideRun(run, [...surveys.values()], { health, approvals: approvalsOf(snapshot), outdated: [], delayOf });
}

export function reportNamespace(
  run: Run,
  surveys: ReadonlyMap<BranchWorker, BranchSurvey>,
  decision: RunDecision,
): Report {
  const applied = Array.from(surveys, ([worker, survey]): Applied => {
    if (worker.failedPush) return worker.failedPush;
    // The controller reports what is so. A change that may go has not been pushed yet.
    const verdicts = new Verdicts();
    for (const proposal of proposalsOf(survey)) {
      const verdict = decision.verdicts.of(proposal);
      const isSettled = worker.survey && verdict.state !== "go";
      verdicts.set(proposal, isSettled ? verdict : { state: "waiting", problems: NOT_READ }, verdict.wave);
    }
    return { survey, verdicts };
  });
  const healthProblems = new Map([...surveys.keys()].flatMap(({ observed }) => [...(observed?.problems ?? [])]));
  return reportRun(run, applied, decision, { healthProblems, warnings: [] });
}

/** The Topologies with a wave whose clusters are not all healthy yet. */
export function rollingOut({ rollouts }: Decision): Set<string> {
  return new Set(
    rollouts.flatMap(({ topology, waves }) =>
      waves.some((each) => each.waiting + each.unknown + each.failed > 0) ? topology : [],
    ),
  );
}
