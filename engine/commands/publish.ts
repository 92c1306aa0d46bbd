import { setTimeout as sleep } from "node:timers/promises";
import { fault } from "../../support/problem.ts";
import { Session } from "../load/session.ts";
import { countStates, EXIT, type HeldRemovals, isDone, type Report } from "../report/report.ts";
import type { Dialogue } from "../run/pipeline.ts";
import type { RepositoryOptions } from "./repositories.ts";
import { runOnce } from "./repositories.ts";

export interface PublishOptions extends RepositoryOptions, Dialogue {
  /** Stay until every wave has been published, or something needs a person. */
  readonly wait?: boolean | undefined;
  /** The seconds to wait at most; no limit by default. */
  readonly timeout?: number | undefined;
}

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
    const deadline = Date.now() + (options.timeout ?? Infinity) * 1000;
    const approveRemovals = [...(options.approveRemovals ?? [])];
    const confirmRemovals = async (held: HeldRemovals): Promise<boolean> => {
      const isApproved = (await options.confirmRemovals?.(held)) ?? false;
      if (isApproved && held.digest) approveRemovals.push(held.digest);
      return isApproved;
    };
    const round = () =>
      runOnce(
        command,
        session,
        { ...options, approveRemovals, confirmRemovals } as PublishOptions,
        session.load(command !== "retire" || !options.topology),
      );
    if (
      command === "retire" &&
      !options.topology &&
      !options.workload &&
      !options.cluster &&
      options.selector === undefined
    )
      throw fault("say what to retire, with --topology, --workload, --cluster or --selector");
    let report = await round();
    for (let pause = 500; options.wait && report.exitCode === EXIT.waiting && Date.now() < deadline; pause *= 1.5) {
      const message = report.problems.find(({ severity }) => severity === "waiting")?.message;
      options.onProgress?.({
        step: "wait",
        done: report.variants.length - report.counts.waiting,
        total: report.variants.length,
        message,
      });
      await sleep(Math.min(pause, MAX_POLL_MS, deadline - Date.now()));
      // The fleet is read again, since sites report through their Cluster documents.
      const next = await round();
      if (next.commits > 0) pause = 500;
      report = continued(report, next);
    }
    return report;
  });
}

/** A later round's report, in which what earlier rounds published still counts as published by this run. */
function continued(earlier: Report, later: Report): Report {
  const keyOf = ({ cluster, workload }: Report["variants"][number]): string => `${cluster}/${workload}`;
  const variants = new Map(later.variants.map((each) => [keyOf(each), each]));
  for (const each of earlier.variants) {
    if (isDone(each) && (variants.get(keyOf(each))?.state ?? "unchanged") === "unchanged")
      variants.set(keyOf(each), each);
  }
  return {
    ...later,
    variants: [...variants.values()],
    counts: countStates(variants.values()),
    commits: earlier.commits + later.commits,
  };
}
