import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { isInside } from "../../functions/pipeline/package-files.ts";
import { copyRevision } from "../../repositories/git/local.ts";
import { blobId } from "../../support/digest.ts";
import { describeProblem, fault, problem, problemsOf } from "../../support/problem.ts";
import { clusterEdits } from "../../topology/decide/commit.ts";
import { decide } from "../../topology/decide/decide.ts";
import { type Fleet, fleetOf } from "../../topology/fleet/fleet.ts";
import { type Published, readPublished } from "../../topology/records/published.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { owns } from "../../topology/schema/resources.ts";
import { stampAll } from "../../topology/stamping/cluster.ts";
import { isPending } from "../../topology/survey/proposal.ts";
import { type ClusterSurvey, type Surveying, surveyCluster } from "../../topology/survey/survey.ts";
import { type Locate, loadFleet } from "../load/files.ts";
import { narrow } from "../load/narrowing.ts";
import { requireValid, type Selected, Session, select, startReport } from "../load/session.ts";
import { EXIT, type Report } from "../report/report.ts";
import { reportOutcome } from "../run/outcome.ts";
import { unwanted } from "../run/policies.ts";
import { labelsOf, type RepositoryOptions, runOnce } from "./publish.ts";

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

/** Runs `work` with a way to find files as they were at `ref`. What lies outside the fleet's repository is as it is now. */
export async function withRevision<T>(
  { options, runner }: Session,
  ref: string,
  work: (locate: Locate) => Promise<T>,
): Promise<T> {
  const [first = "."] = options.fleet;
  if (!existsSync(first)) throw fault("there is no such file or folder", { file: first });
  const scratch = mkdtempSync(join(tmpdir(), "topovar-"));
  try {
    const { root, copy } = await copyRevision(
      runner,
      statSync(first).isDirectory() ? first : dirname(first),
      ref,
      scratch,
    );
    const real = (path: string): string =>
      existsSync(path) ? realpathSync(path) : join(real(dirname(path)), relative(dirname(path), path));
    return await work((path) => {
      const absolute = real(resolve(path));
      return isInside(absolute, root) ? join(copy, relative(root, absolute)) : path;
    });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

export function loadEarlierFleet(paths: readonly string[], locate: Locate): Fleet {
  return loadFleet(
    paths.filter((path) => existsSync(locate(path))),
    locate,
  );
}

/** Publishes the earlier fleet to repositories in memory, one cluster at a time, and plans against those. */
async function planAgainst(session: Session, locate: Locate): Promise<Report> {
  const { options } = session;
  const fleet = session.load(false);
  const selected = await select(fleet, narrow(fleet, options, ["topology", "workload"]), session.sources());
  requireValid(selected);
  const builder = startReport(selected);
  let earlierFleet = fleetOf([], async () => undefined);
  try {
    earlierFleet = loadEarlierFleet(options.fleet, locate);
  } catch (error) {
    builder.note(
      "warning",
      problemsOf(error).map((each) =>
        problem(`the earlier fleet is invalid, so everything shows as added: ${describeProblem(each)}`),
      ),
    );
  }
  const earlier = await select(earlierFleet, narrow(earlierFleet, {}), session.sources(locate));
  const earlierClusters = new Map(earlierFleet.clusters.map((each) => [each.name, each]));
  const clusters = new Map(fleet.clusters.map((each) => [each.name, each]));

  const noteOrphans = (
    cluster: string,
    { workloads }: Published,
    isGone: (owner: string) => boolean,
    what: string,
  ): void => {
    for (const [workload, { record }] of workloads) {
      if (!record || !isGone(record.owner) || !selected.hasWorkload(workload)) continue;
      const subject = { cluster, workload, topology: record.owner };
      builder.variants.push({ ...subject, state: "orphaned" });
      builder.note(
        "warning",
        [problem(`its ${what} is deleted, so its output would be left behind; retire it first if it should go`)],
        subject,
      );
    }
  };
  const summaries: ClusterSurvey[] = [];
  const surveying = { ...surveyingOf(selected), listChanges: true };
  for (const cluster of selected.clusters) {
    const published = await publishInMemory(earlierClusters.get(cluster.name), earlier);
    summaries.push(
      await surveyCluster(
        cluster.name,
        await stampAll(cluster, selected.assignedTo(cluster), fleet.findObject),
        published,
        surveying,
      ),
    );
    noteOrphans(cluster.name, published, (owner) => !fleet.topologies.some((each) => owns(each, owner)), "Topology");
    options.onProgress?.({ step: "survey", done: summaries.length, total: selected.clusters.length });
  }
  for (const [name, cluster] of earlierClusters) {
    if (!clusters.has(name) && !options.cluster)
      noteOrphans(name, await publishInMemory(cluster, earlier), () => true, "Cluster");
  }

  const facts = { healthOf: () => undefined, isInScope: () => true };
  const none = new Set<string>();
  const decision = decide(summaries, {
    ...selected,
    ...facts,
    clusters,
    now: Date.now(),
    approvedRemovals: none,
    approvedWaves: none,
    skipWaves: true,
  });
  const unit = { key: "", remote: undefined, problems: [], branch: "", clusters: selected.clusters };
  const applied = [
    { summary: { unit, tip: undefined, clusters: summaries, problems: [] }, verdicts: decision.verdicts },
  ];
  const report = reportOutcome("plan", builder, { ...facts, applied, decision, isFrozen: () => false });
  // A digest names removals from the real records, and health is not known here.
  return {
    ...report,
    heldRemovals: report.heldRemovals && { ...report.heldRemovals, digest: undefined },
    rollouts: [],
    labels: labelsOf(selected),
  };
}

function surveyingOf(selected: Selected): Surveying {
  return {
    topologies: selected.topologies,
    writer: { writtenBy: "cli" },
    takeOver: true,
    onConflict: undefined,
    listChanges: false,
    keep: () => {},
    removerOf: unwanted(selected),
    isCluster: () => false,
  };
}

async function publishInMemory(cluster: Cluster | undefined, selected: Selected): Promise<Published> {
  const [files, blobs] = [new Map<string, string>(), new Map<string, string>()];
  const tree = { files, read: async (blob: string) => Buffer.from(blobs.get(blob) ?? "") };
  if (!cluster) return readPublished(tree);
  const surveying: Surveying = { ...surveyingOf(selected), keep: (text, id) => blobs.set(id, text) };
  const stamped = await stampAll(cluster, selected.assignedTo(cluster), selected.fleet.findObject);
  const summary = await surveyCluster(cluster.name, stamped, await readPublished(tree), surveying);
  const going = summary.proposals
    .filter(isPending)
    .map((proposal) => ({ proposal, verdict: { state: "go" } as const }));
  for (const [path, content] of clusterEdits(summary, going, surveying.writer, new Date())) {
    if (content && "text" in content) blobs.set(blobId(content.text), content.text);
    if (content) files.set(path, "blob" in content ? content.blob : blobId(content.text));
  }
  return readPublished(tree);
}
