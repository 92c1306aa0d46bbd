import type { Logger } from "pino";
import type { Report } from "../engine/report.ts";
import { compareText, groupBy } from "../functions/collections.ts";
import type { GitClient } from "../repositories/client.ts";
import { Access } from "./access.ts";
import { keyOf } from "./kinds.ts";
import type { Metrics } from "./metrics.ts";
import { Reconciler, type Timing } from "./reconciler.ts";
import type { Standing } from "./standing.ts";
import { clusterStatus, invalid, PROGRESSING, topologyStatus } from "./status.ts";
import type { StatusWriter } from "./status-writer.ts";
import { Debouncer, serial } from "./timing.ts";
import { isRemovingOutput, type View } from "./view.ts";
import type { Change, Known, World } from "./world.ts";

/** Up to this many Cluster statuses are written before their Topologies say Ready; more would only delay that. */
const FEW_CLUSTERS = 100;

export interface Leading extends Timing {
  readonly world: World;
  readonly writer: StatusWriter;
  readonly git: GitClient;
  readonly blueprintClientFor: (namespace: string) => GitClient;
  readonly inventory: string | undefined;
  /** The only namespace whose Topologies are published; all by default. */
  readonly namespace: string | undefined;
  readonly allowsLocal: boolean;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly onBug: (error: unknown) => void;
}

/** What runs while this replica leads: a reconciler for each namespace that has Topologies, and their status. */
export class Leader {
  readonly #leading: Leading;
  readonly #reconcilers = new Map<string, Reconciler>();
  readonly #standings = new Map<string, Standing>();
  /** For each namespace that is at work, the Topologies that are known to be publishing. */
  readonly #progress = new Map<string, { view: View; topologies: ReadonlySet<string> }>();
  readonly #flushes = new Debouncer(() => this.#flush(), 200, 2000);
  #isClosed = false;

  constructor(leading: Leading) {
    this.#leading = leading;
    this.notice({ of: "connection" });
  }

