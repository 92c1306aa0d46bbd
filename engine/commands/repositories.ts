import { existsSync } from "node:fs";
import pLimit from "p-limit";
import { GitDestination, type Prepare } from "../../repositories/destinations/git.ts";
import type { GitRunner } from "../../repositories/git/git.ts";
import { ensureBareRepository } from "../../repositories/git/local.ts";
import { fault } from "../../support/problem.ts";
import { serial } from "../../support/timing.ts";
import type { Approvals } from "../../topology/decide/decide.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import type { Scope } from "../../topology/survey/scope.ts";
import { localContexts } from "../health/local-contexts.ts";
import { SiteReports } from "../health/site-reports.ts";
import { healthSource } from "../health/sources.ts";
import { declaredRemote, localRemote, type RemoteFor, requireSeparateFolders } from "../load/branches.ts";
import { requireFolderOrNothing } from "../load/folders.ts";
import { askJobAge, CURRENT_JOB, type JobAge } from "../load/job-age.ts";
import type { FleetOptions, Session } from "../load/session.ts";
import type { Report } from "../report/report.ts";
import { runPipeline } from "../run/pipeline.ts";
import { createRun, type Overrides, type Run, type RunCommand, stampingLimit } from "../run/run.ts";

export interface RepositoryOptions extends FleetOptions, Overrides {
  /** Use the bare repositories `<local>/<cluster>.git` in place of the Clusters' own. Publishing makes missing ones. */
  readonly local?: string | undefined;
  /** Digests of held removals that may go ahead. */
  readonly approveRemovals?: readonly string[] | undefined;
  /** Waves that may start, each as `NAME@DIGEST`. */
  readonly approveWave?: readonly string[] | undefined;
  /** Halts to lift, each as `WAVE@DIGEST`. */
  readonly resume?: readonly string[] | undefined;
}

/** A run on the clusters' git repositories, and the way to each. */
export interface GitRun {
  readonly run: Run;
  readonly remoteFor: RemoteFor;
  readonly reports: SiteReports;
}

/** The pipeline's first two steps, load and resolve, for a command that reads the clusters' repositories. */
export async function startRun(
  command: RunCommand,
  session: Session,
  options: RepositoryOptions,
  fleet: Fleet,
): Promise<GitRun> {
  const { local } = options;
  requireFolderOrNothing(local, "--local");
  // An inventory that failed to generate must not pass for a fleet in which all is well.
  if (fleet.clusters.length === 0) throw fault(`there is no Cluster in ${options.fleet.join(", ")}; add the inventory`);
  if (local === undefined) requireSeparateFolders(fleet.clusters);
  const scope = await session.resolve(fleet, command === "retire" ? "retire" : "publish", options);
  const prepare = local === undefined ? undefined : prepareLocal(session.runner, scope, local, command === "publish");
  const [reports, askHealth] = [new SiteReports(options.fleet, fleet), healthSource(localContexts())];
  const run = createRun({
    command,
    scope,
    destination: new GitDestination(session.git, prepare),
    healthSource: (cluster) => askHealth(reports.latest(cluster)),
    clock: Date.now,
    overrides: options,
    askJobAge: options.takeOver || command === "status" ? async () => CURRENT_JOB : jobAgeAsker(session, scope),
    stamping: stampingLimit(),
  });
  return { run, reports, remoteFor: local === undefined ? declaredRemote : localRemote(local) };
}

/** Takes the fleet through the pipeline once. */
export async function runOnce(
  command: RunCommand,
  session: Session,
  options: RepositoryOptions,
  fleet = session.load(),
): Promise<Report> {
  const { run, remoteFor } = await startRun(command, session, options, fleet);
  return runPipeline(run, remoteFor, approvalsIn(options), options);
}

export function approvalsIn({ approveRemovals = [], approveWave = [], resume = [] }: RepositoryOptions): Approvals {
  return { removals: approveRemovals, waves: approveWave, resumes: resume };
}

/** Under `--local`, a missing repository is an empty one. A publish makes it, if it has something for that cluster. */
function prepareLocal(git: GitRunner, scope: Scope, directory: string, mayCreate: boolean): Prepare {
  const limit = pLimit(4);
  const receiving = scope.clusters.filter((each) => mayCreate && scope.assignedTo(each).length > 0);
  const wanted = new Set(receiving.map((each) => localRemote(directory)(each).url));
  return async ({ remote: { url }, branch }) => {
    if (existsSync(url)) return true;
    if (wanted.has(url)) await limit(() => ensureBareRepository(git, url, branch));
    return false;
  };
}

/** Many branches may lose a race at once. Those that ask while git is being asked share the next answer. */
function jobAgeAsker(session: Session, scope: Scope): () => Promise<JobAge> {
  let age = CURRENT_JOB;
  const ask = serial(async () => {
    age = await askJobAge(session.runner, session.options.fleet, scope);
  });
  return () => ask().then(() => age);
}
