// Bundles the command and the library into dist/. One file loads far faster than the hundreds that it is made of.
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { noticesFor } from "./notices.mjs";
import { SHIPPED_YAML } from "./shipped-yaml.mjs";

/** What `lazyLibrary` loads, by its name there. */
const LIBRARIES = {
  cel: 'export * from "@bufbuild/cel"; export * from "@bufbuild/cel/ext";',
  diff: 'export { diffLines } from "diff";',
  handlebars: 'module.exports = require("handlebars/dist/cjs/handlebars.js");',
  re2js: 'export * from "re2js";',
  tar: 'export { extract, Header, list } from "tar";',
  x509: 'import "reflect-metadata"; export * from "@peculiar/x509";',
};

const forNode = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  minifyWhitespace: true,
  sourcemap: true,
  metafile: true,
  logLevel: "warning",
};

rmSync("dist", { recursive: true, force: true });
const results = await Promise.all([
  build({
    ...forNode,
    entryPoints: {
      cli: "cli/main.ts",
      index: "engine/index.ts",
      spawner: "support/spawner.ts",
      probes: "controllers/probes.ts",
      "file-writer": "engine/commands/file-writer.ts",
      "post-renderer": "devices/installers/post-renderer.ts",
    },
    outdir: "dist",
    chunkNames: "chunks/[name]-[hash]",
    splitting: true,
    format: "esm",
    external: ["@kubernetes/client-node", "pino", "prom-client"],
    alias: { yaml: SHIPPED_YAML },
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
    metafile: true,
  }),
]);
chmodSync("dist/cli.js", 0o755);
writeFileSync(
  "dist/THIRD-PARTY-NOTICES.txt",
  noticesFor(results.flatMap(({ metafile }) => Object.keys(metafile.inputs))),
);