  get reports(): Report[] {
    return Array.from(this.#standings.values(), ({ report }) => report);
  }

  notice(change: Change): void {
    const { world, inventory } = this.#leading;
    const isOfTopology = change.of === "resource" && change.kind === "Topology";
    if (change.of === "connection" || isOfTopology) {
      for (const namespace of change.of === "connection"
        ? [...world.namespaces, ...this.#reconcilers.keys()]
        : [change.namespace])
        this.#staff(namespace);
    }
    for (const [namespace, reconciler] of this.#reconcilers) {
      if (
        change.of === "connection" ||
        change.namespace === namespace ||
        (change.namespace === inventory && !isOfTopology)
      )
        reconciler.notice(change);
    }
    if (change.of !== "report") this.#flushes.request();
  }

  close(): void {
    this.#isClosed = true;
    for (const reconciler of this.#reconcilers.values()) reconciler.close();
  }

  #staff(namespace: string): void {
    const { world, allowsLocal, blueprintClientFor, log, metrics } = this.#leading;
    const isNeeded =
      (this.#leading.namespace ?? namespace) === namespace &&
      world.in(namespace).some(({ kind }) => kind === "Topology");
    if (isNeeded === this.#reconcilers.has(namespace)) return;
    if (!isNeeded) {
      this.#reconcilers.get(namespace)?.close();
      for (const map of [this.#reconcilers, this.#standings, this.#progress]) map.delete(namespace);
      return;
    }
    const reconciler = new Reconciler(namespace, {
      ...this.#leading,
      access: new Access(world, allowsLocal, blueprintClientFor),
      onPushed: ({ summary: { unit }, commit }) => {
        metrics.commits.inc();
        log.info({ namespace, repository: unit.remote?.url, branch: unit.branch, commit }, "pushed");
      },
      onFailed: (unit, cause) => {
        metrics.failures.inc();
        log.warn({ namespace, repository: unit.remote?.url, cause }, "a repository failed");
      },
      onProgress: (view, topologies) => {
        this.#progress.set(namespace, { view, topologies });
        this.#flush();
      },
      onStanding: (standing) => {
        this.#progress.delete(namespace);
        this.#standings.set(namespace, standing);
        this.#flush();
      },
    });
    this.#reconcilers.set(namespace, reconciler);
  }

  #flush(): void {
    this.#writeAll().catch(this.#leading.onBug);
  }

  readonly #writeAll = serial(async () => {
    const { world } = this.#leading;
    if (this.#isClosed || !world.isSynced) return;
    // A narrowed controller only reads the inventory: another may be the one that reports on it.
    const all = (this.#leading.namespace ? [this.#leading.namespace] : world.namespaces).flatMap((each) =>
      world.in(each),
    );
    await Promise.all(all.filter(({ kind }) => kind === "Topology").map((each) => this.#keepFinalizer(each)));
    const writeTopologies = () =>
      Promise.all([...this.#reconcilers.keys()].flatMap((namespace) => this.#topologyWrites(namespace)));
    const inventory = this.#inventoryWrites(all);
    if (inventory.length > FEW_CLUSTERS) await writeTopologies();
    for (let at = 0; at < inventory.length && !this.#isClosed; at += FEW_CLUSTERS) {
      await Promise.all(inventory.slice(at, at + FEW_CLUSTERS).map((write) => write()));
      await writeTopologies();
    }
    await writeTopologies();
  });

  /** Switching back to Orphan frees a deletion that is stuck. */
  #keepFinalizer(known: Known): Promise<void> | undefined {
    const { spec, metadata } = known.stored;
    const isWanted = spec?.deletionPolicy === "Delete";
    return isWanted && metadata.deletionTimestamp ? undefined : this.#leading.writer.setFinalizer(known, isWanted);
  }

  #topologyWrites(namespace: string): (Promise<void> | undefined)[] {
    const { writer } = this.#leading;
    const [progress, standing] = [this.#progress.get(namespace), this.#standings.get(namespace)];
    if (progress) {
      // After a restart nothing is known yet, and a status that is still true must not be rewritten.
      const isAtWork = ({ stored: { metadata, status } }: Known): boolean =>
        progress.topologies.has(keyOf(metadata)) || status?.observedGeneration !== metadata.generation;
      return progress.view.topologies.filter(isAtWork).map((each) => writer.setStatus(each, PROGRESSING));
    }
    return (standing?.view.topologies ?? []).map((known) => {
      const { summary, details } = topologyStatus(known, standing as Standing);
      const isGone = isRemovingOutput(known) && summary.phase === "ready" && details.counts?.variants === 0;
      return isGone ? writer.setFinalizer(known, false) : writer.setStatus(known, summary, details);
    });
  }

  /** The writes for Clusters, classes and types. A Cluster's waits until every namespace that uses it has settled. */
  #inventoryWrites(all: readonly Known[]): (() => Promise<void> | undefined)[] {
    const { writer, inventory } = this.#leading;
    const unsettled = [...this.#reconcilers.keys()].filter(
      (each) => this.#progress.has(each) || !this.#standings.has(each),
    );
    const placed = [...this.#standings.values()].flatMap(({ view, report }) =>
      report.variants.map((variant) => ({ variant, cluster: view.clusters.get(variant.cluster) })),
    );
    const variants = groupBy(placed, ({ cluster }) => cluster && keyOf(cluster));
    return all.flatMap((known) => {
      const { kind, resource, problems, stored } = known;
      const { namespace } = stored.metadata;
      if (kind === "Topology") return [];
      if (!resource) return () => writer.setStatus(known, invalid(problems), {});
      if (kind !== "Cluster")
        return () => writer.setStatus(known, { phase: "ready", reason: "Valid", message: "It can be read." }, {});
      if (unsettled.includes(namespace) || (namespace === inventory && unsettled.length > 0)) return [];
      const own = (variants.get(keyOf(stored.metadata)) ?? [])
        .map(({ variant }) => variant)
        .sort((a, b) => compareText(a.workload, b.workload));
      const { summary, details } = clusterStatus(own);
      return () => writer.setStatus(known, summary, details);
    });
  }
}
