import { setFlagsFromString } from "node:v8";
import type { CheckOptions } from "../../engine/commands/check.ts";
import type { PlanOptions } from "../../engine/commands/plan.ts";
import type { PublishOptions } from "../../engine/commands/publish.ts";
import type { RenderOptions } from "../../engine/commands/render.ts";
import type { Command, HeldRemovals, Report } from "../../engine/report/report.ts";
import type { Format } from "../output/format.ts";
import { reportMarkdown } from "../output/markdown.ts";
import { githubAnnotations, problemLines } from "../output/problems.ts";
import { progressBar } from "../output/progress.ts";
import { isInteractive, Prompter } from "../output/prompt.ts";
import { painter, print, printAsJson } from "../output/terminal.ts";
import { removalLines, reportLines } from "../output/text.ts";

type Options = CheckOptions & PlanOptions & PublishOptions & RenderOptions & { readonly output: Format };

/** Runs one of the commands that give a report, and prints it. */
export async function run(command: Command, options: Options): Promise<void> {
  const engine = await import("../../engine/index.ts");
  // A run is too short to repay the optimizer's inlining: without it, 1,000 clusters render a fifth faster.
  setFlagsFromString("--no-turbo-inlining");
  // V8 may take what outlives one early collection for long-lived, and then allocates every later variant in the old heap.
  setFlagsFromString("--no-allocation-site-pretenuring");
  const bar = progressBar();
  const confirmRemovals = (held: HeldRemovals): Promise<boolean> => {
    bar.clear();
    return confirm(held);
  };
  const canAsk = isInteractive() && options.output === "text" && !options.approveRemovals;
  const report = await engine[command]({
    ...options,
    onProgress: bar.update,
    confirmRemovals: canAsk ? confirmRemovals : undefined,
  });
  bar.clear();
  await printReport(report, options.output);
  process.exitCode = report.exitCode;
}

export async function printReport(report: Report, format: Format): Promise<void> {
  if (format === "github") print(githubAnnotations(report.problems));
  else print(problemLines(report.problems, painter(process.stderr)), process.stderr);
  if (format === "json") printAsJson(report);
  else if (format === "markdown") process.stdout.write(reportMarkdown(report));
  else if (format === "html") process.stdout.write((await import("../page/html.ts")).reportHtml(report));
  else if (report.exitCode === 0 || report.variants.length > 0) print(reportLines(report, painter(process.stdout)));
}

async function confirm(held: HeldRemovals): Promise<boolean> {
  print(removalLines(held, painter(process.stderr)), process.stderr);
  const prompter = new Prompter();
  return prompter.ask("Remove these? [y/N]", (answer) => /^y(?:es)?$/i.test(answer)).finally(() => prompter.close());
}
