import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { type Report, WAVE_COUNTS } from "../engine/report/report.ts";

export interface Readings {
  readonly isLeader: () => boolean;
  /** The latest of each namespace. */
  readonly reports: () => Iterable<Report>;
}

export interface Metrics {
  readonly registry: Registry;
  readonly commits: Counter;
  readonly failures: Counter;
}

export function createMetrics({ isLeader, reports }: Readings): Metrics {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  const gauge = (name: string, help: string, labelNames: readonly string[], read: (gauge: Gauge) => void): Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers,
      collect() {
        this.reset();
        read(this);
      },
    });
  const variants = () => [...reports()].flatMap((report) => report.variants);
  gauge("topovar_leader", "1 while this replica is the one that publishes.", [], (each) =>
    each.set(Number(isLeader())),
  );
  gauge("topovar_variants", "Variants by state.", ["topology", "state"], (each) => {
    for (const { topology, state } of variants())
      each.inc({ topology, state: state === "unchanged" ? "published" : state });
  });
  gauge("topovar_edited_variants", "Variants with hand edits.", ["topology"], (each) => {
    for (const { topology, handEdits } of variants()) each.inc({ topology }, handEdits ? 1 : 0);
  });
  gauge(
    "topovar_wave_clusters",
    "Clusters in each wave of each workload, by state.",
    ["topology", "workload", "wave", "state"],
    (each) => {
      for (const { topology, workload, waves } of [...reports()].flatMap(({ rollouts }) => rollouts)) {
        for (const wave of waves)
          for (const state of WAVE_COUNTS) each.set({ topology, workload, wave: wave.name, state }, wave[state]);
      }
    },
  );
  return {
    registry,
    commits: new Counter({ name: "topovar_commits_total", help: "Commits pushed.", registers }),
    failures: new Counter({
      name: "topovar_repository_failures_total",
      help: "Reads and pushes that failed.",
      registers,
    }),
  };
}
