import { openPackage } from "../../functions/pipeline/render-in-place.ts";
import type { FunctionOptions } from "../../functions/pipeline/runtime.ts";
import { problemsOf } from "../../support/problem.ts";
import { count } from "../../support/wording.ts";
import { printProblems } from "../output/problems.ts";
import { oneLine, print } from "../output/terminal.ts";

export async function fnRender(directory: string, options: FunctionOptions): Promise<void> {
  const render = openPackage(directory, options);
  try {
    const { written, deleted, notes } = await render();
    printProblems(
      "warning",
      notes.filter(({ severity }) => severity !== "info"),
    );
    print([
      ...notes.flatMap(({ severity, message }) => (severity === "info" ? oneLine(message) : [])),
      `Rendered ${directory}: ${count(written.length, "file")} written, ${deleted.length} deleted.`,
    ]);
  } catch (error) {
    printProblems("error", problemsOf(error));
    process.exitCode = 1;
  }
}
