import { describe, expect, it } from "vitest";
import { toYaml } from "../support/files.ts";
import { blueprint, cluster, renderFiles, SHOW_INPUTS, topology, workload } from "../support/fleet.ts";

const APP = blueprint(SHOW_INPUTS, {
  inputs: { size: { type: "integer", minimum: 1, maximum: 9, default: 1 }, text: { type: "string", optional: true } },
});
const CLUSTERS = [
  cluster("a", { region: "west", tier: "edge" }, { facts: { cores: 8 } }),
  cluster("b", { region: "west" }, { facts: { cores: 2 } }),
  cluster("c", { region: "east" }, { facts: { cores: 4 } }),
];
const HEAD =
  "apiVersion: topovar.dev/v1alpha1\nkind: Topology\nmetadata: {name: main}\nspec:\n  workloads:\n    - name: app\n      blueprint: {path: app}\n";

const withTopology = (text) => renderFiles({ ...APP, "clusters.yaml": CLUSTERS, "topology.yaml": text });
const selected = async (clusters) =>
  (await withTopology(topology(workload({ clusters })))).report.variants.map((each) => each.cluster).join("");

describe("selectors", () => {
  it.each([
    [{ all: true }, "abc"],
    [{ matchLabels: { region: "west" } }, "ab"],
    [{ names: ["c", "a"] }, "ac"],
    [{ matchExpressions: [{ key: "region", operator: "In", values: ["east", "north"] }] }, "c"],
    [{ matchExpressions: [{ key: "tier", operator: "NotIn", values: ["edge"] }] }, "bc"],
    [{ matchExpressions: [{ key: "tier", operator: "Exists" }] }, "a"],
    [{ matchExpressions: [{ key: "constructor", operator: "DoesNotExist" }] }, "abc"],
    [{ where: "cluster.facts.cores >= 4" }, "ac"],
    [{ matchLabels: { region: "west" }, where: "cluster.facts.cores >= 4", names: ["a", "c"] }, "a"],
  ])("%j selects %s", async (clusters, names) => {
    expect(await selected(clusters)).toBe(names);
  });

  it("warns of one that matches nothing, and suggests the near value", async () => {
    const { exitCode, messages } = await withTopology(
      topology(workload({ clusters: { matchLabels: { region: "wset" } } })),
    );
    expect(exitCode).toBe(0);
    expect(messages).toMatch(/^warning: .*matches no cluster: none has region=wset; did you mean "west"/);
  });

  it("fails only the clusters on which an expression fails", async () => {
    const { report, messages } = await withTopology(
      topology(workload({ clusters: { where: 'cluster.labels.tier == "edge"' } })),
    );
    expect([report.exitCode, report.counts.rendered]).toEqual([1, 1]);
    expect(messages).toMatch(/clusters.where: cluster.labels.tier is not set.* \[b,c\]$/);
  });
});

