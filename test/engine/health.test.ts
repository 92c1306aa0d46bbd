import { once } from "node:events";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { AGENT_KINDS } from "../../engine/health/agents.ts";
import { untrustedKubeConfig } from "../../engine/health/sources.ts";
import { healthOf } from "../../topology/decide/health.ts";
import { folder } from "../support/files.ts";
import { blueprint, cluster, configMap, object, topology, workload } from "../support/fleet.ts";
import { commitTo, tipOf, trial } from "../support/git.ts";
import { staged, wave } from "../support/waves.ts";

const [OLD, NEW] = ["a".repeat(40), "b".repeat(40)];
const WEB = { group: "apps", kind: "Deployment", name: "web" };
const OBJECTS = ["Namespace/shop", "Deployment.apps/shop/web", "Service/shop/web"];
const at = (hour) => `2026-01-01T0${hour}:00:00.000Z`;
const attempt = (commit, status, first, last = first) => ({
  lastReconciledStatus: status,
  firstReconciled: at(first),
  lastReconciled: at(last),
  metadata: { revision: `main@sha1:${commit}` },
});
const SUCCEEDED = "ReconciliationSucceeded";

const flux = (ready, reason, fields, spec = { wait: true }) => ({
  kustomizations: {
    metadata: { generation: 2 },
    spec: { interval: "10m", retryInterval: "20m", timeout: "40m", ...spec },
    status: {
      observedGeneration: 2,
      lastAppliedRevision: `main@sha1:${OLD}`,
      lastAttemptedRevision: `main@sha1:${NEW}`,
      conditions: [{ type: "Ready", status: ready, reason, lastTransitionTime: at(9) }],
      inventory: { entries: [{ id: "shop_web_apps_Deployment" }] },
      ...fields,
    },
  },
});
const configSync = (states, fields, spec) => ({
  rootsyncs: { spec, status: { lastSyncedCommit: NEW, conditions: [{ type: "Syncing", status: "False" }], ...fields } },
  resourcegroups: {
    spec: { resources: [WEB] },
    status: {
      resourceStatuses: states.map(([status, commit = NEW]) => ({ ...WEB, status, sourceHash: commit.slice(0, 7) })),
    },
  },
});
const argo = (status, health, phase = "Succeeded", fields = {}, spec = {}) => ({
  applications: {
    spec,
    status: {
      sync: { status, revision: NEW },
      health: { status: health },
      operationState: { phase },
      resources: [WEB],
      ...fields,
    },
  },
});
const holding = (...ids) => ({ inventory: { entries: ids.map((id) => ({ id })) } });

