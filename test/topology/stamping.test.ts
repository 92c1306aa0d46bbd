import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder } from "../support/files.ts";
import {
  blueprint,
  cluster,
  configMap,
  kptfile,
  LOCAL,
  object,
  renderFiles,
  topology,
  workload,
} from "../support/fleet.ts";
import { AWKWARD_STRINGS } from "../support/yaml.ts";

// A kind without a schema takes values of any type.
const HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata:\n  name: c\n";
const fleet = (facts = {}, fields = {}) => ({
  "fleet.yaml": [cluster("a", { region: "west" }, { facts }), topology(workload(fields))],
});
const template = (body, facts) => renderFiles({ ...blueprint({ "c.yaml.hbs": HEAD + body }), ...fleet(facts) });
const OUT = "a/kubernetes/app/c.yaml";

describe("users' text", () => {
  it.each(AWKWARD_STRINGS)("%j stays a string through every route", async (text) => {
    const replacements = {
      ...object("ApplyReplacements", "r", {}, { annotations: LOCAL }),
      replacements: [
        {
          source: { kind: "Variant", fieldPath: "spec.inputs.v" },
          targets: [
            { select: { name: "c" }, fieldPaths: ["data.replaced", "data.created"], options: { create: true } },
          ],
        },
      ],
    };
    const { read, messages } = await renderFiles({
      ...blueprint(
        {
          "c.yaml.hbs": `${HEAD}data:\n  # {{inputs.v}}\n  lone: {{inputs.v}} # {{inputs.v}}\n  quoted: '{{inputs.v}}'\n  part: <{{inputs.v}}>\n  flow: [{{inputs.v}}]\n  block: |-\n    {{inputs.v}}\n  replaced: old\n  {{inputs.v}}: key\n`,
          "r.yaml": replacements,
          "margo.yaml": {
            id: "x",
            metadata: {},
            deploymentProfiles: [{ type: "helm", components: [{ name: "x", properties: {} }] }],
            parameters: { v: { targets: [{ pointer: "v", components: ["x"] }] } },
          },
        },
        { mutators: [{ image: "apply-replacements", configPath: "r.yaml" }] },
      ),
      ...fleet(
        { v: text },
        {
          inputs: { v: "{{cluster.facts.v}}" },
          functions: { after: [{ image: "set-annotations", configMap: { v: "{{inputs.v}}" } }] },
        },
      ),
    });
    expect(messages).toBe("");
    const [{ data, metadata }, ...others] = read(OUT);
    expect(data).toEqual({
      lone: text,
      quoted: text,
      part: `<${text}>`,
      flow: [text],
      block: text,
      replaced: text,
      created: text,
      [text]: "key",
    });
    expect([metadata.annotations.v, read("a/margo/app.yaml")[0].spec.parameters.v.value, others]).toEqual([
      text,
      text,
      [],
    ]);
  });
});