describe("bad input", () => {
  it.each([
    [
      "clusters: {matchLabel: {region: west}}",
      /topology.yaml:8: spec.workloads\[0\].clusters.matchLabel: unknown field; did you mean "matchLabels"/,
    ],
    ["clusters:", /topology.yaml:8: spec.workloads\[0\].clusters: this must be a map, but is empty/],
    ["clusters: {}", /:8: .*selector is empty/],
    ["clusters: {matchLabels: {}}", /:8: .*matchLabels: this must not be empty/],
    ["clusters: {names: [a], matchLabels: }", /:8: .*matchLabels: this must be a map/],
    ["clusters: {matchLabels: {region: }}", /:8: .*matchLabels.region: this must be text/],
    ["clusters: {all: false}", /:8: .*write all: true/],
    [
      "clusters: {matchExpressions: [{key: region, operator: In}]}",
      /:8: .*values: In and NotIn need at least one value/,
    ],
    ["clusters: {where: 'cores >'}", /:8: .*where: invalid CEL/],
    ["inputs: {}", /:6: .*clusters: this is missing/],
    [
      "clusters: {all: true}\n      inputs: {sise: 2}",
      /:9: .*inputs.sise: the blueprint has no input "sise"; did you mean "size"/,
    ],
    ["clusters: {all: true}\n      inputs: {size: 10}", /:9: .*inputs.size: input "size" is 10, but must be at most 9/],
    ["clusters: {all: true}\n      inputs: {size: 07}", /:9: .*leading zero may mean octal/],
    ["clusters: {all: true}\n      inputs:\n        size: 1,000", /:10: .*is "1,000", but must be a whole number/],
    ["clusters: {all: true}\n      inputs: {size: 1}\n      computed: {size: '2'}", /:10: .*set twice/],
    [
      "clusters: {all: true}\n      inputs: {text: '{{cluster.facts.city}}'}",
      /:9: .*cluster.facts.city is not set; add it to the Cluster's facts/,
    ],
    ["clusters: {all: true}\n      inputs: {text: '{{clustr.name}}'}", /:9: .*did you mean "cluster"/],
    [
      "clusters: {all: true}\n      computed: {size: cluster.facts.gpus}",
      /:9: .*cluster.facts.gpus is not set.*has\(\)/,
    ],
    [
      "clusters: {all: true}\n      computed: {size: size(inputs.text), text: string(inputs.size)}",
      /depend on each other: size → text → size/,
    ],
    ["clusters: {all: true}\n      inputs:\n        text: {{cluster.name}}", /:10: .*put quotes/],
    ["clusters: {all: true}\n      class: fast", /:7: .*takes the place of class/],
  ])("%j is refused with its place", async (rest, message) => {
    const { exitCode, messages, files } = await withTopology(`${HEAD}      ${rest}\n`);
    expect(messages).toMatch(message);
    expect([exitCode, files]).toEqual([2, {}]);
  });

  it.each([
    [{ "more.yaml": cluster("a") }, /more.yaml:4: metadata.name: Cluster "a" is also defined at clusters.yaml:4/],
    [{ "more.yaml": cluster("../up") }, /more.yaml:4: metadata.name: a name takes lowercase/],
    [{ "topology.yaml": topology(workload({ name: "../up" })) }, /workloads\[0\].name: a name takes/],
    [
      { "topology.yaml": topology([workload(), workload()]) },
      /workloads\[1\].name: item 0 of this list is named "app" too/,
    ],
    [
      { "more.yaml": topology(workload(), {}, "other") },
      /Topology main \(topology.yaml:7\) also has a workload "app" on a/,
    ],
    [
      { "more.yaml": { ...cluster("d"), apiVersion: "topovar.io/v1" } },
      /more.yaml:1: apiVersion: this must be topovar.dev\/v1alpha1/,
    ],
    [{ "more.yaml": { ...cluster("d"), apiVersion: undefined } }, /apiVersion: this must be/],
    [{ "more.yaml": { ...cluster("d"), kind: "Clustr" } }, /did you mean "Cluster"/],
    [{ "more.yaml": { ...cluster("d"), metadata: { name: "d", label: {} } } }, /did you mean "labels"/],
    [{ "more.yaml": Buffer.from("a: 1", "utf16le").fill(0xff, 0, 1) }, /more.yaml: this is not UTF-8/],
    [{ "topology.yaml": topology(workload({ blueprint: { path: "nowhere" } })) }, /blueprint.path: there is no folder/],
    [{ "topology.yaml": topology(workload({ blueprint: { path: "." } })) }, /has no Kptfile or margo.yaml/],
    [{ "topology.yaml": "" }, /there is no Topology/],
    [
      {
        "more.yaml": ["d", "e"].map((name) =>
          cluster(name, {}, { repository: { url: "https://git.example.com/one.git" } }),
        ),
      },
      /cluster d .* publishes to the same place/,
    ],
  ])("refuses fleet %#", async (files, message) => {
    const { exitCode, messages } = await renderFiles({
      ...APP,
      "clusters.yaml": CLUSTERS,
      "topology.yaml": topology(workload()),
      ...files,
    });
    expect(messages).toMatch(message);
    expect(exitCode).toBe(2);
  });

  it("goes on with the others where only some clusters fail", async () => {
    const overrides = [{ clusters: { names: ["b"] }, inputs: { size: 0 } }];
    const { report, messages } = await withTopology(topology(workload({ overrides })));
    expect(report.variants.map(({ state }) => state)).toEqual(["rendered", "failed", "rendered"]);
    expect([report.exitCode, messages]).toEqual([
      1,
      expect.stringMatching(/overrides\[0\].inputs.size: .*at least 1 \[b\]$/),
    ]);
  });
});

describe("files as people save them", () => {
  const clean = {
    ...APP,
    "clusters.yaml": CLUSTERS,
    "topology.yaml": topology(workload({ inputs: { text: "two\nlines\n" } })),
  };

  it("reads BOM and CRLF as the clean file", async () => {
    const dirty = Object.entries(clean).map(([path, content]) => [
      path,
      `\ufeff${typeof content === "string" ? content : toYaml(content)}`.replaceAll("\n", "\r\n"),
    ]);
    const [expected, actual] = [await renderFiles(clean), await renderFiles(Object.fromEntries(dirty))];
    expect(expected.report.counts.rendered).toBe(3);
    expect(actual.files).toEqual(expected.files);
  });

  it("reads JSON, Lists and nested folders, and passes over other files", async () => {
    const { files } = await renderFiles({
      ...clean,
      "clusters.yaml": "# moved\n",
      "sites/all.json": JSON.stringify({ apiVersion: "v1", kind: "List", items: CLUSTERS }, null, "\t"),
      "package.json": "{}",
      ".github/broken.yaml": "{",
      "capi.yaml": { ...cluster("z"), apiVersion: "cluster.x-k8s.io/v1beta1" },
    });
    expect(files).toEqual((await renderFiles(clean)).files);
  });

  it("keeps the text of an unquoted label, fact or string input", async () => {
    const { inputsOn } = await renderFiles({
      ...blueprint(SHOW_INPUTS, { inputs: { a: { type: "string" }, b: { type: "string" }, c: { type: "string" } } }),
      "clusters.yaml":
        "apiVersion: topovar.dev/v1alpha1\nkind: Cluster\nmetadata: {name: a, labels: {v: 1.10, on: true}}\nspec: {facts: {v: 1.10, mnc: 01}}\n",
      "topology.yaml": `${HEAD}      clusters: {matchLabels: {v: 1.10, on: true}}
      inputs: {a: 1.10, b: "{{cluster.labels.v}} {{cluster.facts.v}} {{cluster.facts.mnc}}", c: "{{cluster.facts.v}}"}`,
    });
    expect(inputsOn("a")).toEqual({ a: "1.10", b: "1.10 1.10 01", c: "1.10" });
  });
});
