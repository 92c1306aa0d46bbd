import pLimit from "p-limit";
import { healthSource } from "../../engine/health/sources.ts";
import { keepIn, unwanted, verdictOnNew } from "../../engine/run/policies.ts";
import { proposalsOf, Run } from "../../engine/run/run.ts";
import type { GitClient } from "../../repositories/git/client.ts";
import { backoffMs } from "../../support/backoff.ts";
import { Debouncer, serial } from "../../support/timing.ts";
import { type Deciding, decide } from "../../topology/decide/decide.ts";
import { splitApprovals } from "../../topology/decide/guard.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { ownerOf } from "../../topology/schema/resources.ts";
import type { ApiCache, ApiEvent } from "../api/api-cache.ts";
import { APPROVE_REMOVALS, APPROVE_WAVE } from "../api/kinds.ts";
import type { Access } from "./access.ts";
import { BranchWorker, type WorkerContext } from "./branch-worker.ts";
import { Grace } from "./grace.ts";
import { type NamespaceResult, NOT_READ, resultOf, rollingOut } from "./result.ts";
import { dependenceOf, type NamespaceSnapshot, snapshotOf } from "./snapshot.ts";

/** A `kubectl apply` of many objects comes as a burst, and should make one commit. */
const QUIET_MS = 500;
const MAX_BURST_MS = 10_000;
/** How long removals and waves wait for a repository that is making no progress, before it counts as unreadable. */
const PATIENCE_MS = 5000;

export interface Timing {
  readonly intervalMs: number;
  readonly healthIntervalMs: number;
  readonly removalGraceMs: number;
}

export interface Context extends Timing, Pick<WorkerContext, "onPushed" | "onFailed" | "onBug"> {
  readonly cache: ApiCache;
  readonly git: GitClient;
  readonly access: Access;
  readonly inventory: string | undefined;
  /** Work is under way for these Topologies, or for any whose spec is new. */
  readonly onProgress: (snapshot: NamespaceSnapshot, topologies: ReadonlySet<string>) => void;
  readonly onResult: (result: NamespaceResult) => void;
}

