import { existsSync } from "node:fs";
import { describe, it } from "vitest";
import { CORPUS } from "./setup.ts";

export { CORPUS };

/** Tests on other people's public files, which are kept outside the project. The global setup tells of a skip. */
export function describeCorpus(title, tests) {
  if (existsSync(CORPUS)) describe(title, tests);
  else it.skip(`${title} (no public corpus here; set TOPOVAR_CORPUS)`, () => {});
}
