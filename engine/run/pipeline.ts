import { problem } from "../../support/problem.ts";
import type { Approvals } from "../../topology/decide/decide.ts";
import { needsHealth } from "../../topology/decide/rollout.ts";
import { isPending } from "../../topology/survey/proposal.ts";
import { branchesOf, type RemoteFor } from "../load/branches.ts";
import { CURRENT_JOB } from "../load/job-age.ts";
import type { Progress } from "../load/session.ts";
import type { HeldRemovals, Report } from "../report/report.ts";
import { apply } from "./apply.ts";
import { decideRun, type RunDecision } from "./decide.ts";
import { observe } from "./observe.ts";
import { heldRemovalsOf, reportRun } from "./report.ts";
import { requireKnownNames } from "./retired-names.ts";
import { clustersToRead, type Run } from "./run.ts";
import { surveyBranch } from "./survey.ts";

/** How the pipeline keeps in touch with the person who started it. */
export interface Dialogue {
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  /** Is asked about held removals, and says whether they may go ahead. */
  readonly confirmRemovals?: ((held: HeldRemovals) => Promise<boolean>) | undefined;
}

/**
 * Takes a resolved fleet through the remaining steps: survey, observe, decide, apply and report. The controller takes
 * the same steps, but repeats each only for the branches that an event has outdated.
 */
export async function runPipeline(
  run: Run,
  remoteFor: RemoteFor,
  approvals: Approvals,
  { onProgress, confirmRemovals }: Dialogue = {},
): Promise<Report> {
  const forEach = <T, R>(step: Progress["step"], items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> => {
    let done = 0;
    return Promise.all(
      items.map((item) => work(item).finally(() => onProgress?.({ step, done: ++done, total: items.length }))),
    );
  };
  const branches = branchesOf(clustersToRead(run), remoteFor);
  const surveys = await forEach("survey", branches, (branch) => surveyBranch(run, branch));
  const clusters = surveys.flatMap((each) => each.clusters);
  if (run.command === "retire") requireKnownNames(run.scope, clusters);
  const hasChanges = clusters.some(({ proposals }) => proposals.some(isPending));
  const [observed, { outdated, warnings }] = await Promise.all([
    observe(run, surveys, run.command === "status" ? () => true : needsHealth(clusters, run.scope, run.clock())),
    hasChanges ? run.askJobAge() : CURRENT_JOB,
  ]);

  const decideWith = (removals: readonly string[], obstacles = outdated): RunDecision =>
    decideRun(run, surveys, {
      health: observed.health,
      outdated: obstacles,
      approvals: { ...approvals, removals },
      delayOf: () => undefined,
    });
  const notices = { healthProblems: observed.problems, devices: observed.devices, warnings };
  const unapplied = (decision: RunDecision): Report =>
    reportRun(
      run,
      surveys.map((survey) => ({ survey, verdicts: decision.verdicts })),
      decision,
      notices,
    );
  let decision = decideWith(approvals.removals);
  if (
    run.isWriting &&
    run.overrides.strict &&
    unapplied(decision).problems.some(({ severity }) => severity === "warning")
  )
    return unapplied(
      decideWith(approvals.removals, [problem("with --strict, nothing is written until the warnings are mended")]),
    );
  const held = run.isWriting ? heldRemovalsOf(decision) : undefined;
  if (held?.digest && (await confirmRemovals?.(held))) decision = decideWith([...approvals.removals, held.digest]);

  if (!run.isWriting) return unapplied(decision);
  return reportRun(run, await forEach("push", surveys, (survey) => apply(run, survey, decision)), decision, notices);
}
