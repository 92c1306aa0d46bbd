import { isDeepStrictEqual } from "node:util";
import pLimit, { type LimitFunction } from "p-limit";
import { type HealthSource, healthSource } from "../../engine/health/sources.ts";
import { acceptedIn } from "../../engine/run/apply.ts";
import type { RunDecision } from "../../engine/run/decide.ts";
import { clustersWithNewState } from "../../engine/run/record-state.ts";
import type { Run } from "../../engine/run/run.ts";
import { type BranchSurvey, proposalsOf } from "../../engine/run/survey.ts";
import type { GitDestination } from "../../repositories/destinations/git.ts";
import { backoffMs } from "../../support/backoff.ts";
import type { Clock } from "../../support/clock.ts";
import { Debouncer, serial } from "../../support/timing.ts";
import { needsWholeFleet } from "../../topology/decide/decide.ts";
import { hasMargoHealth } from "../../topology/fleet/devices.ts";
import { type Cluster, ownerOf } from "../../topology/schema/resources.ts";
import type { ApiCache, ApiEvent } from "../api/api-cache.ts";
import type { Access } from "./access.ts";
import { BranchWorker, type WorkerContext } from "./branch-worker.ts";
import { Grace } from "./grace.ts";
import { dependenceOf, type NamespaceSnapshot, snapshotOf } from "./snapshot.ts";
import { decideNamespace, type NamespaceResult, reportNamespace, rollingOut, runFor, surveysOf } from "./steps.ts";

/** A `kubectl apply` of many objects comes as a burst, and should make one commit. */
const QUIET_MS = 500;
const MAX_BURST_MS = 10_000;
/** How long removals and waves wait for a repository that is making no progress, before it counts as unreadable. */
const PATIENCE_MS = 5000;

/** While more branches than this are at work, git has enough to do, and deciding after each of them would only slow it. */
const MANY_BUSY = 100;
/** The next decision then waits this many times as long as the last one took. */
const REST_FACTOR = 20;

export interface Timing {
  readonly intervalMs: number;
  readonly healthIntervalMs: number;
  readonly removalGraceMs: number;
}

export interface Context extends Timing, Pick<WorkerContext, "onPushed" | "onFailed" | "onBug"> {
  readonly cache: ApiCache;
  readonly destination: GitDestination;
  readonly clock: Clock;
  /** From `stampingLimit`. */
  readonly stamping: LimitFunction;
  readonly access: Access;
  readonly inventory: string | undefined;
  /** Work is under way for these Topologies, or for any whose spec is new. */
  readonly onProgress: (snapshot: NamespaceSnapshot, topologies: ReadonlySet<string>) => void;
  /** Work that was under way when the reconciler was closed has ended. It may have opened things meanwhile. */
  readonly onLateEnd: () => void;
  readonly onResult: (result: NamespaceResult) => void;
}

/** Drives the pipeline's steps for one namespace, doing again only what a change has outdated. */
export class Reconciler {
  readonly #namespace: string;
  readonly #context: Context;
  readonly #workerContext: WorkerContext;
  readonly #healthSource: HealthSource;
  readonly #workers = new Map<string, BranchWorker>();
  readonly #byCluster = new Map<string, BranchWorker>();
  readonly #polling = pLimit(4);
  readonly #timers: NodeJS.Timeout[];
  readonly #rebuilds = new Debouncer(() => this.#rebuild().catch(this.#context.onBug), QUIET_MS, MAX_BURST_MS);
  readonly #decisions = new Debouncer(() => this.#guarded(() => this.#decide()), 25, 2000);
  #present: { snapshot: NamespaceSnapshot; run: Run; dependence: Map<string, string> } | undefined;
  /** The clusters that have changed since the snapshot was made, or all. */
  #changed: Set<string> | "all" = "all";
  #isRebuilding = false;
  #progressAt = performance.now();
  readonly #grace: Grace;
  #restsUntil = 0;
  #alarm: NodeJS.Timeout | undefined;
  #blueprintRetry: NodeJS.Timeout | undefined;
  #blueprintFailures = 0;
  #rollingOut = new Set<string>();
  #isClosed = false;

