import {
  type ExplainOptions,
  explain,
  type InputExplanation,
  type WorkloadExplanation,
} from "../../engine/commands/explain.ts";
import { describeLocation } from "../../support/problem.ts";
import { linesOf } from "../output/changes.ts";
import type { Format } from "../output/format.ts";
import { printProblems } from "../output/problems.ts";
import { oneLine, type Paint, painter, print, printAsJson } from "../output/terminal.ts";
import { paintDiff } from "../output/text.ts";

export async function explainCommand(options: ExplainOptions & { readonly output: Format }): Promise<void> {
  const explanation = await explain(options);
  const problems = explanation.workloads.flatMap((each) => each.problems);
  printProblems("error", problems);
  printProblems("warning", explanation.warnings);
  process.exitCode = problems.length > 0 ? 1 : 0;
  if (options.output === "json") return printAsJson(explanation);
  const isAsked = ({ inputs, fields }: WorkloadExplanation): boolean =>
    !(options.input || options.field) || inputs.length + fields.length > 0;
  const paint = painter(process.stdout);
  print(
    explanation.workloads
      .filter(isAsked)
      .flatMap((each, index) => [...(index > 0 ? [""] : []), ...workloadLines(each, explanation.cluster, paint)]),
  );
}

function workloadLines(explained: WorkloadExplanation, cluster: string, paint: Paint): string[] {
  const { workload, topology, isSelected, terms, blueprint, inputs, fields, handEdits, repository } = explained;
  return [
    `${paint("bold", workload)} of Topology ${topology} is ${isSelected ? "on" : "not on"} ${cluster}`,
    ...terms.map(
      ({ term, holds, at }) =>
        `  ${holds ? paint("green", "matches") : paint("red", "does not match")} ${oneLine(term)}  ${paint("dim", describeLocation(at))}`,
    ),
    ...repositoryLines(repository, paint),
    ...(blueprint ? [`  blueprint ${blueprint}`] : []),
    ...inputs.flatMap((each) => inputLines(each, paint)),
    ...fields.flatMap(({ resource, value, setBy, at }) => [
      `  ${oneLine(resource)}: ${paint("bold", oneLine(value))}`,
      `      set by ${oneLine(setBy)}${at ? `  ${paint("dim", describeLocation(at))}` : ""}`,
    ]),
    ...(handEdits.length > 0
      ? ["  hand edits", ...handEdits.flatMap(linesOf).map((line) => `      ${paintDiff(line, paint)}`)]
      : []),
  ];
}

function repositoryLines(repository: WorkloadExplanation["repository"], paint: Paint): string[] {
  if (!repository || repository.state === "same") return [];
  const title = `the repository ${repository.state === "different" ? "does not" : "may not"} have what is described here`;
  return [`  ${paint("yellow", title)}`, ...repository.reasons.map((reason) => `      ${oneLine(reason)}`)];
}

function inputLines({ name, value, layers, reads }: InputExplanation, paint: Paint): string[] {
  const verbs = { wins: "from", overridden: "overrides", passed: "null from" };
  return [
    `  ${name} ${value === undefined ? "is not set" : `= ${paint("bold", oneLine(value))}`}`,
    ...layers.flatMap(({ layer, kind, source, at, outcome }) => {
      const how =
        outcome === "wins" && kind === "literal" ? "" : `: ${kind === "split" ? "split " : ""}${oneLine(source)}`;
      const line = `      ${verbs[outcome]} ${layer}${how}  ${paint("dim", describeLocation(at))}`;
      return [
        line,
        ...(outcome === "wins" ? reads : []).map(
          (read) => `        ${read.name} ${read.value === undefined ? "is not set" : `= ${oneLine(read.value)}`}`,
        ),
      ];
    }),
  ];
}
