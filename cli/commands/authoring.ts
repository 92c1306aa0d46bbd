import { join } from "node:path";
import { type ConnectOptions, connect } from "../../engine/authoring/connect.ts";
import { printValues } from "../../engine/authoring/documents.ts";
import { init } from "../../engine/authoring/init.ts";
import { type ImportOptions, importFleet } from "../../engine/import/import.ts";
import { count } from "../../support/wording.ts";
import { editorSchema, type SCHEMAS } from "../../topology/schema/json-schema.ts";
import { printProblems } from "../output/problems.ts";
import { print, printAsJson } from "../output/terminal.ts";

export async function initCommand(directory: string): Promise<void> {
  const written = (await init(directory)).filter((path) => !path.startsWith("."));
  print([
    `Wrote ${written.map((path) => join(directory, path)).join(", ")}.`,
    "",
    "Next:",
    `  topovar publish ${directory}`,
    `  topovar explain ${directory} --cluster edge-2`,
    `  topovar add edge-dashboard ${directory}`,
  ]);
}

export function importCommand(options: ImportOptions): void {
  const { files, notes } = importFleet(options);
  printProblems("warning", notes);
  print(
    Object.entries(files).map(
      ([name, amount]) => `Wrote ${count(amount, "resource")} to ${join(options.outDir, name)}.`,
    ),
  );
}

export function connectCommand(options: ConnectOptions): void {
  const { resources, warnings } = connect(options);
  printProblems("warning", warnings);
  process.stdout.write(printValues(resources));
}

export function schemaCommand(kind: keyof typeof SCHEMAS | undefined): void {
  printAsJson(editorSchema(kind));
}
