import { buffer } from "node:stream/consumers";
import { runFunction } from "../../engine/commands/krm-function.ts";
import { decodeText } from "../../functions/yaml/parse.ts";
import { fault } from "../../support/problem.ts";
import { printProblems } from "../output/problems.ts";

export async function fnRun(name: string | undefined): Promise<void> {
  if (process.stdin.isTTY) throw fault("fn run reads a ResourceList on standard input; let kpt or kustomize call it");
  const { output, errors } = await runFunction(name, decodeText(await buffer(process.stdin), "standard input"));
  process.stdout.write(output);
  printProblems(
    "error",
    errors.map((message) => ({ message })),
  );
  process.exitCode = errors.length > 0 ? 1 : 0;
}
