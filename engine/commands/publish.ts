import { setTimeout as sleep } from "node:timers/promises";
import { describeProblem, fault } from "../../support/problem.ts";
import type { Subject } from "../../topology/survey/proposal.ts";
import { type Progress, Session } from "../load/session.ts";
import {
  abortedReport,
  byClusterAndWorkload,
  countStates,
  EXIT,
  type HeldRemovals,
  isDone,
  type Report,
} from "../report/report.ts";
import { type Dialogue, runPipeline } from "../run/pipeline.ts";
import { approvalsIn, type RepositoryOptions, runOnce, startRun } from "./repositories.ts";

export interface PublishOptions extends RepositoryOptions, Dialogue {
  /** Stay until every wave has been published, or something needs a person. */
  readonly wait?: boolean | undefined;
  /** The seconds to wait at most; no limit by default. */
  readonly timeout?: number | undefined;
}

const FIRST_POLL_MS = 500;
const MAX_POLL_MS = 15_000;

/** Commits each changed variant to its cluster's repository, and pushes. */
export function publish(options: PublishOptions): Promise<Report> {
  return runUntilDone("publish", options);
}

/** Removes the output of the given Topologies, workloads or clusters, under the removal guard. */
export function retire(options: PublishOptions): Promise<Report> {
  return runUntilDone("retire", options);
}

/** Reports waves, health and hand edits. It writes to no repository. */
export function status(options: RepositoryOptions): Promise<Report> {
  return Session.report("status", options, (session) => runOnce("status", session, options));
}

function runUntilDone(command: "publish" | "retire", options: PublishOptions): Promise<Report> {
  return Session.report(command, options, async (session) => {
    const { topology, workload, cluster, selector } = options;
    if (command === "retire" && !topology && !workload && !cluster && selector === undefined)
      throw fault("say what to retire, with --topology, --workload, --cluster or --selector");
    const deadline = performance.now() + (options.timeout ?? Infinity) * 1000;
    // The fleet and its blueprints are read once, so every wave gets the same revision.
    const fleet = session.load(command === "publish" || !topology);
    const { run, remoteFor, reports } = await startRun(command, session, options, fleet);
    const approveRemovals = [...(options.approveRemovals ?? [])];
    const confirmRemovals = async (held: HeldRemovals): Promise<boolean> => {
      const isApproved = (await options.confirmRemovals?.(held)) ?? false;
      if (isApproved && held.digest) approveRemovals.push(held.digest);
      return isApproved;
    };
    const round = (): Promise<Report> =>
      runPipeline(run, remoteFor, approvalsIn({ ...options, approveRemovals }), { ...options, confirmRemovals });
    const nextRound = async (): Promise<Report> => {
      reports.reread();
      return round();
    };

    let report = await round();
    for (
      let pause = FIRST_POLL_MS;
      options.wait && report.exitCode === EXIT.waiting && performance.now() < deadline;
    ) {
      options.onProgress?.(progressOf(report));
      await sleep(Math.min(pause, MAX_POLL_MS, deadline - performance.now()));
      const next = await nextRound().catch((error) => failedRound(report, error));
      pause = next.commits > 0 ? FIRST_POLL_MS : pause * 1.5;
      report = continued(report, next);
    }
    return report;
  });
}

function progressOf({ problems, variants, counts }: Report): Progress {
  const message = problems.find(({ severity }) => severity === "waiting")?.message;
  return { step: "wait", done: variants.length - counts.waiting, total: variants.length, message };
}

/** Earlier rounds may have pushed, so the exit code is not the one that says nothing was written. */
function failedRound(earlier: Report, error: unknown): Report {
  return { ...earlier, exitCode: EXIT.failed, commits: 0, problems: abortedReport(earlier.command, error).problems };
}

/** A later round's report, with what earlier rounds have pushed and the warnings that came with it. */
function continued(earlier: Report, later: Report): Report {
  const keyOf = ({ cluster, workload }: Partial<Subject>): string => `${cluster}/${workload}`;
  const pushed = new Map(earlier.variants.filter(isDone).map((each) => [keyOf(each), each]));
  const variants = new Map(
    [...later.variants, ...pushed.values(), ...later.variants.filter(isDone)].map((each) => [keyOf(each), each]),
  );
  const said = new Set(later.problems.map(describeProblem));
  const warnings = earlier.problems.filter(
    (each) =>
      each.severity === "warning" &&
      !said.has(describeProblem(each)) &&
      each.clusters.some((cluster) => pushed.has(keyOf({ cluster, workload: each.workload }))),
  );
  return {
    ...later,
    variants: [...variants.values()].sort(byClusterAndWorkload),
    counts: countStates(variants.values()),
    commits: earlier.commits + later.commits,
    problems: [...later.problems, ...warnings],
  };
}
