import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { openPackage } from "../../engine/index.ts";
import { CORPUS, describeCorpus } from "../support/corpus.ts";
import { folder, readTree, write } from "../support/files.ts";
import {
  cluster,
  configMap,
  kptfile,
  LOCAL,
  object,
  renderFiles,
  resource,
  topology,
  workload,
} from "../support/fleet.ts";
import { describeWith, run, sh } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

async function rendered(mutators, files) {
  const root = folder({ Kptfile: kptfile(mutators), ...files });
  await openPackage(root)();
  return readTree(root);
}
const through = async (image, config, resources) => {
  const entry = config.kind ? { configPath: "config.yaml" } : { configMap: config };
  const files = {
    "r.yaml": resources,
    ...(config.kind && { "config.yaml": { ...object(config.kind, "config", {}, { annotations: LOCAL }), ...config } }),
  };
  return (await rendered([{ image, ...entry }], files))["r.yaml"];
};
const apps = (kind, name, spec, metadata) => ({ ...object(kind, name, { spec }, metadata), apiVersion: "apps/v1" });
const rbac = (kind, name, fields, metadata) => ({
  ...object(kind, name, fields, metadata),
  apiVersion: "rbac.authorization.k8s.io/v1",
});

describe("built-in functions", () => {
  it.each(["set-labels", "gcr.example.com/kpt-fn/set-labels:v0.2", "localhost:5000/set-labels@sha256:00"])(
    "are found as %s",
    async (image) => {
      expect(readAll(await through(image, { a: "b" }, configMap("c")))[0].metadata.labels).toEqual({ a: "b" });
    },
  );

  it("set-labels adds to a workload's selectors, and only updates those that may reach outside", async () => {
    const budget = {
      ...object("PodDisruptionBudget", "p", { spec: { selector: { matchLabels: { a: "old" } } } }),
      apiVersion: "policy/v1",
    };
    const custom = { ...object("Service", "s", { spec: {} }), apiVersion: "serving.example.com/v1" };
    const [deployment, kept, other] = readAll(
      await through("set-labels", { a: "1", b: "2" }, [apps("Deployment", "d", { template: {} }), budget, custom]),
    );
    const labels = { a: "1", b: "2" };
    expect(deployment.spec).toEqual({ selector: { matchLabels: labels }, template: { metadata: { labels } } });
    expect([kept.spec.selector.matchLabels, other.spec]).toEqual([{ a: "1" }, {}]);
  });

  it("set-namespace moves what is namespaced and what points at it", async () => {
    const subjects = [
      { kind: "ServiceAccount", name: "a", namespace: "old" },
      { kind: "ServiceAccount", name: "b", namespace: "kube-system" },
    ];
    const dependent = configMap(
      "d",
      {},
      { annotations: { "config.kubernetes.io/depends-on": "/namespaces/old/ConfigMap/c,/namespaces/far/ConfigMap/c" } },
    );
    const custom = { ...object("Thing", "t"), apiVersion: "example.com/v1" };
    const out = readAll(
      await through("set-namespace", { namespace: "new" }, [
        configMap("c", {}, { namespace: "old" }),
        dependent,
        custom,
        rbac("ClusterRole", "r"),
        rbac("RoleBinding", "b", { subjects }),
      ]),
    );
    expect(out.map(({ metadata }) => metadata.namespace)).toEqual(["new", "new", undefined, undefined, "new"]);
    expect(out[1].metadata.annotations["config.kubernetes.io/depends-on"]).toBe(
      "/namespaces/new/ConfigMap/c,/namespaces/far/ConfigMap/c",
    );
    expect(out[4].subjects.map(({ namespace }) => namespace)).toEqual(["new", "kube-system"]);
  });

  it("set-image and set-annotations reach pod templates", async () => {
    const containers = [{ image: "host:5000/web:1" }, { image: "host:5000/web-x:1" }];
    const deployment = apps("Deployment", "d", { template: { spec: { containers } } });
    expect(
      readAll(await through("set-image", { name: "host:5000/web", newTag: "2" }, deployment))[0].spec.template.spec
        .containers,
    ).toEqual([{ image: "host:5000/web:2" }, containers[1]]);
    expect(readAll(await through("set-annotations", { a: "no" }, deployment))[0].spec.template.metadata).toEqual({
      annotations: { a: "no" },
    });
  });

  it("apply-setters recovers what is not given, and keeps types and comments", async () => {
    const head = "apiVersion: v1\nkind: X\nmetadata: {name: x}\n";
    const text = `${head}a: web:1 # kpt-set: \${name}:\${tag}\nb: 1 # kpt-set: \${n}\nc: "1" # kpt-set: \${n}\nd: v # kpt-set: \${tag}\ne: [x] # kpt-set: \${list}\nf: # kpt-set: \${none}\n- x\n`;
    expect(await through("apply-setters", { tag: "1.10", n: "3", list: "[p, q]", none: "" }, text)).toBe(
      `${head}a: web:1.10 # kpt-set: \${name}:\${tag}\nb: 3 # kpt-set: \${n}\nc: "3" # kpt-set: \${n}\nd: "1.10" # kpt-set: \${tag}\ne: [p, q] # kpt-set: \${list}\nf: [] # kpt-set: \${none}\n`,
    );
    await expect(through("apply-setters", { tag: "2" }, text.replace("web:1", "web"))).rejects.toThrow(
      /give a value for the setter "name"/,
    );
  });

  it.each([
    [
      { "by-value": "a", "put-value": "z" },
      { x: "z", list: [{ k: "z" }, { k: "b-1" }] },
    ],
    [
      { "by-path": "**.list[*].k", "by-value-regex": "b-(.)", "put-value": "${1}-c" },
      { x: "a", list: [{ k: "a" }, { k: "1-c" }] },
    ],
    [
      { "by-path": "*.list[0].*", "put-value": "7" },
      { x: "a", list: [{ k: 7 }, { k: "b-1" }] },
    ],
    [
      { "by-path": "spec.new.deep", "put-value": "true", "by-file-path": "**/r.yaml" },
      { x: "a", list: [{ k: "a" }, { k: "b-1" }], new: { deep: true } },
    ],
    [
      { "by-value": "a", "put-value": "z", "by-file-path": "other.yaml" },
      { x: "a", list: [{ k: "a" }, { k: "b-1" }] },
    ],
  ])("search-replace with %j", async (config, spec) => {
    expect(
      readAll(
        await through(
          "search-replace",
          config,
          object("X", "x", { spec: { x: "a", list: [{ k: "a" }, { k: "b-1" }] } }),
        ),
      )[0].spec,
    ).toEqual(spec);
  });

  it("ensure-name-substring renames references to what it renames, and nothing else", async () => {
    const pod = object("Pod", "p-pod", {
      spec: { serviceAccountName: "sa", volumes: [{ configMap: { name: "c" } }, { secret: { secretName: "c" } }] },
    });
    const binding = rbac("RoleBinding", "b", {
      roleRef: { kind: "ClusterRole", name: "view" },
      subjects: [
        { kind: "ServiceAccount", name: "sa" },
        { kind: "User", name: "sa" },
      ],
    });
    const out = readAll(
      await through("ensure-name-substring", { prepend: "p-" }, [
        pod,
        binding,
        configMap("c"),
        object("ServiceAccount", "sa"),
        object("Namespace", "n"),
      ]),
    );
    expect(out.map(({ metadata }) => metadata.name)).toEqual(["p-pod", "p-b", "p-c", "p-sa", "n"]);
    expect(out[0].spec).toEqual({
      serviceAccountName: "p-sa",
      volumes: [{ configMap: { name: "p-c" } }, { secret: { secretName: "c" } }],
    });
    expect([out[1].roleRef.name, ...out[1].subjects.map(({ name }) => name)]).toEqual(["view", "p-sa", "sa"]);
  });

  it("upsert-resource and remove-local-config-resources add and delete files", async () => {
    const list = {
      ...object("List", "l", {}, { annotations: LOCAL }),
      items: [configMap("c", { a: "new" }), configMap("d", {}, { namespace: "n" })],
    };
    const files = await rendered(
      [{ image: "upsert-resource", configPath: "l.yaml" }, { image: "remove-local-config-resources" }],
      {
        "l.yaml": list,
        "c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: old # why\n  b: gone\n",
      },
    );
    expect(Object.keys(files)).toEqual(["Kptfile", "c.yaml", "n/configmap_d.yaml"]);
    expect(files["c.yaml"]).toMatch(/data:\n {2}a: new # why\n$/);
  });

  it("apply-replacements passes over a missing field only in the releases that did", async () => {
    const config = {
      kind: "ApplyReplacements",
      replacements: [{ source: { name: "c" }, targets: [{ select: { name: "c" }, fieldPaths: ["data.x"] }] }],
    };
    expect(readAll(await through("apply-replacements:v0.1.1", config, configMap("c")))).toEqual([configMap("c")]);
    await expect(through("apply-replacements", config, configMap("c"))).rejects.toThrow(
      /config.yaml:\d+: replacements\[0\].targets\[0\].fieldPaths\[0\]: .*has no data.x/,
    );
  });
});

describeWith(["kustomize"], "apply-replacements", () => {
  const things = ["one", "two", "three"].map((name, at) => ({
    ...object(
      at === 2 ? "Other" : "Thing",
      name,
      {},
      { labels: { odd: String(at % 2 === 1) }, annotations: { "a.b/c": `x-${name}-z` } },
    ),
    apiVersion: "example.com/v1",
    spec: {
      text: `${name}:v${at}`,
      count: at + 5,
      items: [
        { name: "p", value: "a/b/c" },
        { name: "q", value: name },
      ],
      map: { k: name },
    },
  }));
  const scalars = [
    "metadata.annotations.[a.b/c]",
    "spec.text",
    "spec.items.0.value",
    "spec.items.[name=q].value",
    "spec.map.k",
  ];
  const options = (delimiter, index) => fc.option(fc.record({ delimiter, index }), { nil: undefined, freq: 2 });
  const delimiter = fc.constantFrom(":", "-", "/");
  const selector = fc.constantFrom(
    { kind: "Thing" },
    { name: "two" },
    { group: "example.com", version: "v1" },
    { labelSelector: "odd=false" },
    { name: "t.*" },
    { kind: "Other", namespace: "default" },
  );
  const target = fc.record({
    select: selector,
    reject: fc.array(fc.constantFrom({ name: "one" }, { kind: "Other" }, { labelSelector: "odd in (true)" }), {
      maxLength: 1,
    }),
    fieldPaths: fc.array(
      fc.constantFrom(
        ...scalars,
        "spec.items.*.value",
        "spec.new.deep",
        "spec.items.[name=r].value",
        "spec.items.2.value",
      ),
      { minLength: 1, maxLength: 2 },
    ),
    options: fc
      .tuple(options(delimiter, fc.integer({ min: -1, max: 3 })), fc.boolean())
      .map(([each, create]) => ({ ...each, create })),
  });
  const replacement = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({
        source: fc.record({
          name: fc.constantFrom("one", "three"),
          fieldPath: fc.constantFrom(undefined, ...scalars),
          options: options(delimiter, fc.nat(1)),
        }),
        targets: fc.array(target, { minLength: 1, maxLength: 2 }),
      }),
    },
    {
      weight: 1,
      arbitrary: fc.record({
        source: fc.record({ name: fc.constant("two"), fieldPath: fc.constantFrom("spec.count", "spec.map") }),
        targets: fc.tuple(
          fc.record({
            select: selector,
            fieldPaths: fc.constantFrom(["spec.made"], ["spec.made.deep"]),
            options: fc.constant({ create: true }),
          }),
        ),
      }),
    },
    {
      weight: 1,
      arbitrary: fc.record({
        source: fc.constantFrom(
          { name: "two", fieldPath: "spec.count" },
          { kind: "Thing" },
          { name: "two", fieldPath: "spec.absent" },
        ),
        targets: fc.constant([{ select: { kind: "Thing" }, fieldPaths: ["spec.count", "spec.text"] }]),
      }),
    },
  );

  it("agrees with kustomize's replacements on generated cases", async () => {
    const byName = (text) => readAll(text).sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
    let successes = 0;
    await fc.assert(
      fc.asyncProperty(replacement, async (each) => {
        // Where a source is its own target, kustomize's later targets get the changed value. Ours all get one value.
        const targets = each.targets.map((target) => ({
          ...target,
          reject: [...(target.reject ?? []), { name: each.source.name ?? "none" }],
        }));
        const replacements = JSON.parse(JSON.stringify([{ ...each, targets }]));
        const theirs = await run("kustomize", [
          "build",
          folder({ "r.yaml": things, "kustomization.yaml": { resources: ["r.yaml"], replacements } }),
        ]);
        const ours = await through("apply-replacements", { kind: "ApplyReplacements", replacements }, things).then(
          byName,
          () => "fails",
        );
        expect(ours).toEqual(theirs.code === 0 ? byName(theirs.stdout) : "fails");
        if (theirs.code === 0) successes++;
      }),
      { seed: 5, numRuns: 300 },
    );
    expect(successes).toBeGreaterThan(100);
  });
});

