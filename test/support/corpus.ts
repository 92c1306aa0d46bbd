import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { describe, it } from "vitest";

export const CORPUS = process.env.TOPOVAR_CORPUS ?? resolve(import.meta.dirname, "../../../shared/corpus");

/** Tests on other people's public files, which are kept outside the project. */
export function describeCorpus(title, tests) {
  if (existsSync(CORPUS)) describe(title, tests);
  else it.skip(`${title} (no public corpus here; set TOPOVAR_CORPUS)`, () => {});
}
