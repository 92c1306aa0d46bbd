import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished } from "vitest";
import { folder } from "./files.ts";
import { blueprint, cluster, topology, workload } from "./fleet.ts";
import { APP, APP_FILES, APP_INPUTS, bareRepository, commitCount, commitTo, show, tipOf } from "./git.ts";
import { CLI, eventually, topovar } from "./programs.ts";
import { startApiServer, stop } from "./servers.mjs";

/** A real API server with Topovar's own manifests applied. Controllers run as the ServiceAccount that those print. */
export function managementCluster() {
  const management = {};
  let namespaces = 0;
  beforeAll(async () => {
    const api = await startApiServer();
    await api.kubectl(["apply", "--filename", "-"], (await topovar(["manifests"])).stdout);
    await api.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
    Object.assign(management, api, {
      token: (await api.kubectl(["create", "token", "topovar", "--namespace", "topovar-system"])).trim(),
    });
  });
  afterAll(() => management.stop?.());

  management.controller = (flags, { port, env } = {}) => {
    const common = [
      "--kubeconfig",
      management.kubeconfig(management.token, port),
      "--cache",
      folder(),
      "--listen",
      "127.0.0.1:0",
      "--removal-grace",
      "2s",
      "--health-interval",
      "0.5s",
    ];
    const child = spawn(process.execPath, [CLI, "controller", ...common, ...flags], {
      env: { ...process.env, TOPOVAR_DEBUG: "1", ...env },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const logs = [];
    createInterface({ input: child.stdout }).on("line", (line) => logs.push(JSON.parse(line)));
    onTestFailed(() =>
      console.error(
        logs
          .slice(-30)
          .map((each) => JSON.stringify(each).slice(0, 400))
          .join("\n"),
      ),
    );
    onTestFinished(() => stop(child));
    const logged = (message) =>
      eventually(() => logs.find(({ msg }) => msg === message) ?? expect.fail(`no "${message}" was logged`));
    return {
      child,
      logs,
      logged,
      get: async (path) => fetch(`http://127.0.0.1:${(await logged("started")).address.port}${path}`),
    };
  };

  /** A namespace of its own, with a blueprint in git and a real repository for each cluster. */
  management.team = async () => {
    const namespace = `team-${namespaces++}`;
    await management.kubectl(["create", "namespace", namespace]);
    const local = folder();
    const source = bareRepository(join(local, "blueprints.git"));
    commitTo(source, blueprint(APP_FILES, { inputs: APP_INPUTS }));
    const repo = (name) => join(local, `${name}.git`);
    const kubectl = (args, input) => management.kubectl(["--namespace", namespace, ...args], input);
    const apply = (...documents) => kubectl(["apply", "--filename", "-"], documents.flat());
    const get = async (what) => JSON.parse(await kubectl(["get", what, "--output", "json"]));
    const app = (fields) => workload({ blueprint: { git: { repo: `file://${source}`, directory: "app" } }, ...fields });
    return {
      namespace,
      local,
      source,
      repo,
      kubectl,
      apply,
      get,
      app,
      site: (name, labels, spec) =>
        cluster(name, labels, { repository: { url: `file://${bareRepository(repo(name))}` }, ...spec }),
      want: (fields, spec) => apply(topology(app(fields), spec)),
      start: (flags = [], options = {}) =>
        management.controller(["--namespace", namespace, "--allow-local-repositories", ...flags], options),
      commits: (...names) => names.map((name) => (tipOf(repo(name)) ? commitCount(repo(name)) : 0)).join(" "),
      has: (name, text) => eventually(() => expect(show(repo(name), APP)).toContain(text)),
      /** Waits until the Topology's present generation is Ready, or not, for this reason. */
      reaches: (reason, name = "main", timeout = undefined) =>
        eventually(async () => {
          const { metadata, status } = await get(`topology/${name}`);
          expect(status).toMatchObject({
            observedGeneration: metadata.generation,
            conditions: expect.arrayContaining([expect.objectContaining({ type: "Ready", reason })]),
          });
          return status;
        }, timeout),
    };
  };
  return management;
}
