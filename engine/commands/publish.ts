import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { GitRunner } from "../../repositories/git/git.ts";
import { commitTime, ensureBareRepository } from "../../repositories/git/local.ts";
import { Fault, fault, problem } from "../../support/problem.ts";
import { type Deciding, decide, freezeOf } from "../../topology/decide/decide.ts";
import { splitApprovals } from "../../topology/decide/guard.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import { isSameOwner, ownerOf, owns } from "../../topology/schema/resources.ts";
import type { ConflictPolicy } from "../../topology/schema/topology.ts";
import { assignmentOf } from "../../topology/stamping/assign.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import type { Surveying } from "../../topology/survey/survey.ts";
import { healthSource, localContexts } from "../health/sources.ts";
import { branchesOf, declaredRemote, localRemote, overlappingRepositories } from "../load/branches.ts";
import { narrow } from "../load/narrowing.ts";
import {
  type FleetOptions,
  type Progress,
  requireValid,
  type Selected,
  Session,
  select,
  startReport,
} from "../load/session.ts";
import { countStates, EXIT, type HeldRemovals, isDone, type Report, type ReportBuilder } from "../report/report.ts";
import { inRollout, observe } from "../run/observe.ts";
import { heldRemovalsOf, reportOutcome } from "../run/outcome.ts";
import { hasUnseenWorkloads, keepIn, unwanted, verdictOnNew } from "../run/policies.ts";
import { type Applied, Run, type RunSetup } from "../run/run.ts";

export interface RepositoryOptions extends FleetOptions {
  /** Use the bare repositories `<local>/<cluster>.git` in place of the Clusters' own. Publishing makes missing ones. */
  readonly local?: string | undefined;
  /** What to do where a hand edit and the new render changed one field; each Topology's own setting by default. */
  readonly onConflict?: ConflictPolicy | undefined;
  /** Change output that the controller, or a newer commit of the fleet, wrote. */
  readonly takeOver?: boolean | undefined;
  /** Digests of held removals that may go ahead. */
  readonly approveRemovals?: readonly string[] | undefined;
  /** Waves that may start, each as `NAME@DIGEST`. */
  readonly approveWave?: readonly string[] | undefined;
  /** Give every cluster its change at once. */
  readonly skipWaves?: boolean | undefined;
}

export interface PublishOptions extends RepositoryOptions {
  /** Stay until every wave has been published, or something needs a person. */
  readonly wait?: boolean | undefined;
  /** The seconds to wait at most; no limit by default. */
  readonly timeout?: number | undefined;
  /** Is asked about held removals, and says whether they may go ahead. */
  readonly confirmRemovals?: ((held: HeldRemovals) => Promise<boolean>) | undefined;
}

type RepositoryCommand = "plan" | "publish" | "retire" | "status";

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
    const approvals = new Set(options.approveRemovals);
    let report = await runOnce(command, session, options, approvals);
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
      const next = await runOnce(command, session, options, approvals);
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

/** The engine's four steps, on files at hand. */
export async function runOnce(
  command: RepositoryCommand,
  session: Session,
  options: PublishOptions,
  approvals = new Set(options.approveRemovals),
): Promise<Report> {
  const isWriting = command === "publish" || command === "retire";
  const selected = await selectFor(command, session);
  const { fleet, topologies } = selected;
  const { git } = session;
  const inScope = new Set(selected.clusters.map(({ name }) => name));
  const isRetiringClusters = command === "retire" && (options.cluster !== undefined || options.selector !== undefined);
  const skipWaves = options.skipWaves === true;
  const staged = new Set(topologies.filter(({ spec }) => spec.rollout).map(ownerOf));
  const base = {
    topologies,
    clusters: new Map(fleet.clusters.map((each) => [each.name, each])),
    isInScope: (name: string) => inScope.has(name),
  };
  const run = new Run({
    git,
    selected: command === "retire" ? { fleet, assignedTo: () => [] } : selected,
    isInScope: base.isInScope,
    verdictOnNew: verdictOnNew(base),
    prepare:
      options.local === undefined
        ? undefined
        : prepareLocal(session.runner, command === "publish", selected, base.isInScope),
    surveying: {
      topologies,
      writer: { writtenBy: "cli", fleetTime: await fleetTime(session.runner, fleet) },
      takeOver: options.takeOver === true || command === "status",
      onConflict: options.onConflict,
      listChanges: command === "plan",
      keep: isWriting ? keepIn(git) : () => {},
      removerOf: command === "retire" ? retired(selected, options) : unwanted(selected),
      isCluster: (name) => base.clusters.has(name),
    },
  });

  // A wave can be judged only with the clusters of the earlier ones in sight.
  const clusters = staged.size > 0 && !skipWaves && !isRetiringClusters ? fleet.clusters : selected.clusters;
  const units = branchesOf(clusters, options.local === undefined ? declaredRemote : localRemote(options.local));
  const summaries = await tracked("survey", units, options, (unit) => run.survey(unit));
  const { health, problems } = await observe(
    summaries,
    run,
    healthSource(localContexts()),
    command === "status" ? () => true : inRollout(summaries, staged),
  );

  const deciding = (): Deciding => ({
    ...base,
    now: Date.now(),
    healthOf: (proposal) => health.get(proposal),
    isPartial: selected.isPartial,
    hasUnseenWorkloads: (name) => hasUnseenWorkloads(selected, name),
    mayLackFirstWave: isRetiringClusters,
    approvedRemovals: splitApprovals([...approvals]),
    approvedWaves: new Set(options.approveWave),
    skipWaves,
  });
  const all = summaries.flatMap((each) => each.clusters);
  let decision = decide(all, deciding());
  const held = isWriting ? heldRemovalsOf(decision) : undefined;
  if (held?.digest && (await options.confirmRemovals?.(held))) {
    approvals.add(held.digest);
    decision = decide(all, deciding());
  }

  const { verdicts } = decision;
  const applied: Applied[] = isWriting
    ? await tracked("push", summaries, options, (summary) => run.apply(summary, verdicts))
    : summaries.map((summary) => ({ summary, verdicts }));

  const builder = startReport(selected);
  for (const [cluster, causes] of problems)
    builder.note(
      "warning",
      causes.map(({ message, at }) => ({ message: `health is unknown: ${message}`, at })),
      { cluster },
    );
  for (const each of fleet.topologies)
    if (each.spec.suspend)
      builder.note("warning", [problem("this Topology is suspended, and is left as it is", each.origin)]);
  if (command === "retire") noteRetirement(builder, selected, verdicts.keys());
  const isFrozen = (name: string): boolean => freezeOf(name, { ...base, now: Date.now() }) !== undefined;
  const report = reportOutcome(command, builder, {
    ...base,
    applied,
    decision,
    healthOf: (proposal) => health.get(proposal),
    isFrozen,
  });
  return isWriting ? report : { ...report, labels: labelsOf(selected) };
}