describe("templates", () => {
  it("keep a lone value's type, and give blocks and helpers real values", async () => {
    const body = `data:
  number: {{cluster.facts.n}}
  text: "{{cluster.facts.n}}"
  map: {{cluster.facts.map}}
  {{#each cluster.facts.map}}
  {{@key}}-{{@index}}: {{this}}-{{../cluster.name}}
  {{/each}}
  {{#if (and (gt cluster.facts.n 1) (eq cluster.labels.region "west"))}}
  big: true
  {{else}}
  big: false
  {{/if}}
  {{#unless cluster.facts.absent}}
  fallback: {{default cluster.facts.absent 9}}
  {{/unless}}
  helpers: {{join cluster.facts.list ","}} {{json cluster.facts.map}} {{base64 "a&b"}} {{lookup cluster.facts.list 1}} \\{{kept}}
`;
    const { read } = await template(body, { n: 2, map: { x: 1 }, list: ["p", "q"] });
    expect(read(OUT)[0].data).toEqual({
      number: 2,
      text: "2",
      map: { x: 1 },
      "x-0": "1-a",
      big: true,
      fallback: 9,
      helpers: 'p,q {"x":1} YSZi q {{kept}}',
    });
  });

  it("keep the bytes of what they do not fill", async () => {
    const body = "data:   # why\n    mode: 0644\n    v: 1.10\n\n    name: {{cluster.name}}  # site\n";
    expect((await template(body)).files[OUT]).toBe(HEAD + body.replace("{{cluster.name}}", "a"));
  });

  it.each([
    ["a: 1\nb: {{cluster.facts.gpu}}", /c.yaml.hbs:6: cluster.facts.gpu is not set/],
    ["b: {{upper cluster.facts.gpu}}", /c.yaml.hbs:5: cluster.facts.gpu is not set/],
    ["{{#each cluster.facts.gpus}}\n{{/each}}", /:5: cluster.facts.gpus is not set/],
    ["{{#if inputs.typo}}\n{{/if}}", /c.yaml.hbs: the blueprint has no input "typo"/],
    ["b: {{cluster.constructor}}", /:5: there is no cluster.constructor/],
    ["b: x{{cluster.facts}}", /:5: this is a map, which cannot be part of a string/],
    ["b: {{{cluster.name}}}", /:5: .*triple braces/],
    ["{{> other}}", /:5: partials/],
    ["b: {{uper cluster.name}}", /:5: .*did you mean "upper"/],
    ["{{#if cluster.name}}\na: 1", /invalid template/],
    ["{{#if cluster.facts.no}}\na: 1\nb: 2\n{{/if}}\nc: d: {{cluster.name}}", /c.yaml.hbs:9: invalid YAML/],
  ])("refuse %j", async (body, message) => {
    expect(await template(`${body}\n`)).toMatchObject({
      exitCode: 2,
      files: {},
      messages: expect.stringMatching(message),
    });
  });
});

describe("a variant's files", () => {
  it("hold only resources to apply, as YAML, and a Kptfile with no pipeline", async () => {
    const { files, read } = await renderFiles({
      ...blueprint(
        {
          "c.json": JSON.stringify(configMap("c")),
          "sub/Kptfile": kptfile(),
          "sub/d.yml": [configMap("local", {}, { annotations: LOCAL }), configMap("d")],
          "README.md": "words",
          "chart/values.yaml": "not: krm",
          ".krmignore": "chart/",
          "kustomization.yaml": {
            apiVersion: "kustomize.config.k8s.io/v1beta1",
            kind: "Kustomization",
            metadata: { annotations: LOCAL },
          },
        },
        { mutators: [{ image: "set-namespace", configPath: "package-context.yaml" }] },
      ),
      ...fleet({}, { packageContext: { name: "ns-{{cluster.name}}" } }),
    });
    expect(Object.keys(files).sort()).toEqual(
      ["Kptfile", "c.yaml", "sub/d.yml"].map((path) => `a/kubernetes/app/${path}`),
    );
    expect(read("a/kubernetes/app/sub/d.yml")).toEqual([configMap("d", {}, { namespace: "ns-a" })]);
    expect(read("a/kubernetes/app/Kptfile")).toEqual([
      { ...kptfile(), metadata: { name: "ns-a", annotations: LOCAL } },
    ]);
  });

  it.each([
    [{ "kustomization.yaml": "resources: []" }, /nothing would build this kustomization/],
    [{ "values.yaml": "a: 1" }, /values.yaml:1: this is not a Kubernetes resource.*\.krmignore/],
    [{ "a.yaml": configMap("c"), "b.yaml": configMap("c") }, /ConfigMap\/c is also in a.yaml/],
    [{ "big.yaml": `a: ${"x".repeat(17 << 20)}` }, /at most 16 MiB/],
    [{ Kptfile: kptfile([{ image: "set-labels", configPath: "../fleet.yaml" }]) }, /configPath: .*inside the package/],
    [
      { Kptfile: kptfile([{ image: "example.com/other:v1" }]) },
      /example.com\/other:v1 is not built in.*--allow-containers.*--function other=COMMAND.*--allow-exec/,
    ],
    [{ Kptfile: kptfile([{ exec: "true" }]) }, /pass --allow-exec/],
    [
      { Kptfile: kptfile([], { info: { readinessGates: [{ conditionType: "addresses" }] } }) },
      /readiness gate addresses is not met/,
    ],
    [
      {
        Kptfile: kptfile([{ image: "upsert-resource", configPath: "u.yaml" }]),
        "u.yaml": configMap("u", {}, { annotations: { "config.kubernetes.io/target-path": "../../x.yaml" } }),
      },
      /inside the package/,
    ],
  ])("are not made from blueprint %#", async (files, message) => {
    expect(await renderFiles({ ...blueprint(files), ...fleet() })).toMatchObject({
      exitCode: 2,
      files: {},
      messages: expect.stringMatching(message),
    });
  });

  it.each(["secret.yaml", "folder"])("never come from a link %s that leads out of the package", async (name) => {
    const outside = folder({ "secret.yaml": configMap("secret") });
    const root = folder({ ...blueprint({}), ...fleet() });
    symlinkSync(name === "folder" ? outside : join(outside, name), join(root, "app", name));
    expect(await renderFiles(root)).toMatchObject({ exitCode: 2, messages: expect.stringMatching(/link/) });
  });

  it("publish an identical Namespace once, and refuse any other object twice", async () => {
    const two = (first, second) =>
      renderFiles({
        ...blueprint({ "r.yaml": first }),
        ...blueprint({ "r.yaml": second }, { at: "other" }),
        "fleet.yaml": [cluster("a"), topology([workload(), workload({ name: "other", blueprint: { path: "other" } })])],
      });
    const namespace = object("Namespace", "shop");
    const shared = await two([namespace, configMap("one")], [namespace, configMap("two")]);
    expect([shared.read("a/kubernetes/app/r.yaml").length, shared.read("a/kubernetes/other/r.yaml")]).toEqual([
      2,
      [configMap("two")],
    ]);
    expect((await two(configMap("one"), configMap("one"))).messages).toMatch(
      /ConfigMap\/one is claimed by both workload app of Topology main and workload other/,
    );
    expect((await two(namespace, object("Namespace", "shop", {}, { labels: { a: "b" } }))).messages).toMatch(
      /Namespace\/shop is claimed by both/,
    );
  });
});

