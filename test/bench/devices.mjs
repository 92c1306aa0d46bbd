import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { request } from "node:https";
import { delimiter, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { eventually, freePort, run, sh } from "../support/processes.mjs";
import { startApiServer, startRegistry, stop } from "../support/servers.mjs";
import { findTool } from "../support/tools.mjs";
import { write } from "../support/trees.mjs";
import { atMost, CLI, folder, megabytes, seconds, table, topovar } from "./harness.mjs";

const DEVICES = Number(process.env.DEVICES ?? 10_000);
const POLLERS = 50;
const DASHBOARD = resolve(import.meta.dirname, "../../blueprints/edge-dashboard");
const BARE = `
const [port, certs] = process.argv.slice(1);
const read = (name) => require("fs").readFileSync(certs + "/" + name);
const tls = { cert: read("server.crt"), key: read("server.key"), ca: read("authority.crt"), requestCert: true, minVersion: "TLSv1.3" };
const headers = { ETag: '"sha256:${"0".repeat(64)}"', "Cache-Control": "private" };
require("https").createServer(tls, (_, response) => response.writeHead(304, headers).end()).listen(port, "127.0.0.1", () => console.log("started"));`;

const resource = (kind, name, spec) => ({ apiVersion: "topovar.dev/v1alpha1", kind, metadata: { name }, spec });
const identityFlags = (certs, name) => [
  "--cert",
  join(certs, `${name}.crt`),
  "--key",
  join(certs, `${name}.key`),
  "--trust-bundle",
  join(certs, "bundle.json"),
];

/** A published fleet of devices that run the dashboard, in repositories of their own or in folders of one. */
function published(names, { isShared = false, blueprint = DASHBOARD, profile = "compose" } = {}) {
  const repositories = folder();
  const shared = join(repositories, "all.git");
  sh("git", ["init", "--quiet", "--bare", shared]);
  const specOf = (name) => ({
    margo: { profiles: [profile], format: "v1-rc3" },
    health: { agent: "margo" },
    ...(isShared && { repository: { url: shared, directory: name } }),
  });
  const workload = {
    name: "dashboard",
    blueprint: { path: blueprint },
    clusters: { all: true },
    inputs: { siteName: "{{cluster.name}}" },
  };
  const root = folder({
    "clusters.yaml": names.map((name) => resource("Cluster", name, specOf(name))),
    "topology.yaml": resource("Topology", "main", { workloads: [workload] }),
  });
  const fleet = isShared ? [root] : [root, "--local", repositories];
  topovar(["publish", ...fleet]);
  const change = (pollSeconds) => {
    const changed = { ...workload, inputs: { ...workload.inputs, pollSeconds } };
    write(root, { "topology.yaml": resource("Topology", "main", { workloads: [changed] }) });
    topovar(["publish", ...fleet]);
  };
  return { fleet, repositories, change };
}

async function started(args, env = {}) {
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.on("exit", () => child.kill());
  let said = "";
  child.stdout.on("data", (chunk) => {
    said = (said + chunk).slice(0, 4096);
  });
  await eventually(() => said.match(/started|installed/).length, 120_000);
  return child;
}

async function serving(fleet, certs, flags, env) {
  const [port, state] = [await freePort(), folder()];
  const args = [
    CLI,
    "serve",
    ...fleet,
    ...identityFlags(certs, "server"),
    "--listen",
    `127.0.0.1:${port}`,
    "--state",
    state,
    ...flags,
  ];
  return { port, state, child: await started(args, env) };
}

const statusOf = (pid, field) =>
  Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1024;
const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);

async function pollRate(names, certs) {
  const bin = folder({ git: `#!/bin/sh\necho >> "$(dirname "$0")/calls"\nexec ${findTool("git")} "$@"\n`, calls: "" });
  sh("chmod", ["+x", join(bin, "git")]);
  const gitCalls = () => readFileSync(join(bin, "calls")).length;
  const server = await serving(published(names).fleet, certs, ["--interval=10h", "--rate-limit=1000000"], {
    PATH: bin + delimiter + process.env.PATH,
  });
  const barePort = await freePort();
  const bare = await started(["--eval", BARE, barePort, certs]);
  const rateOf = async (port) =>
    Number((await run(process.execPath, [join(import.meta.dirname, "poller.mjs"), port, certs, 4, ...names])).stdout);
  await rateOf(server.port);
  const [before, rounds] = [gitCalls(), []];
  for (let round = 0; round < 5; round++) rounds.push([await rateOf(server.port), await rateOf(barePort)]);
  const [ours, theirs] = rounds.sort(([a, b], [c, d]) => a / b - c / d)[2];
  const share = Math.round((100 * ours) / theirs);
  const row = table("Polls that get 304", "Bare `node:https`", "Share", "Git commands meanwhile");
  row(
    `${Math.round(ours)} a second`,
    `${Math.round(theirs)} a second`,
    `${share}% (${share >= 70 ? "target" : "MISSES"} 70%)`,
    gitCalls() - before,
  );
  await Promise.all([stop(server.child), stop(bare)]);
}

