import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { write } from "./trees.mjs";

export * from "./trees.mjs";

/** A temporary folder that goes when the test ends. */
export function folder(files = {}) {
  const root = mkdtempSync(join(tmpdir(), "topovar-test-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
  return write(root, files);
}
