import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { agentOn, application, certificates, device, deviceFleet, serve } from "../support/devices.ts";
import { folder, write } from "../support/files.ts";
import { commitTo } from "../support/git.ts";
import { describeWith, eventually, ROOT, sh, topovar } from "../support/programs.ts";
import { REGISTRY_TOOLS, registryForTests } from "../support/registry.ts";
import { startApiServer } from "../support/servers.mjs";
import { readAll } from "../support/yaml.ts";

const manifest = (apiVersion, kind, rest) =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: {{ .Chart.Name }}\n${rest}\n`;
/** Go's own notation shows each value's type. */
const VALUES = manifest(
  "v1",
  "ConfigMap",
  `data:
  json: {{ toJson .Values | quote }}
  types: "{{ range $key, $value := .Values.v }}{{ $key }}={{ kindOf $value }}:{{ $value }} {{ end }}"`,
);
const CLAIM = manifest(
  "v1",
  "PersistentVolumeClaim",
  "  labels: {a: b, a: c}\n  annotations: {said: 'yes'}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
);
/** No pod runs here, so this is never ready. */
const NEVER_READY = manifest(
  "apps/v1",
  "Deployment",
  "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}}",
);

describeWith(["helm", "kube-apiserver", "etcd", "kubectl", ...REGISTRY_TOOLS], "Helm on a device", () => {
  const registry = registryForTests();
  let api;
  let namespaces = 0;
  beforeAll(async () => {
    api = await startApiServer();
  });
  afterAll(() => api?.stop());

  const get = async (namespace, what) =>
    JSON.parse(await api.kubectl(["get", what, "--namespace", namespace, "--output=json"]));

  async function fromGit(components, values) {
    const [fleet, namespace] = [deviceFleet([device("a", { profiles: ["helm"] })]), `site-${namespaces++}`];
    fleet.want({ margo: { namespace } });
    const change = async (...description) => {
      fleet.set({ "kiosk/margo.yaml": application("helm", ...description) });
      expect((await fleet.publish()).messages).toBe("");
    };
    await change(components, values);
    const helm = (...args) => sh("helm", ["--kubeconfig", api.admin, "--namespace", namespace, ...args]);
    return {
      fleet,
      change,
      helm,
      get: (what) => get(namespace, what),
      /** Those that are not being deleted. */
      names: async (kind) =>
        (await get(namespace, kind)).items.flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name)),
      releases: () =>
        JSON.parse(helm("list", "--deployed", "--failed", "--pending", "--output=json")).map(
          ({ name, status }) => `${name.replace(/-\w{8}$/, "")} ${status}`,
        ),
      agent: agentOn(["--git", fleet.repo("a")], { KUBECONFIG: api.admin }),
    };
  }

  it("gives a chart what helm --set would, and takes back a value that has gone", async () => {
    const chart = registry.pushChart("values", "1.0.0+b1", { "values.yaml": VALUES });
    const values = {
      "v.off": false,
      "v.offText": "false",
      "v.small": 3,
      "v.large": 1_000_000,
      "v.zip": "0042",
      "v.word": "no",
      "v.list[1].n": 7,
      "v.dot\\.ted": 5,
    };
    const { change, helm, get, agent } = await fromGit({ web: chart }, { ...values, text: "a,b=c $d #e\n{f}" });
    expect(await agent.pass()).toEqual({ code: 0, said: "app: installing\napp: installed\n" });
    const flags = Object.entries(values).map(([pointer, value]) => `--set=${pointer}=${value}`);
    const [expected] = readAll(
      helm("template", chart.repository, "--version=1.0.0+b1", "--plain-http", ...flags).replace(
        /^(?:Pulled|Digest).*\n/gm,
        "",
      ),
    );
    const { data } = await get("configmap/values");
    expect([data.types, JSON.parse(data.json).text]).toEqual([expected.data.types, "a,b=c $d #e\n{f}"]);
    expect(data.types).toContain("large=int64:1000000");
    await change({ web: chart });
    await agent.pass();
    expect((await get("configmap/values")).data.json).toBe("{}");
  });

  it("installs in order, and fails at the timeout of a component that it waits for", async () => {
    const [slow, web] = [
      registry.pushChart("slow", "1.0.0", { "d.yaml": NEVER_READY }),
      registry.pushChart("web", "1.0.0", { "c.yaml": VALUES }),
    ];
    const { change, releases, agent } = await fromGit({ slow: { ...slow, timeout: "0m2s" }, web });
    expect(await agent.pass()).toEqual({ code: 1, said: expect.stringContaining("app: failed: slow: ") });
    expect(releases()).toEqual(["slow failed"]);
    await change({ slow: { ...slow, wait: false }, web });
    expect([(await agent.pass()).code, releases()]).toEqual([0, ["slow deployed", "web deployed"]]);
  });

  it("keeps a claim that leaves the chart or the manifest, and touches no other release", async () => {
    const [withClaim, without] = [{ "p.yaml": CLAIM }, {}].map((more, at) => ({
      ...registry.pushChart("data", `${at + 1}.0.0`, { "c.yaml": VALUES, ...more }),
      wait: false,
    }));
    const { fleet, change, helm, names, releases, agent } = await fromGit({ data: withClaim });
    helm(
      "install",
      "theirs",
      folder({ "Chart.yaml": { apiVersion: "v2", name: "theirs", version: "1.0.0" } }),
      "--create-namespace",
    );
    for (const chart of [withClaim, without, withClaim]) {
      await change({ data: chart });
      expect([(await agent.pass()).code, await names("pvc")]).toEqual([0, ["data"]]);
    }
    commitTo(fleet.repo("a"), { "margo/app.yaml": null });
    expect(await agent.pass()).toEqual({ code: 0, said: "app: removing\napp: removed\n" });
    expect([releases(), await names("configmap"), await names("pvc")]).toEqual([["theirs deployed"], [], ["data"]]);
  });

  it("installs a chart that has no resources", async () => {
    const { releases, agent } = await fromGit({ empty: registry.pushChart("empty", "1.0.0", {}) });
    expect([(await agent.pass()).said, releases()]).toEqual(["app: installing\napp: installed\n", ["empty deployed"]]);
  });

  it.each(["install", "upgrade"])("goes on after a power cut during an %s", async (step) => {
    const slow = registry.pushChart("slow", "1.0.0", { "d.yaml": NEVER_READY });
    const { change, releases, agent } = await fromGit({ slow: { ...slow, wait: false } });
    if (step === "upgrade") await agent.pass();
    await change({ slow });
    const running = agent.start();
    await eventually(() => expect(releases()).toEqual([`slow pending-${step}`]));
    const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
    const helms = childrenOf(running.child.pid).flatMap(childrenOf);
    running.child.kill("SIGSTOP");
    for (const pid of helms) process.kill(Number(pid), "SIGKILL");
    await running.kill();
    expect(releases()).toEqual([`slow pending-${step}`]);
    await change({ slow: { ...slow, wait: false } });
    expect([(await agent.pass()).code, releases()]).toEqual([0, ["slow deployed"]]);
  });

  it("runs the example's UPF from a server, whose report is its health", async () => {
    const [root, local] = [folder(), folder()];
    for (const name of ["examples", "blueprints"]) cpSync(join(ROOT, name), join(root, name), { recursive: true });
    for (const [name, version] of [
      ["session-store", "1.6.3"],
      ["upf", "4.2.0"],
    ])
      registry.pushChart(name, version, { "c.yaml": VALUES });
    const description = readFileSync(join(root, "blueprints/vendorx-upf/margo.yaml"), "utf8");
    const fleet = folder({
      "sfo-1.yaml": { ...device("sfo-1", { profiles: ["helm"] }, { region: "us-west" }, { facts: { cores: 32 } }) },
      "topology.yaml": {
        apiVersion: "topovar.dev/v1alpha1",
        kind: "Topology",
        metadata: { name: "us-west" },
        spec: readAll(readFileSync(join(ROOT, "examples/us-west/topology.yaml"), "utf8"))[0].spec,
      },
    });
    write(root, {
      "blueprints/vendorx-upf/margo.yaml": description.replaceAll(
        "charts.example.com/vendorx",
        `${registry.host}/charts`,
      ),
    });
    const paths = [fleet, join(root, "examples/us-west/classes.yaml"), "--local", local];
    expect(await topovar(["publish", ...paths])).toMatchObject({ code: 0, stderr: "" });
    const certs = certificates("sfo-1");
    const agent = agentOn(["--server", (await serve(paths, certs)).url, ...certs.flags("sfo-1")], {
      KUBECONFIG: api.admin,
    });
    expect(await agent.pass()).toEqual({ code: 0, said: "upf: installing\nupf: installed\n" });
    expect(JSON.parse((await get("upf", "configmap/upf")).data.json)).toMatchObject({
      site: { id: "sfo-1" },
      sessions: { max: 10000 },
    });
    await eventually(async () =>
      expect(JSON.parse((await topovar(["status", ...paths, "--output=json"])).stdout).variants[0].health).toBe(
        "healthy",
      ),
    );
  });
});
