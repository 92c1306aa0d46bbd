import { resolve } from "node:path";
import { describe, it } from "vitest";
import { run } from "./processes.mjs";
import { findTool } from "./tools.mjs";

export * from "./processes.mjs";

export const ROOT = resolve(import.meta.dirname, "../..");
export const CLI = resolve(ROOT, "dist/cli.js");

/** Tests that need real programs. Where one is missing they are skipped by name, but in CI that is a failure. */
export function describeWith(tools, title, tests) {
  const missing = tools.filter((name) => !findTool(name));
  if (missing.length === 0) return describe(title, tests);
  const reason = `${title}: needs ${missing.join(", ")} on the PATH`;
  if (process.env.CI !== "true") {
    console.warn(`Skipped ${reason}`);
    return it.skip(reason, () => {});
  }
  it(reason, () => {
    throw new Error(reason);
  });
}

export function topovar(args, options) {
  return run(process.execPath, [CLI, ...args], options);
}
