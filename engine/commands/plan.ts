import { withRevision } from "../load/revision.ts";
import { Session } from "../load/session.ts";
import { EXIT, type Report } from "../report/report.ts";
import { planAgainst } from "./plan-against.ts";
import { type RepositoryOptions, runOnce } from "./repositories.ts";

export interface PlanOptions extends RepositoryOptions {
  /** Compare with this git revision of the fleet, and not with the clusters' repositories. */
  readonly against?: string | undefined;
  /** Give exit code 5 when there are changes. */
  readonly exitCode?: boolean | undefined;
}

/** Reports what `publish` would change. It writes to no repository. */
export async function plan(options: PlanOptions): Promise<Report> {
  const { against } = options;
  const report = await Session.report("plan", options, (session) =>
    against === undefined
      ? runOnce("plan", session, options)
      : withRevision(session, against, (locate) => planAgainst(session, locate)),
  );
  const hasChanges = report.variants.some(({ action, state }) => action !== undefined || state === "orphaned");
  return options.exitCode && hasChanges && report.exitCode === EXIT.done
    ? { ...report, exitCode: EXIT.changed }
    : report;
}