  constructor(namespace: string, context: Context) {
    this.#namespace = namespace;
    this.#context = context;
    this.#grace = new Grace(context.removalGraceMs);
    const source = healthSource(context.access.kubeConfigFor);
    // A new report does not make a new snapshot, so the Cluster is looked up afresh.
    this.#healthSource = (cluster) =>
      source(
        (context.cache.find("Cluster", cluster.namespace, cluster.name)?.resource as Cluster | undefined) ?? cluster,
      );
    this.#workerContext = {
      ...context,
      run: () => this.#present?.run as Run,
      maxBackoffMs: context.intervalMs,
      onNews: (isProgress) => {
        if (isProgress) this.#progressAt = performance.now();
        this.#decisions.request();
      },
    };
    this.#timers = [
      setInterval(() => this.#guarded(() => this.#poll()), context.intervalMs),
      setInterval(() => this.#guarded(() => this.#pollHealth()), context.healthIntervalMs),
    ];
    this.#rebuilds.request();
  }

  notice(change: ApiEvent): void {
    if (change.of === "report") this.#byCluster.get(change.name)?.reobserve(true);
    else if (change.of === "resource" && change.kind === "Cluster") {
      if (this.#changed !== "all") this.#changed.add(change.name);
    } else if (change.of !== "connection") this.#changed = "all";
    if (this.#isOutdated && change.of !== "report") this.#rebuilds.request();
    else this.#decisions.request();
  }

  close(): void {
    this.#isClosed = true;
    for (const timer of [...this.#timers, this.#alarm, this.#blueprintRetry]) clearTimeout(timer);
    for (const worker of this.#workers.values()) worker.close();
    this.#polling.clearQueue();
    this.#context.access.close().catch(this.#context.onBug);
  }

  #decideIn(delayMs: number): void {
    this.#alarm = setTimeout(() => this.#guarded(() => this.#decide()), delayMs);
  }

  /** An error that a timer's work throws would end the process. */
  #guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#context.onBug(error);
    }
  }

  get #isOutdated(): boolean {
    return this.#changed === "all" || this.#changed.size > 0;
  }

  /** Loads and resolves the namespace, and sets off a survey of the branches that the changes reach. */
  readonly #rebuild = serial(async () => {
    const { cache, access, inventory } = this.#context;
    if (this.#isClosed || !cache.isSynced || !this.#isOutdated) return;
    const changed = this.#changed;
    [this.#changed, this.#isRebuilding] = [new Set(), true];
    const snapshot = await snapshotOf(this.#namespace, inventory, cache, access);
    this.#isRebuilding = false;
    if (this.#isClosed) return this.#context.onLateEnd();
    const dependence = new Map(snapshot.scope.fleet.clusters.map((each) => [each.name, dependenceOf(snapshot, each)]));
    const before = this.#present;
    const isAll =
      changed === "all" ||
      String(before?.snapshot.scope.topologies.map(ownerOf)) !== String(snapshot.scope.topologies.map(ownerOf));
    const isReached = ({ name }: Cluster): boolean =>
      isAll || changed.has(name) || dependence.get(name) !== before?.dependence.get(name);
    this.#present = {
      snapshot,
      run: runFor(snapshot, { ...this.#context, healthSource: this.#healthSource }),
      dependence,
    };

    const gone = new Map(this.#workers);
    this.#workers.clear();
    this.#byCluster.clear();
    for (const branch of snapshot.branches) {
      const old = gone.get(branch.key);
      gone.delete(branch.key);
      if (
        old &&
        (old.branch.clusters.length !== branch.clusters.length || !branch.address || branch.clusters.some(isReached))
      ) {
        old.branch = branch;
        old.invalidate();
      }
      const worker = old ?? new BranchWorker(branch, this.#workerContext);
      this.#workers.set(branch.key, worker);
      for (const { name } of branch.clusters) this.#byCluster.set(name, worker);
    }
    for (const worker of gone.values()) worker.close();
    this.#retryBlueprints(snapshot);
    this.#workerContext.onNews(true);
  });

  /** Decides, applies what may go, and reports. */
  #decide(): void {
    const { cache, onProgress, onResult, healthIntervalMs } = this.#context;
    if (this.#isClosed || !this.#present || !cache.isSynced || this.#isOutdated || this.#isRebuilding) return;
    const startedAt = performance.now();
    clearTimeout(this.#alarm);
    if (startedAt < this.#restsUntil) {
      this.#decideIn(this.#restsUntil - startedAt);
      return;
    }
    const { snapshot, run } = this.#present;
    const workers = [...this.#workers.values()];
    const surveys = surveysOf(run, workers);
    const isSettling =
      this.#isPatient && workers.some(({ observed, isPushing, isFailing }) => !observed || (isPushing && !isFailing));
    const now = run.clock();
    this.#grace.track(
      [...surveys.values()].flatMap(proposalsOf),
      workers.every(({ survey }) => survey),
      now,
    );
    const decision = decideNamespace(run, snapshot, surveys, (proposal) => {
      if (this.#grace.isWaiting(proposal, now)) return "a removal waits out a grace period";
      return isSettling && needsWholeFleet(proposal, run.scope) ? "other repositories are being read" : undefined;
    });
    const moving = this.#push(run, surveys, decision, isSettling);

    // A halt is reported once it has been recorded, so that what a person does next cannot lose it.
    const isRecording = this.#isPatient && workers.some(({ isPushing, isFailing }) => isPushing && !isFailing);
    const isAtWork = isSettling || isRecording || moving.size > 0;
    // Soaks, freezes and grace periods end by the clock.
    const delay = Math.min(this.#grace.nextEnd(now) - now + 1, isAtWork ? PATIENCE_MS : healthIntervalMs);
    this.#decideIn(delay);
    const isBusy = workers.filter(({ observed, isPushing }) => !observed || isPushing).length > MANY_BUSY;
    const rest = isBusy ? Math.min((performance.now() - startedAt) * REST_FACTOR, PATIENCE_MS / 2) : 0;
    this.#restsUntil = performance.now() + rest;
    this.#rollingOut = rollingOut(decision);
    if (isAtWork) onProgress(snapshot, moving);
    else onResult({ snapshot, decision, report: reportNamespace(run, surveys, decision) });
  }

  /** Starts the pushes that the decision allows, and gives the Topologies that those are making progress for. */
  #push(
    run: Run,
    surveys: ReadonlyMap<BranchWorker, BranchSurvey>,
    decision: RunDecision,
    isSettling: boolean,
  ): Set<string> {
    const moving = new Set<string>();
    for (const [worker, survey] of surveys) {
      const accepted = acceptedIn(run, { survey, verdicts: decision.verdicts });
      if (accepted.length === 0 && clustersWithNewState(survey, decision).length === 0) {
        if (!isSettling) worker.forgetFailedPush();
        continue;
      }
      if (worker.push(decision) && !worker.isFailing) this.#progressAt = performance.now();
      if (!worker.isFailing && this.#isPatient) for (const { proposal } of accepted) moving.add(proposal.topology);
    }
    return moving;
  }

  get #isPatient(): boolean {
    return performance.now() - this.#progressAt < PATIENCE_MS;
  }

  #poll(): void {
    this.#refreshBlueprints();
    if (this.#polling.pendingCount > 0) return;
    for (const worker of this.#workers.values()) this.#pollBranch(worker);
  }

  #pollBranch(worker: BranchWorker): void {
    this.#polling(async () => {
      const { survey, branch } = worker;
      if (!survey || !branch.address || worker.isFailing || this.#isClosed) return;
      const tips = await this.#context.destination.tips(branch.address).catch(() => undefined);
      if (worker.survey !== survey || worker.isPushing) return;
      if (!isDeepStrictEqual(tips, survey.tips)) worker.invalidate();
      else if (branch.clusters.some(({ spec }) => spec.health)) worker.reobserve(false);
    }).catch(this.#context.onBug);
  }

  #pollHealth(): void {
    const isPolling = this.#polling.pendingCount > 0;
    for (const worker of this.#rollingOut.size > 0 ? this.#workers.values() : []) {
      const { survey, branch, observed } = worker;
      const isAsked = branch.clusters.some(({ spec }) => spec.health) || observed?.problems.size;
      if (!survey || !isAsked || !proposalsOf(survey).some(({ topology }) => this.#rollingOut.has(topology))) continue;
      // A Margo device's reports arrive in its repository.
      if (!isPolling && branch.clusters.some(hasMargoHealth)) this.#pollBranch(worker);
      else worker.reobserve(false);
    }
  }

  readonly #refreshBlueprints = serial(async () => {
    const { access, cache, onBug } = this.#context;
    const changes = await Promise.all([access.refreshBlueprints(), cache.forgetMissingKinds()]).catch(onBug);
    if (changes?.includes(true)) this.notice({ of: "dependency", namespace: this.#namespace });
  });

  #retryBlueprints({ scope }: NamespaceSnapshot): void {
    const isAnyDown = [...scope.assignments.byCluster.values()].some((own) =>
      own.some(({ isUnavailable }) => isUnavailable),
    );
    this.#blueprintFailures = isAnyDown ? this.#blueprintFailures + 1 : 0;
    clearTimeout(this.#blueprintRetry);
    if (isAnyDown)
      this.#blueprintRetry = setTimeout(
        this.#refreshBlueprints,
        backoffMs(this.#blueprintFailures, this.#context.intervalMs),
      );
  }
}