/** One device's visit: its capabilities, its manifest, its deployment, and a report. */
async function visit(port, certs, name, version = 1) {
  const read = (file) => readFileSync(join(certs, file));
  const tls = {
    cert: read(`clients/${name}.crt`),
    key: read(`clients/${name}.key`),
    ca: read("authority.crt"),
    checkServerIdentity: () => undefined,
  };
  const call = async (method, path, body) => {
    const [response] = await once(
      request({ host: "127.0.0.1", port, method, path, ...tls, agent: false }).end(body && JSON.stringify(body)),
      "response",
    );
    const answer = await text(response);
    if (response.statusCode > 201) throw new Error(answer);
    return answer;
  };
  await call("PUT", `/api/v1/capabilities/${name}`, {
    properties: { id: name, vendor: "Example", modelNumber: "K1", serialNumber: name, memory: "4Gi" },
  });
  const { manifestVersion, deployments } = JSON.parse(await call("GET", "/api/v1/deployments"));
  if (manifestVersion !== version) throw new Error(`${name} has version ${manifestVersion}`);
  const [{ deploymentId, url }] = deployments;
  await call("GET", url);
  const status = { status: { state: "installed" }, components: [{ name: "stack", state: "installed" }] };
  await call("POST", `/api/v1/deployments/${deploymentId}/status`, {
    deploymentId,
    adoptedManifestVersion: version,
    ...status,
  });
}

async function wholeFleet(names, certs) {
  const row = table(
    `${names.length} devices`,
    "All served, and all reports in git",
    "Peak memory",
    "With its helper processes",
    "`status`",
  );
  for (const isShared of [true, false]) {
    const { fleet, change } = published(names, { isShared });
    const { port, state, child } = await serving(fleet, certs, ["--interval=5m"]);
    const start = performance.now();
    await pLimit(isShared ? 200 : 16).map(names, (name) => eventually(() => visit(port, certs, name)));
    while (existsSync(join(state, "reports")) && readdirSync(join(state, "reports")).length > 0) await sleep(500);
    const elapsed = (performance.now() - start) / 1000;
    const status = topovar(["status", ...fleet, "--output=json"]);
    if (JSON.parse(status.stdout).variants.some(({ health }) => health !== "healthy"))
      throw new Error("a report was lost");
    // In one repository, a change gives every device a new manifest at the same moment.
    for (let version = 2; isShared && version <= 6; version++) {
      change(version * 10);
      await eventually(() => visit(port, certs, names[0], version), 300_000);
    }
    const peak = statusOf(child.pid, "VmHWM");
    const helpers = childrenOf(child.pid).reduce((sum, pid) => sum + statusOf(pid, "VmHWM"), 0);
    await stop(child);
    row(
      isShared ? "In one repository, with 5 changes after that" : "Each in its own",
      seconds(elapsed),
      megabytes(peak),
      atMost(peak + helpers, 500, " MB"),
      seconds(status.seconds),
    );
  }
}

async function idleAgent(name, certs) {
  const [api, registry] = await Promise.all([startApiServer(), startRegistry()]);
  process.on("exit", () => Promise.allSettled([api.stop(), registry.stop()]));
  const chart = folder({ "Chart.yaml": { apiVersion: "v2", name: "dashboard", version: "1.4.0" } });
  sh("helm", ["package", "."], { cwd: chart });
  sh("helm", ["push", "--plain-http", "dashboard-1.4.0.tgz", `oci://${registry.host}/edge`], { cwd: chart });
  const blueprint = folder({
    "margo.yaml": readFileSync(join(DASHBOARD, "margo.yaml"), "utf8").replace("charts.example.com", registry.host),
  });
  const { fleet, repositories } = published([name], { blueprint, profile: "helm" });
  const server = await serving(fleet, certs, []);
  const sources = {
    "A server": ["--server", `https://127.0.0.1:${server.port}`, ...identityFlags(certs, `clients/${name}`)],
    Git: ["--git", join(repositories, `${name}.git`), "--report"],
  };
  const row = table("An agent with one release, from", "The most between passes, over 100 of them");
  for (const [title, flags] of Object.entries(sources)) {
    const agent = await started([CLI, "agent", ...flags, "--state", folder(), "--interval=0.3s"], {
      KUBECONFIG: api.admin,
    });
    const samples = [];
    for (let [passes, wasIdle] = [0, false]; passes < 100; await sleep(20)) {
      const isIdle = childrenOf(agent.pid).length === 0;
      if (isIdle) samples.push(statusOf(agent.pid, "VmRSS"));
      if (isIdle && !wasIdle) passes++;
      wasIdle = isIdle;
    }
    row(title, atMost(Math.max(...samples), 80, " MB"));
    await stop(agent);
  }
  await Promise.all([stop(server.child), api.stop(), registry.stop()]);
}

export default async function devices() {
  const [names, certs] = [Array.from({ length: DEVICES }, (_, at) => `device-${at}`), folder()];
  for (let at = 0; at < names.length; at += 1000)
    topovar(["trial-certificates", certs, "--client", names.slice(at, at + 1000).join()]);
  await pollRate(names.slice(0, POLLERS), certs);
  await idleAgent(names[0], certs);
  await wholeFleet(names, certs);
}
