import type { ReportedProblem } from "../../engine/report/report.ts";
import { groupBy } from "../../support/collections.ts";
import { describeProblem, type Problem } from "../../support/problem.ts";
import { count, listSome } from "../../support/wording.ts";
import { oneLine, type Paint, painter, print } from "./terminal.ts";

const STYLES = { error: "red", held: "yellow", waiting: "cyan", warning: "yellow" } as const;
/** Of problems at one place that differ only in their values. */
const MAX_ALIKE = 5;
const MAX_PROBLEMS = 100;

/** The problems worth a line each. Those that differ only in their values are cut short, and say so. */
export function condense(problems: readonly ReportedProblem[]): ReportedProblem[] {
  const shapeOf = ({ severity, workload, at, message }: ReportedProblem): string =>
    `${severity} ${workload} ${at?.file} ${at?.line} ${message.replace(/"[^"]*"|\S*\d\S*/g, "")}`;
  const condensed = [...groupBy(problems, shapeOf).values()].flatMap((alike) => {
    const rest = alike.slice(MAX_ALIKE);
    if (rest.length < 2) return alike;
    const summary = {
      ...(rest[0] as ReportedProblem),
      message: `${count(rest.length, "more problem")} like these`,
      clusters: rest.flatMap(({ clusters }) => clusters),
    };
    return [...alike.slice(0, MAX_ALIKE), summary];
  });
  const [first, ...rest] = condensed.slice(MAX_PROBLEMS);
  if (!first) return condensed;
  const message = `${count(rest.length + 1, "more problem")}; --output json lists them all`;
  return [...condensed.slice(0, MAX_PROBLEMS), { severity: first.severity, message, clusters: [] }];
}

export function whereOf({ workload, clusters }: ReportedProblem): string {
  if (clusters.length === 0) return "";
  return `${workload ? `${workload} ` : ""}on ${clusters.length > 3 ? `${count(clusters.length, "cluster")}: ` : ""}${listSome(clusters)}`;
}

export function problemLines(problems: readonly ReportedProblem[], paint: Paint, isWhole = false): string[] {
  return (isWhole ? problems : condense(problems)).flatMap((each) => {
    const line = `${paint(["bold", STYLES[each.severity]], `${each.severity}:`)} ${oneLine(describeProblem(each))}`;
    return each.clusters.length > 0 ? [line, paint("dim", `  ${whereOf(each)}`)] : line;
  });
}

export function printProblems(severity: ReportedProblem["severity"], problems: readonly Problem[]): void {
  const reported = problems.map((each) => ({ ...each, severity, clusters: [] }));
  print(problemLines(reported, painter(process.stderr), true), process.stderr);
}

/** Workflow commands, which GitHub shows on the lines that they name. */
export function githubAnnotations(problems: readonly ReportedProblem[]): string[] {
  const levels = { error: "error", held: "warning", waiting: "notice", warning: "warning" };
  const escaped = (text: string, special: RegExp): string => text.replace(special, encodeURIComponent);
  return condense(problems).map((each) => {
    const { at, severity, message } = each;
    const properties = Object.entries({ file: at?.file, line: at?.line, title: at?.field ?? `topovar ${severity}` })
      .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${escaped(String(value), /[%\r\n:,]/g)}`))
      .join(",");
    return `::${levels[severity]} ${properties}::${escaped([message, whereOf(each)].filter(Boolean).join("\n"), /[%\r\n]/g)}`;
  });
}
