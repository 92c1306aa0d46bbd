import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { installTools } from "./tools.mjs";

const ROOT = resolve(import.meta.dirname, "../..");
export const CORPUS = process.env.TOPOVAR_CORPUS ?? resolve(ROOT, "../shared/corpus");

/** Gets the real tools, and keeps the tests away from the developer's own git settings, cache and clusters. */
export default function setup() {
  const hasCorpus = existsSync(CORPUS);
  if (process.env.TOPOVAR_CORPUS && !hasCorpus) throw new Error(`TOPOVAR_CORPUS names ${CORPUS}, which does not exist`);
  installTools();
  const home = mkdtempSync(join(tmpdir(), "topovar-home-"));
  writeFileSync(
    join(home, "gitconfig"),
    "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
  );
  writeFileSync(join(home, "config.json"), "{}");
  Object.assign(process.env, {
    XDG_CACHE_HOME: join(home, "cache"),
    GIT_CONFIG_GLOBAL: join(home, "gitconfig"),
    // The example fleet must not be judged by the branch that the project itself is on.
    GIT_CEILING_DIRECTORIES: ROOT,
    GIT_CONFIG_NOSYSTEM: "1",
    DOCKER_CONFIG: home,
    // Only a test that has started an engine of its own may reach one.
    DOCKER_HOST: `unix://${home}/no-engine`,
    XDG_STATE_HOME: join(home, "state"),
    KUBECONFIG: join(home, "kubeconfig"),
    NO_COLOR: "1",
  });
  return () => {
    rmSync(home, { recursive: true, force: true });
    // It comes after the summary, where a reader of a CI log looks.
    if (!hasCorpus)
      console.warn("WARNING: the tests on the public corpus did not run. Set TOPOVAR_CORPUS to its folder.");
  };
}