export function labelsOf({ clusters }: Pick<Selected, "clusters">): Report["labels"] {
  return Object.fromEntries(clusters.map(({ name, labels }) => [name, labels]));
}

async function selectFor(command: RepositoryCommand, session: Session): Promise<Selected> {
  const { options } = session;
  const isRetiring = command === "retire";
  if (isRetiring && !options.topology && !options.workload && !options.cluster && options.selector === undefined) {
    throw fault("say what to retire, with --topology, --workload, --cluster or --selector");
  }
  const fleet = session.load(!isRetiring || !options.topology);
  const overlaps = [...overlappingRepositories(fleet.clusters).values()];
  if (overlaps.length > 0 && (options as RepositoryOptions).local === undefined) throw new Fault(overlaps);
  const narrowing = narrow(fleet, options, isRetiring ? ["topology", "workload"] : []);
  const active = { ...narrowing, topologies: narrowing.topologies.filter(({ spec }) => !spec.suspend) };
  // Retiring needs no blueprint, and so works even where one is broken or gone.
  const selected = await select(fleet, isRetiring ? { ...active, topologies: [] } : active, session.sources());
  requireValid(selected);
  return { ...selected, ...active };
}

function retired({ fleet, topologies, hasWorkload }: Selected, options: PublishOptions): Surveying["removerOf"] {
  return (_, { workload, owner }) => {
    if (!hasWorkload(workload)) return undefined;
    const topology = fleet.topologies.find((each) => owns(each, owner));
    if (topology) return topologies.includes(topology) ? ownerOf(topology) : undefined;
    return options.topology?.some((name) => isSameOwner(name, owner)) ? owner : undefined;
  };
}

function noteRetirement(builder: ReportBuilder, { assignments }: Selected, proposals: Iterable<Proposal>): void {
  let isAny = false;
  for (const { cluster, workload, topology, action } of proposals) {
    isAny ||= action === "remove";
    if (action !== "remove" || !assignmentOf(assignments, cluster, workload)) continue;
    builder.note("warning", [problem("the fleet still asks for this, so the next publish adds it again")], {
      cluster,
      workload,
      topology,
    });
  }
  if (!isAny) builder.note("warning", [problem("nothing that is published matches, so there is nothing to retire")]);
}

function prepareLocal(
  git: GitRunner,
  mayCreate: boolean,
  { assignedTo }: Selected,
  isInScope: (cluster: string) => boolean,
): RunSetup["prepare"] {
  const limit = pLimit(4);
  return async ({ url }, { branch, clusters }) => {
    if (existsSync(url)) return true;
    if (mayCreate && clusters.some((each) => isInScope(each.name) && assignedTo(each).length > 0))
      await limit(() => ensureBareRepository(git, url, branch));
    return false;
  };
}

async function fleetTime(git: GitRunner, { topologies }: Fleet): Promise<number | undefined> {
  const folders = new Set(topologies.map(({ origin }) => dirname(origin.file)));
  const times = await Promise.all(Array.from(folders, (folder) => commitTime(git, folder)));
  return Math.max(0, ...times.map((time) => time ?? 0)) || undefined;
}

function tracked<T, R>(
  step: Progress["step"],
  items: readonly T[],
  { onProgress }: FleetOptions,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  let done = 0;
  return Promise.all(
    items.map((item) => work(item).finally(() => onProgress?.({ step, done: ++done, total: items.length }))),
  );
}
