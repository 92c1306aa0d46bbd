import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const root = dirname(createRequire(import.meta.url).resolve("yaml/package.json"));

/**
 * The build of `yaml` that the bundle and the tests both use. The one for Node is slower, because it reads
 * process.env for every token that it parses.
 */
export const SHIPPED_YAML = join(root, "browser/index.js");
