// Bundles the command and the library into dist/. One file loads far faster than the hundreds that it is made of.
import { chmodSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { build } from "esbuild";

const yaml = dirname(createRequire(import.meta.url).resolve("yaml/package.json"));

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: { cli: "cli/main.ts", index: "engine/index.ts", spawner: "repositories/spawner.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: ["@kubernetes/client-node", "pino", "prom-client"],
  // The library's build for Node reads process.env for every token, which slows parsing by a third.
  alias: { yaml: join(yaml, "browser/index.js") },
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  logLevel: "warning",
});
await build({
  entryPoints: ["cli/page/browser.ts", "cli/page/style.css"],
  outdir: "dist/page",
  bundle: true,
  minify: true,
});
chmodSync("dist/cli.js", 0o755);
