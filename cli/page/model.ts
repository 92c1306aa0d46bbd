import type { Report } from "../../engine/report/report.ts";
import { distinctSorted, groupBy } from "../../support/collections.ts";
import { describeProblem } from "../../support/problem.ts";
import { type DiffLine, diffLines, groupTitle } from "../output/changes.ts";
import { deviceTables, type Titled } from "../output/devices.ts";
import { condense, whereOf } from "../output/problems.ts";
import { approvalFlags, summaryOf, WAVE_HEADINGS, waveRows } from "../output/summary.ts";
import { plain } from "../output/terminal.ts";
import { removalLines } from "../output/text.ts";

const MAX_DIFF_LINES = 300;
const MAX_ROWS = 200;

/** What the page's script is given. It is kept small, since it may hold 10,000 clusters. */
export interface PageModel {
  readonly summary: string;
  readonly workloads: readonly string[];
  /** Each distinct cell: a state, then any notes. */
  readonly cells: readonly (readonly string[])[];
  /** `cells` has an index into the above for each workload, or -1. */
  readonly clusters: readonly {
    readonly name: string;
    readonly labels: Readonly<Record<string, string>>;
    readonly cells: readonly number[];
  }[];
  readonly tables: readonly Titled[];
  readonly problems: readonly { readonly severity: string; readonly text: string; readonly where: string }[];
  readonly held: readonly string[];
  readonly groups: readonly {
    readonly title: string;
    readonly clusters: readonly string[];
    readonly lines: readonly DiffLine[];
  }[];
}

export function pageModel(report: Report): PageModel {
  const { variants, labels = {}, heldRemovals } = report;
  const workloads = distinctSorted(variants.map(({ workload }) => workload));
  const cells = new Map<string, number>();
  const clusters = Array.from(
    groupBy(variants, ({ cluster }) => cluster),
    ([name, own]) => {
      const row = workloads.map(() => -1);
      for (const { workload, state, wave, health, handEdits } of own) {
        const cell = JSON.stringify(
          [
            state,
            wave && `wave ${wave}`,
            health && (health === "failed" ? "unhealthy" : health),
            handEdits && "edited",
          ].filter(Boolean),
        );
        if (!cells.has(cell)) cells.set(cell, cells.size);
        row[workloads.indexOf(workload)] = cells.get(cell) as number;
      }
      return { name, labels: labels[name] ?? {}, cells: row };
    },
  );
  return {
    summary: summaryOf(report),
    workloads,
    cells: Array.from(cells.keys(), (cell) => JSON.parse(cell)),
    clusters,
    tables: [
      ...(report.rollouts.length > 0 ? [{ title: "Waves", rows: [WAVE_HEADINGS, ...waveRows(report)] }] : []),
      ...deviceTables(report).map(({ title, rows }) => ({
        title: rows.length > MAX_ROWS + 1 ? `${title} (the first ${MAX_ROWS})` : title,
        rows: rows.slice(0, MAX_ROWS + 1),
      })),
    ],
    problems: condense(report.problems).map((each) => ({
      severity: each.severity,
      text: describeProblem(each),
      where: whereOf(each),
    })),
    held: [
      ...(heldRemovals ? removalLines(heldRemovals, plain) : []),
      ...approvalFlags(report).map((flag) => `To go ahead, publish with ${flag}`),
    ],
    groups: report.changes.map((group) => ({
      title: groupTitle(group),
      clusters: group.clusters,
      lines: diffLines(group, MAX_DIFF_LINES),
    })),
  };
}
