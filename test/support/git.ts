import { rmSync } from "node:fs";
import { join } from "node:path";
import { plan, publish, retire, status } from "../../engine/index.ts";
import { folder, write } from "./files.ts";
import { blueprint, cluster, messagesOf, topology, workload } from "./fleet.ts";
import { sh } from "./programs.ts";

export const git = (directory, ...args) => sh("git", ["-C", directory, ...args]).trim();

export function bareRepository(path) {
  sh("git", ["init", "--quiet", "--bare", path]);
  return path;
}

/** Undefined while the branch does not exist. */
export function tipOf(repository, branch = "main") {
  return git(repository, "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`) || undefined;
}

export const pathsIn = (repository, ref = "main") => git(repository, "ls-tree", "-r", "--name-only", ref).split("\n");
export const show = (repository, path, ref = "main") => sh("git", ["-C", repository, "show", `${ref}:${path}`]);
export const commitCount = (repository, ref = "main") => Number(git(repository, "rev-list", "--count", ref));

/** Commits as a person would. A file is given as content, as a function of its text, or as null to delete it. */
export function commitTo(repository, files, branch = "main") {
  const work = folder();
  git(work, "clone", "--quiet", repository, ".");
  git(work, "checkout", "--quiet", ...(tipOf(repository, branch) ? [branch] : ["--orphan", branch]));
  for (const [path, content] of Object.entries(files)) {
    if (content === null) rmSync(join(work, path), { recursive: true });
    else write(work, { [path]: typeof content === "function" ? content(show(repository, path, branch)) : content });
  }
  git(work, "add", "--all");
  git(work, "commit", "--quiet", "--message", "By hand");
  git(work, "push", "--quiet", "origin", branch);
  return tipOf(repository, branch);
}

/** Runs a shell script in a clone, as a person would, and pushes what it has committed. */
export function byHand(repository, script) {
  const work = folder();
  git(work, "clone", "--quiet", repository, ".");
  sh("sh", ["-ec", `${script}\ngit push --quiet origin main`], { cwd: work, stdio: "pipe" });
}

/** Commits the fleet's folder, which becomes a repository if it is none. */
export function commitFleet({ root }, env = {}) {
  git(root, "init", "--quiet");
  git(root, "add", "--all");
  sh("git", ["commit", "--quiet", "--message", "Fleet"], { cwd: root, env: { ...process.env, ...env } });
  return git(root, "rev-parse", "HEAD");
}

export const APP = "kubernetes/app/app.yaml";
export const APP_INPUTS = { image: { type: "string", default: "web:1" }, replicas: { type: "integer", default: 2 } };
export const APP_FILES = {
  "app.yaml.hbs": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: {{inputs.replicas}}
  template:
    spec:
      containers:
        - name: web
          image: {{inputs.image}}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  type: ClusterIP
`,
};

/** A fleet with one small application and real repositories, and the commands to run on it. */
export function trial(names = ["a", "b"], files = {}) {
  const [root, local, cache] = [folder(), folder(), folder()];
  const set = (more) => write(root, more);
  set({
    ...blueprint(APP_FILES, { inputs: APP_INPUTS }),
    "clusters.yaml": names.map((name) => cluster(name)),
    "topology.yaml": topology(workload()),
    ...files,
  });
  const command = (run) => async (options) => {
    const report = await run({ fleet: [root], local, cache, ...options });
    const states = Object.fromEntries(report.variants.map((each) => [`${each.cluster}/${each.workload}`, each.state]));
    return { ...report, states, messages: messagesOf(report).replaceAll(`${root}/`, "") };
  };
  return {
    root,
    local,
    cache,
    set,
    repo: (name) => join(local, `${name}.git`),
    want: (fields, spec) => set({ "topology.yaml": topology(workload(fields), spec) }),
    publish: command(publish),
    plan: command(plan),
    retire: command(retire),
    status: command(status),
  };
}
