import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import * as YAML from "yaml";
import { eventually, sh } from "../support/processes.mjs";
import { startApiServer, stop } from "../support/servers.mjs";
import { atMost, CLI, folder, megabytes, seconds, table, topovar } from "./harness.mjs";
import { BLUEPRINTS, clusterDocument, clusters, inventory, topology, workload } from "./job.mjs";
import { bareRepositories } from "./publish.mjs";

const COUNT = 2000;
const SINGLE_CHANGES = 11;
const CHANGES = 1000;
const BURST = 25;

export default async function controller() {
  const source = folder(BLUEPRINTS.functions);
  sh("sh", ["-c", "git init -q -b main && git add . && git commit -qm shop"], { cwd: source });
  const blueprint = `{git: {repo: "file://${source}"}}`;
  const intent = topology(
    ...Array.from({ length: 5 }, (_, at) => workload("functions", { name: `shop${at}`, blueprint })),
  );
  const sites = clusters(COUNT);
  const prefix = bareRepositories(sites);
  const cwd = folder({
    "topology.yaml": intent,
    "clusters.yaml": inventory(sites, ({ name }) => `${prefix}${name}.git`),
  });
  const cli = topovar(["publish", "."], { cwd });

  const api = await startApiServer();
  try {
    await api.kubectl(["apply", "--filename", "-"], topovar(["manifests"]).stdout);
    await api.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
    const small = await run(api, "small", clusters(20), intent, 0);
    const large = await run(api, "large", sites, intent, CHANGES);
    const row = table("The controller", "Measured", "Against");
    row(
      "2,000 clusters × 5 workloads, from its start to Ready",
      seconds(large.seconds),
      `\`publish\`, ${seconds(cli.seconds)}: ${atMost(large.seconds / cli.seconds, 1.5)}`,
    );
    row("Peak memory", atMost(large.peak, 512, " MB"), `\`publish\`, ${megabytes(cli.megabytes)}`);
    row("The slowest probe meanwhile", seconds(large.slowestProbe), "");
    row(
      "From a label's change to its commit",
      seconds(large.latency),
      `20 clusters, ${seconds(small.latency)}: ${atMost(large.latency / small.latency, 2)}`,
    );
    row("Resident memory after each 250 of 1,000 changes", large.resident.map(megabytes).join(", "), "");
  } finally {
    await api.stop();
  }
}

/** Lets a controller publish a namespace from nothing, and then changes clusters' labels, singly and in bursts. */
async function run(api, namespace, sites, intent, changes) {
  const call = clientOf(api, namespace);
  const prefix = bareRepositories(sites);
  await api.kubectl(["create", "namespace", namespace]);
  await pLimit(8).map(sites, (site) =>
    call("POST", "clusters", YAML.parse(clusterDocument(site, `${prefix}${site.name}.git`))),
  );
  await call("POST", "topologies", YAML.parse(intent));
  const token = (await api.kubectl(["create", "token", "topovar", "--namespace", "topovar-system"])).trim();
  const flags = [
    "--kubeconfig",
    api.kubeconfig(token),
    "--namespace",
    namespace,
    "--cache",
    folder(),
    "--listen",
    "127.0.0.1:0",
  ];
  sh("sync", []);

  const start = performance.now();
  const child = spawn(process.execPath, [CLI, "controller", ...flags, "--allow-local-repositories"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const log = new EventEmitter();
    createInterface({ input: child.stdout }).on("line", (line) => log.emit(JSON.parse(line).msg, JSON.parse(line)));
    const memory = (field) =>
      Number(readFileSync(`/proc/${child.pid}/status`, "utf8").match(`${field}:\\s*(\\d+)`)[1]) / 1024;
    const [{ address }] = await once(log, "started");
    const probes = [];
    await eventually(async () => {
      probes.push(await secondsOf(async () => (await fetch(`http://127.0.0.1:${address.port}/healthz`)).text()));
      const { status } = await call("GET", "topologies/shop");
      if (!status?.conditions.some((each) => each.type === "Ready" && each.status === "True"))
        throw new Error(JSON.stringify(status));
    }, 600_000);
    const converged = (performance.now() - start) / 1000;
    await eventually(async () => (await call("GET", `clusters/${sites.at(-1).name}`)).status.workloads);
    await sleep(2000);

    const [latencies, resident] = [[], []];
    const relabel = (at) =>
      call("PATCH", `clusters/${sites[at % sites.length].name}`, { metadata: { labels: { region: `zone-${at}` } } });
    let pushes = 0;
    log.on("pushed", () => pushes++);
    for (let at = 0; at < SINGLE_CHANGES; at++) {
      latencies.push(await secondsOf(() => Promise.all([once(log, "pushed"), relabel(at)])));
      await sleep(300);
    }
    for (let done = 0; done < changes; done += BURST) {
      const from = pushes;
      await Promise.all(Array.from({ length: BURST }, (_, at) => relabel(from + at)));
      while (pushes < from + BURST) await once(log, "pushed");
      if ((done + BURST) % 250 === 0) resident.push(memory("VmRSS"));
    }
    const latency = latencies.sort((a, b) => a - b)[SINGLE_CHANGES >> 1];
    return { seconds: converged, slowestProbe: Math.max(...probes), latency, resident, peak: memory("VmHWM") };
  } finally {
    await stop(child);
  }
}

async function secondsOf(action) {
  const start = performance.now();
  await action();
  return (performance.now() - start) / 1000;
}

/** kubectl takes longer to start than the controller takes to commit. */
function clientOf({ port }, namespace) {
  const agent = new Agent({ keepAlive: true, rejectUnauthorized: false });
  return async (method, path, body) => {
    const headers = {
      Authorization: "Bearer admin-token",
      "Content-Type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
    };
    const url = `https://127.0.0.1:${port}/apis/topovar.dev/v1alpha1/namespaces/${namespace}/${path}`;
    const [response] = await once(request(url, { agent, method, headers }).end(JSON.stringify(body)), "response");
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(answer);
    return JSON.parse(answer);
  };
}
