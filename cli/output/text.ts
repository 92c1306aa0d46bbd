import { type HeldRemovals, isDone, type Report } from "../../engine/report/report.ts";
import { groupBy } from "../../support/collections.ts";
import { count, listSome } from "../../support/wording.ts";
import { type DiffLine, diffLines, groupTitle } from "./changes.ts";
import { deviceTables, type Titled } from "./devices.ts";
import { approvalFlags, summaryOf, WAVE_HEADINGS, waveRows } from "./summary.ts";
import { heading, oneLine, type Paint, table } from "./terminal.ts";

const MAX_ROWS = 40;
const MAX_GROUPS = 40;
const MAX_DIFF_LINES = 60;
const SIGN_STYLES = { "+": "green", "-": "red", "~": "yellow", " ": "dim" } as const;

/** The result of a run, for a person. Its problems are printed apart. */
export function reportLines(report: Report, paint: Paint): string[] {
  const { command, heldRemovals } = report;
  const summary = [paint("bold", summaryOf(report))];
  const flags = approvalFlags(report);
  const approvals =
    flags.length > 0 ? [`To go ahead, ${command === "retire" ? "retire" : "publish"} with ${flags.join(" ")}`] : [];
  const isMoving = report.rollouts.some(({ waves }) => waves.some(({ waiting, resume }) => waiting > 0 || resume));
  const waves =
    report.rollouts.length > 0 && (isMoving || command === "status")
      ? table([heading(...WAVE_HEADINGS.map((each) => each.toUpperCase())), ...waveRows(report)], paint)
      : [];
  const held = heldRemovals ? removalLines(heldRemovals, paint) : [];
  const sections =
    command === "plan"
      ? [summary, ...changeSections(report, paint), waves, held, approvals]
      : [
          commitLines(report, paint),
          waves,
          ...deviceTables(report).map(({ rows }) => deviceLines(rows, paint)),
          command === "status" ? handEditLines(report, paint) : [],
          held,
          [...summary, ...approvals],
        ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, index) => (index > 0 ? ["", ...lines] : lines));
}

export function paintDiff({ sign, text }: DiffLine, paint: Paint): string {
  return paint(SIGN_STYLES[sign], `${sign} ${text.replace(/\p{Cc}/gu, " ")}`);
}

function changeSections({ changes }: Report, paint: Paint): string[][] {
  const sections = changes
    .slice(0, MAX_GROUPS)
    .map((group) => [
      paint("bold", groupTitle(group)),
      ...diffLines(group, MAX_DIFF_LINES).map((line) => `  ${paintDiff(line, paint)}`),
    ]);
  return [...sections, more(changes.length - MAX_GROUPS, "group")];
}

function commitLines({ command, variants }: Report, paint: Paint): string[] {
  const clusters = [...groupBy(variants.filter(isDone), ({ cluster }) => cluster)];
  if (clusters.length === 0 || command === "status") return [];
  const rows = clusters.slice(0, MAX_ROWS).map(([cluster, done]) => {
    const steps = Array.from(
      groupBy(done, ({ state }) => state),
      ([state, each]) => `${state} ${listSome(each.map(({ workload }) => workload))}`,
    );
    return [cluster, ["yellow", done.at(-1)?.commit?.slice(0, 7) ?? ""] as const, steps.join("; ")];
  });
  return [
    ...table([heading("CLUSTER", "COMMIT", "CHANGES"), ...rows], paint),
    ...more(clusters.length - MAX_ROWS, "cluster"),
  ];
}

function handEditLines({ variants }: Report, paint: Paint): string[] {
  const rows = variants.flatMap(({ cluster, workload, handEdits }) =>
    handEdits ? [[cluster, workload, listSome(handEdits, 3)]] : [],
  );
  if (rows.length === 0) return [];
  return [
    ...table([heading("CLUSTER", "WORKLOAD", "HAND EDITS"), ...rows.slice(0, MAX_ROWS)], paint),
    ...more(rows.length - MAX_ROWS, "variant"),
  ];
}

function deviceLines([headings = [], ...rows]: Titled["rows"], paint: Paint): string[] {
  const head = heading(...headings.map((each) => each.toUpperCase()));
  return [...table([head, ...rows.slice(0, MAX_ROWS)], paint), ...more(rows.length - MAX_ROWS, "row")];
}

export function removalLines({ removals }: HeldRemovals, paint: Paint): string[] {
  const anonymous = ({ cluster, objects }: HeldRemovals["removals"][number]): string[] =>
    objects.map((id) => id.replaceAll(cluster, "<cluster>"));
  const groups = [...groupBy(removals, (each) => `${each.workload} ${each.reason} ${anonymous(each)}`).values()];
  const lines = groups.slice(0, MAX_GROUPS).flatMap(([first, ...others]) => {
    if (!first) return [];
    const clusters = [first, ...others].map(({ cluster }) => cluster);
    const objects = others.every((each) => String(each.objects) === String(first.objects))
      ? first.objects
      : anonymous(first);
    return [
      `  ${first.workload} on ${count(clusters.length, "cluster")} (${listSome(clusters, 5)}): ${first.reason}`,
      ...objects.slice(0, 10).map((id) => `    ${paint("red", `- ${oneLine(id)}`)}`),
      ...(objects.length > 10 ? [`    … and ${objects.length - 10} more`] : []),
    ];
  });
  return [paint("bold", "Removals that need approval:"), ...lines, ...more(groups.length - MAX_GROUPS, "group")];
}

function more(amount: number, noun: string): string[] {
  return amount > 0 ? [`… and ${count(amount, `more ${noun}`)}; --output json lists them all`] : [];
}
