import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { installTools } from "./tools.mjs";

/** Gets the real tools, and keeps the tests away from the developer's own git settings, cache and clusters. */
export default function setup() {
  installTools();
  const home = mkdtempSync(join(tmpdir(), "topovar-home-"));
  writeFileSync(
    join(home, "gitconfig"),
    "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
  );
  Object.assign(process.env, {
    XDG_CACHE_HOME: join(home, "cache"),
    GIT_CONFIG_GLOBAL: join(home, "gitconfig"),
    GIT_CONFIG_NOSYSTEM: "1",
    KUBECONFIG: join(home, "kubeconfig"),
    NO_COLOR: "1",
  });
  return () => rmSync(home, { recursive: true, force: true });
}
