import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** A file or folder that ships with Topovar. */
export function shipped(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve("topovar/package.json")), path);
}