describe("functions of the Topology", () => {
  it("run before and after the pipeline, and can skip part of it", async () => {
    const append = (text) => ({
      image: "ensure-name-substring",
      configMap: { append: text },
      selectors: [{ kind: "Service" }],
    });
    const { read } = await renderFiles({
      ...blueprint(
        { "c.yaml": object("Service", "s") },
        { mutators: [append("-own"), { image: "example.com/allocator:v2" }] },
      ),
      ...fleet(
        {},
        {
          functions: {
            before: [append("-before")],
            after: [append("-{{cluster.labels.region}}")],
            skip: ["allocator"],
          },
        },
      ),
    });
    expect(read(OUT)[0].metadata.name).toBe("s-before-own-west");
  });
});

describe("injection", () => {
  const point = (demand) => ({
    ...object("Site", "point", { spec: { old: true } }, { annotations: { "kpt.dev/config-injection": demand } }),
    apiVersion: "example.com/v1",
  });
  const site = { ...object("Site", "a", { spec: { zone: "z" } }), apiVersion: "example.com/v1" };
  const injected = (demand, inject) =>
    renderFiles({ ...blueprint({ "c.yaml": point(demand) }), ...fleet({ n: 3 }, { inject }), "site.yaml": site });

  it("takes the first injector that names an existing object, and keeps the point's name", async () => {
    const { read } = await injected("required", [
      { kind: "Other", name: "a" },
      { name: "missing" },
      { kind: "Site", name: "{{cluster.name}}" },
    ]);
    expect(read(OUT)[0]).toMatchObject({
      metadata: { name: "point", annotations: { "kpt.dev/injected-resource": "a" } },
    });
    expect(read(OUT)[0].spec).toEqual({ zone: "z" });
  });

  it("takes an inline spec", async () => {
    expect(
      (await injected("required", [{ kind: "Site", spec: { n: "{{cluster.facts.n}}" } }])).read(OUT)[0].spec,
    ).toEqual({ n: 3 });
  });

  it("leaves an optional point, and names the gate of a required one", async () => {
    expect((await injected("optional", [{ name: "missing" }])).read(OUT)[0].spec).toEqual({ old: true });
    expect(await injected("required", [{ name: "missing" }])).toMatchObject({
      files: {},
      messages: expect.stringMatching(/gate config.injection.Site.point is not met/),
    });
  });
});