describeWith(["kustomize"], "existing packages", () =>
  describeCorpus("Nephio's catalog", () => {
    const root = join(CORPUS, "kpt/packages");
    const all = readdirSync(root, { recursive: true }).flatMap((path) =>
      path.endsWith("/Kptfile") ? dirname(path) : [],
    );
    const clusters = ["edge-01", "edge02", "core"].map((name) => cluster(name));
    const INJECT = [{ kind: "WorkloadCluster", spec: { clusterName: "{{cluster.name}}" } }];

    it.each(all.filter((path) => !all.some((other) => path.startsWith(`${other}/`))).sort())("%s", async (name) => {
      const source = readTree(join(root, name));
      const points = Object.values(source)
        .filter((text) => text.includes("config-injection: required"))
        .flatMap((text) => readAll(text));
      const inject = [
        ...INJECT,
        ...points.map(({ kind, metadata, spec, data }) => ({ kind, name: metadata.name, spec: spec ?? data ?? {} })),
      ];
      const { files, messages, report } = await renderFiles({
        "fleet.yaml": [...clusters, topology(workload({ blueprint: { path: join(root, name) }, inject }))],
      });
      const foreign = source.Kptfile.match(/[\w-]+-fn(?=:)/g);
      for (const image of foreign ?? []) expect(messages).toMatch(new RegExp(`${image}:latest is not built in`));
      if (foreign) return;
      expect([report.counts.rendered, messages]).toEqual([3, expect.not.stringMatching(/^error/m)]);
      const own = Object.entries(files).flatMap(([path, text]) =>
        /^edge-01.*ml$/.test(path) ? [[path.replace("edge-01/kubernetes/app/", ""), text]] : [],
      );
      if (own.length > 0)
        sh("kustomize", [
          "build",
          folder({ ...Object.fromEntries(own), "kustomization.yaml": { resources: own.map(([path]) => path) } }),
        ]);
      if (source.Kptfile.includes("image:")) return;
      for (const [path, text] of own)
        if (!/local-config: "?true|config-injection/.test(source[path]))
          expect(text).toBe(source[path].replaceAll("\r\n", "\n"));
    });

    it("lets the free5gc UPF join a class, and take its Capacity from the subscribers", async () => {
      const manual = readFileSync(join(import.meta.dirname, "../../docs/nephio.md"), "utf8");
      const example = /```yaml\n(apiVersion[^`]*free5gc[^`]*)```/
        .exec(manual)[1]
        .replace(/path: .*upf-bp/, `path: ${root}/workloads/free5gc/pkg-example-upf-bp`);
      const type = resource("WorkloadType", "upf-v1", { inputs: { subscribers: { type: "integer" } } });
      const { read, messages } = await renderFiles(
        write(folder({ "class.yaml": example }), {
          "fleet.yaml": [type, clusters[0], topology(workload({ class: "upf-open", inputs: { subscribers: 10000 } }))],
        }),
      );
      expect(messages).toBe("");
      expect(read("edge-01/kubernetes/app/upfdeployment.yaml")[0]).toMatchObject({
        metadata: { name: "upf-edge-01", namespace: "app" },
        spec: { capacity: { maxSubscribers: 10000 } },
      });
    });
  }),
);