/** Drives the engine's four steps for one namespace, doing again only what a change has outdated. */
export class Reconciler {
  readonly #namespace: string;
  readonly #context: Context;
  readonly #workerContext: WorkerContext;
  readonly #repositories = new Map<string, BranchWorker>();
  readonly #byCluster = new Map<string, BranchWorker>();
  readonly #polling = pLimit(4);
  readonly #timers: NodeJS.Timeout[];
  readonly #rebuilds = new Debouncer(() => this.#rebuild().catch(this.#context.onBug), QUIET_MS, MAX_BURST_MS);
  readonly #decisions = new Debouncer(() => this.#decide(), 25, 2000);
  #present: { snapshot: NamespaceSnapshot; run: Run; dependence: Map<string, string> } | undefined;
  /** The clusters that have changed since the snapshot was made, or all. */
  #changed: Set<string> | "all" = "all";
  #isRebuilding = false;
  #progressAt = performance.now();
  readonly #grace: Grace;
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
    this.#workerContext = {
      ...context,
      run: () => this.#present?.run as Run,
      // A new report does not make a new snapshot, so the Cluster is looked up afresh.
      healthSource: (cluster) =>
        source(
          (context.cache.find("Cluster", cluster.namespace, cluster.name)?.resource as Cluster | undefined) ?? cluster,
        ),
      maxBackoffMs: context.intervalMs,
      onNews: (isProgress) => {
        if (isProgress) this.#progressAt = performance.now();
        this.#decisions.request();
      },
    };
    this.#timers = [
      setInterval(() => this.#poll(), context.intervalMs),
      setInterval(() => this.#pollHealth(), context.healthIntervalMs),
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
    for (const repository of this.#repositories.values()) repository.close();
  }

  get #isOutdated(): boolean {
    return this.#changed === "all" || this.#changed.size > 0;
  }

  /** Step one, assign. It sets off step two, survey, for the repositories that the changes reach. */
  readonly #rebuild = serial(async () => {
    const { cache, access, inventory } = this.#context;
    if (this.#isClosed || !cache.isSynced || !this.#isOutdated) return;
    const changed = this.#changed;
    [this.#changed, this.#isRebuilding] = [new Set(), true];
    const snapshot = await snapshotOf(this.#namespace, inventory, cache, access);
    this.#isRebuilding = false;
    if (this.#isClosed) return;
    const dependence = new Map(
      snapshot.selected.fleet.clusters.map((each) => [each.name, dependenceOf(snapshot, each)]),
    );
    const before = this.#present;
    const isAll =
      changed === "all" ||
      String(before?.snapshot.selected.topologies.map(ownerOf)) !== String(snapshot.selected.topologies.map(ownerOf));
    const isReached = ({ name }: Cluster): boolean =>
      isAll || changed.has(name) || dependence.get(name) !== before?.dependence.get(name);
    this.#present = { snapshot, run: this.#runFor(snapshot), dependence };

    const gone = new Map(this.#repositories);
    this.#repositories.clear();
    this.#byCluster.clear();
    for (const unit of snapshot.units) {
      const old = gone.get(unit.key);
      gone.delete(unit.key);
      if (old && (old.unit.clusters.length !== unit.clusters.length || !unit.remote || unit.clusters.some(isReached))) {
        old.unit = unit;
        old.invalidate();
      }
      const repository = old ?? new BranchWorker(unit, this.#workerContext);
      this.#repositories.set(unit.key, repository);
      for (const { name } of unit.clusters) this.#byCluster.set(name, repository);
    }
    for (const repository of gone.values()) repository.close();
    this.#retryBlueprints(snapshot);
    this.#workerContext.onNews(true);
  });

  #runFor({ selected, clusters }: NamespaceSnapshot): Run {
    const { git } = this.#context;
    const { topologies } = selected;
    const surveying = {
      topologies,
      writer: { writtenBy: "controller" } as const,
      takeOver: false,
      onConflict: undefined,
      listChanges: false,
      keep: keepIn(git),
      removerOf: unwanted(selected),
      isCluster: (name: string) => clusters.has(name),
    };
    return new Run({
      git,
      selected,
      surveying,
      isInScope: () => true,
      verdictOnNew: verdictOnNew({ clusters, topologies }),
    });
  }

  /** Step three, decide, and step four, apply. */
  #decide(): void {
    const { cache, onProgress, onResult, healthIntervalMs } = this.#context;
    if (this.#isClosed || !this.#present || !cache.isSynced || this.#isOutdated || this.#isRebuilding) return;
    const { snapshot, run } = this.#present;
    const repositories = [...this.#repositories.values()];
    const summaries = new Map(repositories.map((each) => [each, each.summary ?? run.unreadable(each.unit, NOT_READ)]));
    const clusters = [...summaries.values()].flatMap((each) => each.clusters);
    const isPatient = performance.now() - this.#progressAt < PATIENCE_MS;
    const isSettling =
      isPatient && repositories.some(({ observed, isPushing, isFailing }) => !observed || (isPushing && !isFailing));
    const deciding = this.#deciding(snapshot, isSettling);
    this.#grace.track(
      clusters.flatMap(({ proposals }) => proposals),
      repositories.every(({ summary }) => summary),
      deciding.now,
    );
    const decision = decide(clusters, deciding);

    const moving = new Set<string>();
    for (const [repository, summary] of summaries) {
      const going = proposalsOf(summary).filter((each) => decision.verdicts.get(each)?.state === "go");
      if (going.length === 0) continue;
      if (repository.push(decision.verdicts) && !repository.isFailing) this.#progressAt = performance.now();
      if (!repository.isFailing && performance.now() - this.#progressAt < PATIENCE_MS)
        for (const { topology } of going) moving.add(topology);
    }
    const isAtWork = isSettling || moving.size > 0;
    // Soaks, freezes and grace periods end by the clock.
    const delay = Math.min(
      this.#grace.nextEnd(deciding.now) - deciding.now + 1,
      isAtWork ? PATIENCE_MS : healthIntervalMs,
    );
    clearTimeout(this.#alarm);
    this.#alarm = setTimeout(() => this.#decide(), delay);
    this.#rollingOut = rollingOut(decision);
    if (isAtWork) onProgress(snapshot, moving);
    else onResult(resultOf(snapshot, summaries, deciding, decision));
  }

  #deciding(
    { selected: { topologies }, clusters, topologies: known }: NamespaceSnapshot,
    isSettling: boolean,
  ): Deciding {
    const staged = new Set(topologies.filter(({ spec }) => spec.rollout).map(ownerOf));
    const annotated = (key: string): string[] =>
      known.flatMap(({ stored }) => stored.metadata.annotations?.[key]?.split(/[\s,]+/) ?? []);
    const now = Date.now();
    return {
      topologies,
      clusters,
      now,
      healthOf: (proposal) => this.#byCluster.get(proposal.cluster)?.observed?.health.get(proposal),
      isInScope: () => true,
      isPartial: false,
      approvedRemovals: splitApprovals(annotated(APPROVE_REMOVALS)),
      approvedWaves: new Set(annotated(APPROVE_WAVE)),
      skipWaves: false,
      delayOf: (proposal) => {
        if (this.#grace.isWaiting(proposal, now)) return "a removal waits out a grace period";
        return isSettling && (proposal.removal || staged.has(proposal.topology))
          ? "other repositories are being read"
          : undefined;
      },
    };
  }

  #poll(): void {
    this.#refreshBlueprints();
    if (this.#polling.pendingCount > 0) return;
    for (const repository of this.#repositories.values()) {
      this.#polling(async () => {
        const { summary, unit } = repository;
        if (!summary || !unit.remote || repository.isFailing || this.#isClosed) return;
        const tip = await this.#context.git.tipOf(unit.remote, unit.branch).catch(() => "unreachable");
        if (repository.summary !== summary || repository.isPushing) return;
        if (tip !== summary.tip) repository.invalidate();
        else if (unit.clusters.some(({ spec }) => spec.health)) repository.reobserve(false);
      });
    }
  }

  #pollHealth(): void {
    for (const repository of this.#rollingOut.size > 0 ? this.#repositories.values() : []) {
      const { summary, unit, observed } = repository;
      const isAsked = unit.clusters.some(({ spec }) => spec.health) || observed?.problems.size;
      if (summary && isAsked && proposalsOf(summary).some(({ topology }) => this.#rollingOut.has(topology)))
        repository.reobserve(false);
    }
  }

  readonly #refreshBlueprints = serial(async () => {
    const { access, cache } = this.#context;
    const changes = await Promise.all([access.refreshBlueprints(), cache.forgetMissingKinds()]);
    if (changes.includes(true)) this.notice({ of: "dependency", namespace: this.#namespace });
  });

  #retryBlueprints({ selected }: NamespaceSnapshot): void {
    const isAnyDown = [...selected.assignments.byCluster.values()].some((own) =>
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
