// Bundles the command and the library into dist/. One file loads far faster than the hundreds that it is made of.
import { chmodSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { build } from "esbuild";

/** What `lazyLibrary` loads, by its name there. */
const LIBRARIES = {
  cel: 'export * from "@bufbuild/cel"; export * from "@bufbuild/cel/ext";',
  diff: 'export { diffLines } from "diff";',
  handlebars: 'module.exports = require("handlebars/dist/cjs/handlebars.js");',
  re2js: 'export * from "re2js";',
};

const yaml = dirname(createRequire(import.meta.url).resolve("yaml/package.json"));
const forNode = { bundle: true, platform: "node", target: "node20.19", minifyWhitespace: true, logLevel: "warning" };

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...forNode,
    entryPoints: {
      cli: "cli/main.ts",
      index: "engine/index.ts",
      spawner: "repositories/git/spawner.ts",
      "file-writer": "engine/commands/file-writer.ts",
    },
    outdir: "dist",
    chunkNames: "chunks/[name]-[hash]",
    splitting: true,
    format: "esm",
    external: ["@kubernetes/client-node", "pino", "prom-client"],
    // The library's build for Node reads process.env for every token that it parses.
    alias: { yaml: join(yaml, "browser/index.js") },
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  }),
  ...Object.entries(LIBRARIES).map(([name, contents]) =>
    build({ ...forNode, stdin: { contents, resolveDir: "." }, format: "cjs", outfile: `dist/libraries/${name}.cjs` }),
  ),
  build({
    entryPoints: ["cli/page/browser.ts", "cli/page/style.css"],
    outdir: "dist/page",
    bundle: true,
    minify: true,
  }),
]);
chmodSync("dist/cli.js", 0o755);
