import type { Logger } from "pino";
import type { Report } from "../engine/report/report.ts";
import { stampingLimit } from "../engine/run/run.ts";
import type { GitDestination } from "../repositories/destinations/git.ts";
import type { GitClient } from "../repositories/git/client.ts";
import type { Clock } from "../support/clock.ts";
import { compareText, groupBy } from "../support/collections.ts";
import { Debouncer, serial } from "../support/timing.ts";
import type { ApiCache, ApiEvent, ApiResource } from "./api/api-cache.ts";
import { keyOf } from "./api/kinds.ts";
import type { Metrics } from "./metrics.ts";
import { Access } from "./reconcile/access.ts";
import { Reconciler, type Timing } from "./reconcile/reconciler.ts";
import { isRemovingOutput, type NamespaceSnapshot } from "./reconcile/snapshot.ts";
import type { NamespaceResult } from "./reconcile/steps.ts";
import { deletionObstacle, outputClustersOf } from "./status/deletion.ts";
import { clusterStatus, INTERNAL_ERROR, invalid, PROGRESSING, topologyStatus } from "./status/status.ts";
import type { StatusWriter } from "./status/writer.ts";

/** Up to this many Cluster statuses are written before their Topologies say Ready; more would only delay that. */
const FEW_CLUSTERS = 100;

export interface LeaderOptions extends Timing {
  readonly cache: ApiCache;
  readonly writer: StatusWriter;
  readonly destination: GitDestination;
  readonly clock: Clock;
  readonly blueprintClientFor: (namespace: string) => GitClient;
  readonly inventory: string | undefined;
  /** The only namespace whose Topologies are published; all by default. */
  readonly namespace: string | undefined;
  readonly allowsLocal: boolean;
  readonly log: Logger;
  readonly metrics: Metrics;
  /** Closes what was opened for a namespace. */
  readonly release: (namespace: string) => void;
  /** For an error that is no one namespace's. */
  readonly onBug: (error: unknown) => void;
}

/** What runs while this replica leads: a reconciler for each namespace that has Topologies, and their status. */
export class Leader {
  readonly #options: LeaderOptions;
  readonly #reconcilers = new Map<string, Reconciler>();
  readonly #results = new Map<string, NamespaceResult>();
  /** For each namespace that is at work, the Topologies that are known to be publishing. */
  readonly #progress = new Map<string, { snapshot: NamespaceSnapshot; topologies: ReadonlySet<string> }>();
  readonly #flushes = new Debouncer(() => this.#flush(), 200, 2000);
  /** The namespaces that an unexpected error has stopped, each with the timer that starts it again. */
  readonly #stalled = new Map<string, NodeJS.Timeout>();
  #isClosed = false;

  constructor(options: LeaderOptions) {
    this.#options = options;
    this.notice({ of: "connection" });
  }