describe("what agents report", () => {
  const SOURCES = {
    sources: [{ repoURL: "https://git.example.com/other" }, { repoURL: "git@git.example.com:sites/a.git" }],
  };

  it.each([
    ["flux", flux("True"), { commit: OLD, healthy: true, isSinceMoving: true }],
    ["flux", flux("False", "HealthCheckFailed"), { commit: NEW, healthy: false }],
    [
      "flux",
      flux("Unknown", "Progressing", { history: [attempt(NEW, "HealthCheckFailed", 1)] }),
      { commit: NEW, healthy: false },
    ],
    [
      "flux",
      flux("True", "", { history: [attempt(OLD, SUCCEEDED, 1, 8)] }),
      { since: Date.parse(at(1)), isSinceMoving: false },
    ],
    [
      "flux",
      flux("True", "", { history: [attempt(OLD, SUCCEEDED, 1, 8), attempt(OLD, "HealthCheckFailed", 2, 5)] }),
      { since: Date.parse(at(6)) },
    ],
    ["flux", flux("Unknown", "Progressing"), /still applying/],
    ["flux", flux("False", "DependencyNotReady"), /waits for a dependency/],
    [
      "flux",
      flux("False", "HealthCheckCanceled", { history: [attempt(NEW, "HealthCheckCanceled", 1)] }),
      /newer commit/,
    ],
    ["flux", flux("True", "", { observedGeneration: 1 }), /still applying/],
    ["flux", flux("True", "", {}, { wait: true, suspend: true }), /suspended/],
    ["flux", flux("True", "", {}, {}), /does not check all of this workload's health/],
    ["flux", flux("True", "", {}, { healthChecks: [{ kind: "Deployment", name: "other" }] }), /does not check/],
    ["flux", flux("True", "", {}, { healthChecks: [{ kind: "Deployment", name: "web" }] }), { healthy: true }],
    ["flux", flux("True", "", holding("_shop__Namespace")), /has not applied/],
    ["flux", flux("True", "", holding("shop_web__Service")), /has not applied/],
    [
      "flux",
      flux("True", "", holding("moved_x-web_apps_Deployment"), { wait: true, namePrefix: "x-" }),
      { healthy: true },
    ],
    ["config-sync", configSync([["Current"]]), { commit: NEW, healthy: true, isSinceMoving: true }],
    ["config-sync", configSync([["Current"], ["InProgress"]]), /finds a Deployment InProgress/],
    ["config-sync", configSync([["Current", OLD]]), /still syncing/],
    ["config-sync", configSync([["Failed"]]), { commit: NEW, healthy: false }],
    ["config-sync", configSync([], { sync: { commit: OLD, errors: [{}] } }), { commit: OLD, healthy: false }],
    ["config-sync", configSync([["Current"]], { source: { commit: NEW, errors: [{ code: "2004" }] } }), /cannot fetch/],
    [
      "flux",
      flux("True", "", {}, { healthChecks: [{ kind: "Deployment", name: "web", namespace: "other" }] }),
      /does not check/,
    ],
    [
      "flux",
      flux("True", "", {}, { healthChecks: [{ apiVersion: "v1", kind: "Service", name: "web" }] }),
      /does not check/,
    ],
    ["argocd", argo("Synced", "Healthy"), { since: undefined, isSinceMoving: true }],
    ["config-sync", configSync([]), /statusMode/],
    ["config-sync", configSync([["Current"]], {}, { override: { statusMode: "disabled" } }), /statusMode/],
    ["argocd", argo("Synced", "Healthy"), { commit: NEW, healthy: true }],
    [
      "argocd",
      argo("Synced", "Healthy", "Succeeded", { sync: { status: "Synced", revisions: [OLD, NEW] } }, SOURCES),
      { commit: NEW },
    ],
    ["argocd", argo("Synced", "Healthy", "Succeeded", { resources: undefined }), /has not applied/],
    ["argocd", argo("OutOfSync", "Healthy"), /OutOfSync/],
    ["argocd", argo("Synced", "Suspended"), /health is Suspended/],
    [
      "argocd",
      argo("Unknown", "Healthy", "Succeeded", { conditions: [{ type: "ComparisonError" }] }),
      /ComparisonError/,
    ],
    ["argocd", argo("Synced", "Healthy", "Running"), /still syncing/],
    ["argocd", argo("Synced", "Degraded"), { commit: NEW, healthy: false }],
    ["argocd", argo("OutOfSync", "Healthy", "Failed"), { commit: NEW, healthy: false }],
    ["argocd", { applications: {} }, /not synced yet/],
  ])("%s, case %#", async (agent, objects, expected) => {
    const seen = await AGENT_KINDS[agent].observe(
      async (_, plural) => objects[plural],
      "https://git.example.com/sites/a",
    );
    const health = seen.commit ? { commit: seen.commit, ...healthOf(seen, OBJECTS) } : seen;
    expect(health).toMatchObject(expected instanceof RegExp ? { reason: expect.stringMatching(expected) } : expected);
  });

  it("is nothing about a workload that is only in margo/", async () => {
    const seen = await AGENT_KINDS.flux.observe(async () => flux("True").kustomizations);
    expect(healthOf(seen, ["Namespace/shop", "ApplicationDeployment/1", "Component/app/web"]).reason).toMatch(
      /does not read margo/,
    );
  });

  it.each([
    { exec: { command: "touch" } },
    { tokenFile: "/etc/hostname" },
    { "client-key": "/etc/hostname" },
    { "auth-provider": {} },
  ])("is not read with a Secret's kubeconfig that has %j", async (user) => {
    const config = {
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "u", user }],
    };
    await expect(untrustedKubeConfig(JSON.stringify(config))).rejects.toThrow(
      /may not run commands or name local files/,
    );
  });
});

