// Finds the real programs that tests and benchmarks run against, and gets missing ones from conda-forge.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

const PACKAGES = {
  "kube-apiserver": "kubernetes-server",
  kubectl: "kubernetes-client",
  etcd: "etcd",
  gitea: "gitea",
  kustomize: "kustomize",
  helm: "kubernetes-helm",
  flux: "flux",
  actionlint: "actionlint",
  oras: "oras",
  "docker-compose": "docker-compose",
};

// Gitea refuses to run as root, so this has to be where another user can reach it.
const HOME = process.env.TOPOVAR_TOOLS ?? join(tmpdir(), `topovar-tools-${process.getuid?.() ?? 0}`);
const BIN = join(HOME, "bin");

export function findTool(name) {
  return [...(process.env.PATH ?? "").split(delimiter), BIN, "/usr/sbin"]
    .map((folder) => join(folder, name))
    .find(existsSync);
}

/** Only the programs themselves go on the PATH: the environment also holds a newer git than the system's. */
export function installTools() {
  const missing = Object.keys(PACKAGES).filter((name) => !findTool(name));
  if (missing.length > 0 && findTool("micromamba")) {
    const prefix = join(HOME, `env-${Date.now()}`);
    const packages = missing.map((name) => PACKAGES[name]);
    console.log(`Installing ${packages.join(", ")} in ${HOME}`);
    execFileSync(
      "micromamba",
      [
        "create",
        "--yes",
        "--quiet",
        "--prefix",
        prefix,
        "--override-channels",
        "--channel",
        "conda-forge",
        ...packages,
      ],
      { stdio: "inherit" },
    );
    mkdirSync(BIN, { recursive: true });
    for (const name of missing) {
      rmSync(join(BIN, name), { force: true });
      symlinkSync(join(prefix, "bin", name), join(BIN, name));
    }
  }
  process.env.PATH += delimiter + BIN;
}
