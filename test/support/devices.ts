import { spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { expect, onTestFailed, onTestFinished } from "vitest";
import { folder } from "./files.ts";
import { cluster, topology, workload } from "./fleet.ts";
import { show, trial } from "./git.ts";
import { expectAsSpecified } from "./openapi.ts";
import { CLI, eventually, sh, topovar } from "./programs.ts";
import { stop } from "./servers.mjs";

export const MANIFEST = "/api/v1/deployments";

export const device = (name, margo = {}, labels = {}, spec = {}) =>
  cluster(name, labels, {
    margo: { profiles: ["compose"], format: "v1-rc3", ...margo },
    health: { agent: "margo" },
    ...spec,
  });

/** A `margo.yaml` with one profile. `components` has their properties by name, and `values` the defaults by pointer. */
export function application(type, components, values = {}) {
  const names = Object.keys(components);
  return {
    apiVersion: "v1",
    id: "com-example-app",
    metadata: { name: "App", version: "1.0.0" },
    deploymentProfiles: [{ type, components: names.map((name) => ({ name, properties: components[name] })) }],
    parameters: Object.fromEntries(
      Object.entries(values).map(([pointer, value]) => [
        pointer.replace(/\W/g, "").toLowerCase(),
        { value, targets: [{ pointer, components: names }] },
      ]),
    ),
  };
}

const ANY_APPLICATION = application(
  "compose",
  { web: { repository: "oci://packages.example.com/web", revision: "1.0.0" } },
  { TITLE: "one" },
);

/** A fleet of Margo devices with real repositories. Its one workload, `app`, has the blueprint in `kiosk/`. */
export function deviceFleet(devices = [device("a"), device("b")], description = ANY_APPLICATION) {
  const app = (fields) => workload({ blueprint: { path: "kiosk" }, ...fields });
  const fleet = trial([], {
    "clusters.yaml": devices,
    "kiosk/margo.yaml": description,
    "topology.yaml": topology(app()),
  });
  return {
    ...fleet,
    app,
    want: (fields, spec) => fleet.set({ "topology.yaml": topology(app(fields), spec) }),
    /** What a cluster's state branch says of its device. */
    recorded: (name) => JSON.parse(show(fleet.repo(name), `.topovar/devices/${name}.json`, "topovar/state")),
  };
}

export function certificates(...clients) {
  const root = folder();
  sh(process.execPath, [CLI, "trial-certificates", root, "--client", clients.join()]);
  const base = (name) => join(root, name === "server" ? name : `clients/${name}`);
  return {
    root,
    flags: (name) => [
      "--cert",
      `${base(name)}.crt`,
      "--key",
      `${base(name)}.key`,
      "--trust-bundle",
      join(root, "bundle.json"),
    ],
    tls: (name) => ({
      cert: readFileSync(`${base(name)}.crt`),
      key: readFileSync(`${base(name)}.key`),
      ca: readFileSync(join(root, "authority.crt")),
    }),
  };
}

/** Starts one of Topovar's commands that goes on until it is stopped. */
export function daemon(args, env = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { env: { ...process.env, TOPOVAR_DEBUG: "1", ...env } });
  const lines = [];
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", (line) => lines.push(line));
  onTestFailed(() => console.error(lines.slice(-30).join("\n")));
  onTestFinished(() => stop(child));
  const logged = (text) =>
    eventually(() => lines.findLast((line) => line.includes(text)) ?? expect.fail(`no "${text}" was logged`));
  return { child, lines, logged, kill: (signal) => stop(child, signal) };
}

/** `topovar serve` on loopback. `source` is a fleet with local repositories, or the flags that name the Clusters. */
export async function serve(source, certs, { state = folder(), flags = [], port = 0 } = {}) {
  const from = source.root ? [source.root, "--local", source.local] : source;
  const running = daemon([
    "serve",
    ...from,
    ...certs.flags("server"),
    "--state",
    state,
    "--listen",
    `127.0.0.1:${port}`,
    "--interval",
    "0.3s",
    ...flags,
  ]);
  const { address } = JSON.parse(await running.logged('"started"'));
  const url = `https://127.0.0.1:${address.port}`;
  return {
    ...running,
    state,
    url,
    port: address.port,
    as: (name) => caller(url, typeof name === "string" ? certs.tls(name) : name),
  };
}

/** A device's calls. Every answer is checked against Margo's OpenAPI. */
function caller(url, tls) {
  const call = async (method, path, { headers, body } = {}) => {
    const sent = request(url + path, { method, headers, ...tls, agent: false, checkServerIdentity: () => undefined });
    const [response] = await once(sent.end(typeof body === "object" ? JSON.stringify(body) : body), "response");
    sent.on("error", () => {});
    const serverCertificate = new X509Certificate(response.socket.getPeerCertificate().raw);
    const answer = {
      status: response.statusCode,
      headers: response.headers,
      body: await buffer(response),
      serverCertificate,
    };
    expectAsSpecified(method, path, answer);
    return { ...answer, json: answer.headers["content-type"]?.endsWith("json") ? JSON.parse(answer.body) : undefined };
  };
  const get = (path, headers) => call("GET", path, { headers });
  const manifest = async () => (await get(MANIFEST)).json;
  return {
    call,
    get,
    manifest,
    /** The text of each deployment in the manifest. */
    documents: async () =>
      Promise.all((await manifest()).deployments.map(async (each) => String((await get(each.url)).body))),
    report: (deploymentId, adoptedManifestVersion, state, error) =>
      call("POST", `${MANIFEST}/${deploymentId}/status`, {
        body: { deploymentId, adoptedManifestVersion, status: { state, error }, components: [{ name: "web", state }] },
      }),
    announce: (id, properties = {}, rest = {}) =>
      call("PUT", `/api/v1/capabilities/${id}`, {
        body: { properties: { id, vendor: "Example", modelNumber: "K1", serialNumber: "7", ...properties }, ...rest },
      }),
  };
}

/** A way to make single passes of an agent that keeps its state between them. */
export function agentOn(flags, env = {}) {
  const state = folder();
  const args = (more) => ["agent", ...flags, "--state", state, ...more];
  return {
    state,
    pass: async (...more) => {
      const { code, stdout, stderr } = await topovar(args(["--once", ...more]), {
        env: { TOPOVAR_DEBUG: "1", ...env },
      });
      return { code, said: stdout + stderr };
    },
    start: (...more) => daemon(args(["--interval", "0.5s", ...more]), env),
  };
}