describe("a rollout whose canary runs an old Flux", () => {
  /** The canary's API server, reached through a kubeconfig in several files as kubectl would merge them. */
  async function withCanary(soak) {
    const fleet = await staged(["c1", "x1"], [wave("c", { soak })]);
    const canary = { ready: "True", spec: { wait: true } };
    const server = createServer(({ headers }, response) => {
      const revision = `main@sha1:${tipOf(fleet.repo("c1"))}`;
      const conditions = [{ type: "Ready", status: canary.ready, lastTransitionTime: new Date().toISOString() }];
      const { kustomizations } = flux(
        "",
        "",
        { lastAppliedRevision: revision, lastAttemptedRevision: revision, conditions },
        canary.spec,
      );
      response.writeHead(headers.authorization === "Bearer right" ? 200 : 401).end(JSON.stringify(kustomizations));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const config = (user) => ({
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      clusters: [
        {
          name: "c",
          cluster: { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true },
        },
      ],
      users: [{ name: "u", user }],
    });
    const home = folder({
      first: config({ tokenFile: "token" }),
      second: config({ token: "wrong" }),
      token: "right\n",
      empty: "",
    });
    vi.stubEnv("KUBECONFIG", ["missing", "empty", "first", "second"].map((name) => join(home, name)).join(delimiter));
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => {
      vi.useRealTimers().unstubAllEnvs();
      server.close().closeAllConnections();
    });
    fleet.amend("c1", { spec: { health: { agent: "flux", kubeconfig: { context: "c" } } } });
    fleet.want("web:2");
    await fleet.publish();
    const after = (minutes) => {
      vi.setSystemTime(Date.now() + minutes * 60_000);
      return fleet.publish();
    };
    return { canary, after };
  }

  it("soaks from when the canary was first seen healthy", async () => {
    const { after } = await withCanary("1h");
    expect((await after(120)).messages).toMatch(/waiting for wave c \(c1\) to soak until/);
    expect([(await after(50)).exitCode, (await after(11)).exitCode]).toEqual([4, 0]);
  });

  it("starts the soak again after a break", async () => {
    const { canary, after } = await withCanary("1h");
    await after(1);
    canary.spec = { wait: true, suspend: true };
    await after(30);
    canary.spec = { wait: true };
    expect([(await after(40)).exitCode, (await after(61)).exitCode]).toEqual([4, 0]);
  });

  it("says why it waits, and for which cluster", async () => {
    const { canary, after } = await withCanary();
    canary.spec = {};
    expect((await after(1)).messages).toMatch(
      /waiting for wave c: .*c1: Flux does not check all of this workload's health/,
    );
  });
});

describe("a person's kustomization", () => {
  async function listing(files) {
    const fleet = trial(["a"], blueprint({ "c.yaml": configMap("c") }, { at: "other" }));
    await fleet.publish();
    commitTo(
      fleet.repo("a"),
      Object.fromEntries(
        Object.entries(files).map(([at, resources]) => [`kubernetes/${at}kustomization.yaml`, { resources }]),
      ),
    );
    return fleet;
  }

  it("holds a workload that it would leave out, until it has the line", async () => {
    const fleet = await listing({ "": ["app/app.yaml"] });
    fleet.set({ "topology.yaml": topology([workload(), workload({ name: "other", blueprint: { path: "other" } })]) });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringContaining(
        'kubernetes/kustomization.yaml: the agent applies only what this lists; add "- other/c.yaml"',
      ),
    });
    commitTo(fleet.repo("a"), { "kubernetes/kustomization.yaml": (text) => `${text}  - ./other/c.yaml\n` });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("holds a new file in a folder that has one of its own", async () => {
    const fleet = await listing({ "": ["app"], "app/": ["app.yaml"] });
    fleet.set({ "app/new.yaml": configMap("new") });
    expect((await fleet.publish()).messages).toContain(
      'held: kubernetes/app/kustomization.yaml: the agent applies only what this lists; add "- new.yaml"',
    );
  });

  it("keeps a canary from vouching for a change to a file that it leaves out", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.set({ "app/c.yaml": configMap("c") });
    await fleet.publish();
    commitTo(fleet.repo("c1"), { "kubernetes/kustomization.yaml": { resources: ["app/c.yaml"] } });
    fleet.want("web:2");
    await fleet.publish();
    fleet.report(["c1"]);
    expect(await fleet.publish()).toMatchObject({
      commits: 0,
      messages: expect.stringContaining("c1: a kustomization in its repository leaves out"),
    });
  });

  it("is told of where it leaves out what is published", async () => {
    const fleet = await listing({ "": [] });
    expect((await fleet.publish()).messages).toContain(
      'warning: kubernetes/kustomization.yaml: the agent applies only what this lists; add "- app/app.yaml"',
    );
  });
});

describe("a cluster that runs Config Sync", () => {
  it("does not lose all of its Namespaces in one commit", async () => {
    const health = { agent: "config-sync", kubeconfig: { context: "c" } };
    const fleet = trial([], {
      "clusters.yaml": cluster("a", {}, { health }),
      "app/n.yaml": [object("Namespace", "one"), object("Namespace", "two")],
    });
    await fleet.publish();
    const retire = () => fleet.retire({ cluster: ["a"], confirmRemovals: async () => true });
    expect(await retire()).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringContaining("Config Sync refuses"),
    });
    commitTo(fleet.repo("a"), { "kubernetes/keep.yaml": object("Namespace", "keep") });
    expect(await retire()).toMatchObject({ exitCode: 0, commits: 1 });
  });
});