  get reports(): Report[] {
    return Array.from(this.#results.values(), ({ report }) => report);
  }

  notice(event: ApiEvent): void {
    const { cache, inventory } = this.#options;
    const isOfTopology = event.of === "resource" && event.kind === "Topology";
    if (event.of === "resource" && this.#stalled.has(event.namespace)) this.#restart(event.namespace);
    if (event.of === "connection" || isOfTopology) {
      for (const namespace of event.of === "connection"
        ? [...cache.namespaces, ...this.#reconcilers.keys()]
        : [event.namespace])
        this.#staff(namespace);
    }
    for (const [namespace, reconciler] of this.#reconcilers) {
      if (
        event.of === "connection" ||
        event.namespace === namespace ||
        (event.namespace === inventory && !isOfTopology)
      )
        reconciler.notice(event);
    }
    if (event.of !== "report") this.#flushes.request();
  }

  close(): void {
    this.#isClosed = true;
    for (const namespace of [...this.#reconcilers.keys()]) this.#dismiss(namespace);
    for (const timer of this.#stalled.values()) clearTimeout(timer);
  }

  /** The namespace starts afresh at its next change, or at the next poll. Its error may hold a secret, so only its place is logged. */
  #stall(namespace: string, error: unknown): void {
    if (this.#isClosed || !this.#reconcilers.has(namespace)) return;
    const { cache, writer, log, intervalMs } = this.#options;
    const { name, stack = "" } = error instanceof Error ? error : new Error();
    log.error(
      { namespace, error: name, stack: stack.match(/^ +at .*/gm) },
      "an unexpected error has stalled a namespace",
    );
    this.#dismiss(namespace);
    this.#stalled.set(
      namespace,
      setTimeout(() => this.#restart(namespace), intervalMs),
    );
    for (const object of cache.in(namespace).filter(({ kind }) => kind === "Topology"))
      writer.setStatus(object, INTERNAL_ERROR, writer.statusOf(object));
  }

  #restart(namespace: string): void {
    clearTimeout(this.#stalled.get(namespace));
    this.#stalled.delete(namespace);
    this.#staff(namespace);
  }

  #dismiss(namespace: string): void {
    const { inventory, release } = this.#options;
    this.#reconcilers.get(namespace)?.close();
    for (const map of [this.#reconcilers, this.#results, this.#progress]) map.delete(namespace);
    if (namespace !== inventory) release(namespace);
    // Every namespace uses what the inventory has opened.
    if (inventory && this.#reconcilers.size === 0) release(inventory);
  }

  #staff(namespace: string): void {
    const { cache, allowsLocal, blueprintClientFor, log, metrics } = this.#options;
    const isNeeded =
      !this.#stalled.has(namespace) &&
      (this.#options.namespace ?? namespace) === namespace &&
      cache.in(namespace).some(({ kind }) => kind === "Topology");
    if (isNeeded === this.#reconcilers.has(namespace)) return;
    if (!isNeeded) {
      this.#dismiss(namespace);
      return;
    }
    const reconciler: Reconciler = new Reconciler(namespace, {
      ...this.#options,
      onBug: (error) => {
        if (this.#reconcilers.get(namespace) === reconciler) this.#stall(namespace, error);
      },
      stamping: stampingLimit(),
      access: new Access(namespace, cache, allowsLocal, blueprintClientFor),
      onLateEnd: () => {
        if (!this.#isClosed && !this.#reconcilers.has(namespace)) this.#dismiss(namespace);
      },
      onPushed: ({ survey, commit }) => {
        const { address } = survey.branch;
        metrics.commits.inc();
        log.info({ namespace, repository: address?.remote.url, branch: address?.branch, commit }, "pushed");
      },
      onFailed: ({ address }, cause) => {
        metrics.failures.inc();
        log.warn({ namespace, repository: address?.remote.url, cause }, "a repository failed");
      },
      onProgress: (snapshot, topologies) => {
        this.#progress.set(namespace, { snapshot, topologies });
        this.#flush();
      },
      onResult: (result) => {
        this.#progress.delete(namespace);
        this.#results.set(namespace, result);
        this.#flush();
      },
    });
    this.#reconcilers.set(namespace, reconciler);
  }

  #flush(): void {
    this.#writeAll().catch(this.#options.onBug);
  }

  readonly #writeAll = serial(async () => {
    const { cache } = this.#options;
    if (this.#isClosed || !cache.isSynced) return;
    // A narrowed controller only reads the inventory: another may be the one that reports on it.
    const all = (this.#options.namespace ? [this.#options.namespace] : cache.namespaces).flatMap((each) =>
      cache.in(each),
    );
    await Promise.all(all.filter(({ kind }) => kind === "Topology").map((each) => this.#keepFinalizer(each)));
    const writeNamespace = async (namespace: string): Promise<unknown> => Promise.all(this.#topologyWrites(namespace));
    const writeTopologies = () =>
      Promise.all(
        [...this.#reconcilers.keys()].map((each) => writeNamespace(each).catch((error) => this.#stall(each, error))),
      );
    const inventory = this.#inventoryWrites(all);
    if (inventory.length > FEW_CLUSTERS) await writeTopologies();
    for (let at = 0; at < inventory.length && !this.#isClosed; at += FEW_CLUSTERS) {
      const writes = inventory.slice(at, at + FEW_CLUSTERS).flatMap((write) => write() ?? []);
      await Promise.all(writes);
      if (writes.length > 0) await writeTopologies();
    }
    await writeTopologies();
  });

  /** Switching back to Orphan frees a deletion that is stuck. */
  #keepFinalizer(object: ApiResource): Promise<void> | undefined {
    const { spec, metadata } = object.stored;
    const isWanted = spec?.deletionPolicy === "Delete";
    return isWanted && metadata.deletionTimestamp ? undefined : this.#options.writer.setFinalizer(object, isWanted);
  }

  #topologyWrites(namespace: string): (Promise<void> | undefined)[] {
    const { writer } = this.#options;
    const [progress, result] = [this.#progress.get(namespace), this.#results.get(namespace)];
    const outputClustersIn = (
      object: ApiResource,
      snapshot: NamespaceSnapshot,
      report?: Report,
    ): string[] | undefined => outputClustersOf(object, writer.statusOf(object).outputClusters ?? [], snapshot, report);
    if (progress) {
      // After a restart nothing is known yet, and a status that is still true must not be rewritten.
      const isAtWork = ({ stored: { metadata, status } }: ApiResource): boolean =>
        progress.topologies.has(keyOf(metadata)) || status?.observedGeneration !== metadata.generation;
      return progress.snapshot.topologies.filter(isAtWork).map((object) => {
        const outputClusters = outputClustersIn(object, progress.snapshot);
        return writer.setStatus(object, PROGRESSING, { ...writer.statusOf(object), outputClusters });
      });
    }
    if (!result) return [];
    return result.snapshot.topologies.map((object) => {
      const { summary, details } = topologyStatus(object, result);
      const outputClusters = outputClustersIn(object, result.snapshot, result.report);
      const isSettled = isRemovingOutput(object) && summary.phase === "ready";
      const obstacle = isSettled ? deletionObstacle(object, outputClusters ?? [], result) : undefined;
      if (isSettled && !obstacle && details.counts?.variants === 0) return writer.setFinalizer(object, false);
      return writer.setStatus(object, obstacle ?? summary, { ...details, outputClusters });
    });
  }

  /** The writes for Clusters, classes and types. A Cluster's waits until every namespace that uses it has settled. */
  #inventoryWrites(all: readonly ApiResource[]): (() => Promise<void> | undefined)[] {
    const { writer, inventory } = this.#options;
    const unsettled = [...this.#reconcilers.keys()].filter(
      (each) => this.#progress.has(each) || !this.#results.has(each),
    );
    const placed = [...this.#results.values()].flatMap(({ snapshot, report }) =>
      report.variants.map((variant) => ({ variant, cluster: snapshot.scope.clusterNamed(variant.cluster) })),
    );
    const variants = groupBy(placed, ({ cluster }) => cluster && keyOf(cluster));
    return all.flatMap((object) => {
      const { kind, resource, problems, stored } = object;
      const { namespace } = stored.metadata;
      if (kind === "Topology") return [];
      if (!resource) return () => writer.setStatus(object, invalid(problems), {});
      if (kind !== "Cluster")
        return () => writer.setStatus(object, { phase: "ready", reason: "Valid", message: "It can be read." }, {});
      if (unsettled.includes(namespace) || (namespace === inventory && unsettled.length > 0)) return [];
      const own = (variants.get(keyOf(stored.metadata)) ?? [])
        .map(({ variant }) => variant)
        .sort((a, b) => compareText(a.workload, b.workload));
      const { summary, details } = clusterStatus(own);
      return () => writer.setStatus(object, summary, details);
    });
  }
}
