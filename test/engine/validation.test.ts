import { describe, expect, it } from "vitest";
import { blueprint, cluster, object, renderFiles, topology, workload } from "../support/fleet.ts";
import { APP, commitTo, show, trial } from "../support/git.ts";
import { readAll } from "../support/yaml.ts";

const deployment = (spec, container = "") => `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  {{#if cluster.facts.absent}}
  paused: true
  {{/if}}
  ${spec}
  template:
    spec:
      containers:
        - name: web
          ${container}
`;
const rendering = (files, fields) =>
  renderFiles({
    ...blueprint(files),
    "fleet.yaml": [cluster("a", {}, { facts: { n: 2, city: "San Jose" } }), topology(workload(fields))],
  });
const DEFINITION = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "tills.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Till", plural: "tills" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: {
          openAPIV3Schema: {
            type: "object",
            properties: {
              spec: {
                type: "object",
                properties: { lanes: { type: "integer" }, mode: { type: "string", enum: ["self", "staffed"] } },
              },
            },
          },
        },
      },
    ],
  },
};
const till = (spec, version = "v1") => ({
  ...object("Till", "t", { spec }, { namespace: "shop" }),
  apiVersion: `example.com/${version}`,
});

describe("what the API server would refuse", () => {
  it.each([
    [
      { "d.yaml.hbs": deployment("", "env: [{name: N, value: {{cluster.facts.n}} }]") },
      /d.yaml.hbs:13: .*env\[0\].value: .*must be text, but is a number; put quotes/,
    ],
    [{ "d.yaml.hbs": deployment("replicas: three") }, /d.yaml.hbs:8: spec.replicas: .*must be a whole number/],
    [{ "d.yaml.hbs": deployment("", "resources: {limits: {memory: 1GB}}") }, /limits.memory: .*a quantity/],
    [{ "d.yaml.hbs": deployment("", "args: --verbose") }, /args: .*must be a list, but is text/],
    [
      { "d.yaml.hbs": deployment("").replace("shop}", 'shop, labels: {city: "{{cluster.facts.city}}"} }') },
      /labels.city: .*at most 63 letters/,
    ],
    [{ "s.yaml": object("Secret", "s", { data: { word: "hush!" } }) }, /data.word: [^!]*base64[^!]*$/],
    [{ "s.yaml": object("Service", "a.b") }, /metadata.name: .*63 lower-case/],
    [{ "s.yaml": object("Service", "s", {}, { labels: { "a b": "c" } }) }, /labels.a b: .*a key of/],
    [{ "c.yaml": object("ConfigMap", "c", { data: { "a/b": "c" } }) }, /data.a\/b: .*a key of/],
    [{ "d.yaml.hbs": deployment("", "args: [1_000]") }, /args\[0\]: .*must be text, but is a number/],
    [{ "s.yaml": object("Service", "Web") }, /metadata.name: .*lower-case/],
    [{ "crd.yaml": DEFINITION, "t.yaml": till({ lanes: "2" }) }, /spec.lanes: .*must be a whole number, but is text/],
    [{ "crd.yaml": DEFINITION, "t.yaml": till({ mode: "other" }) }, /spec.mode: .*one of self, staffed/],
    [{ "crd.yaml": DEFINITION, "t.yaml": till({}, "v2") }, /apiVersion: .*serves only v1/],
  ])("fails the variant %#", async (files, message) => {
    expect(await rendering(files)).toMatchObject({ exitCode: 2, messages: expect.stringMatching(message) });
  });

  it.each([
    [{ "d.yaml.hbs": deployment("replicaz: three") }, /spec.replicaz: .*did you mean "replicas"/],
    [{ "crd.yaml": DEFINITION, "t.yaml": till({ lane: 2 }) }, /spec.lane: .*did you mean "lanes"/],
    [{ "s.yaml": object("Servcie", "s") }, /has no Servcie in v1; did you mean "Service"/],
    [{ "s.yaml": object("Service", "s") }, /s.yaml:3: metadata: this has no namespace/],
    [{ "d.yaml.hbs": deployment("", "env: [{name: A, value: on}]") }, /read this word as a boolean/],
    [{ "d.yaml.hbs": deployment("replicas: ${count}") }, /^$/],
    [{ "s.yaml": object("Secret", "s", { data: { word: "ENC[...]" }, sops: {} }, { namespace: "shop" }) }, /^$/],
  ])("is not what it may take %#", async (files, message) => {
    expect(await rendering(files)).toMatchObject({ exitCode: 0, messages: expect.stringMatching(message) });
  });

  it("is judged by a definition in another workload, also one that is outside the run", async () => {
    const fleet = trial(["a"], {
      ...blueprint({ "crd.yaml": DEFINITION }, { at: "crds" }),
      "app/t.yaml": till({ lanes: 2 }),
    });
    fleet.set({ "topology.yaml": topology([workload(), workload({ name: "crds", blueprint: { path: "crds" } })]) });
    await fleet.publish();
    fleet.set({ "app/t.yaml": till({ lanes: "two" }) });
    for (const only of [undefined, ["app"]])
      expect((await fleet.publish({ workload: only })).states["a/app"]).toBe("failed");
  });

  it("is not published when a hand edit brings it", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { [APP]: (text) => text.replace("replicas: 2", "replicas: many") });
    fleet.want({ inputs: { image: "web:2" } });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      commits: 0,
      messages: expect.stringMatching(/app.yaml: spec.replicas: with its hand edits, the API server would refuse/),
    });
  });

  it("is not published when the next render moves the edited object to a file that nobody edited", async () => {
    const other = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: other, namespace: web}\n";
    const second = other.replace("other", "second");
    const fleet = trial(["a"], { "app/app.yaml.hbs": deployment("replicas: 2"), "app/other.yaml.hbs": other });
    await fleet.publish();
    commitTo(fleet.repo("a"), { [APP]: (text) => text.replace("replicas: 2", "replicas: many") });
    fleet.set({ "app/app.yaml.hbs": second, "app/other.yaml.hbs": `${other}---\n${deployment("replicas: 2")}` });
    expect(await fleet.publish()).toMatchObject({
      commits: 0,
      messages: expect.stringMatching(/other.yaml: spec.replicas: with its hand edits/),
    });
  });

  it.each([
    ["strategy: {}", "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 1}}"],
    [
      "volumes: [{name: v}]",
      "volumes: [{name: v, hostPath: {path: /v}}]",
      "volumes: [{name: v, persistentVolumeClaim: {claimName: v}}]",
    ],
  ])("is not merged from two choices for %s", async (base, edited, next) => {
    const file = (field) =>
      deployment(field.startsWith("s") ? field : "").replace(
        "      containers:",
        `      ${field.startsWith("v") ? field : ""}\n      containers:`,
      );
    const fleet = trial(["a"], { "app/app.yaml.hbs": file(base) });
    await fleet.publish();
    commitTo(fleet.repo("a"), { [APP]: (text) => text.replace(base, edited) });
    fleet.set({ "app/app.yaml.hbs": file(next) });
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it.each([(text) => text, (text) => JSON.stringify({ ...JSON.parse(text), fixedFields: undefined })])(
    "is a change to a selector, with a warning %#",
    async (asRecorded) => {
      const fleet = trial(["a"], { "app/app.yaml.hbs": deployment("selector: {matchLabels: {app: web}}") });
      await fleet.publish();
      commitTo(fleet.repo("a"), { ".topovar/app/record": (text) => `${asRecorded(text)}\n` });
      const running = (image) => fleet.want({ functions: { after: [{ image, configMap: { site: "a" } }] } });
      running("set-annotations");
      expect((await fleet.plan()).messages).toBe("");
      running("set-labels");
      expect((await fleet.plan()).messages).toMatch(/^warning: .*changes spec.selector of a Deployment/);
    },
  );
});

describe("an injected Secret", () => {
  it.each([
    { type: "kubernetes.io/basic-auth", stringData: { password: "real" } },
    { data: { password: "ENC[real]" }, sops: { version: "3" } },
  ])("is filled whole: %j", async (content) => {
    const point = object(
      "Secret",
      "login",
      { data: { a: "YQ==" }, stringData: { password: "placeholder" } },
      { annotations: { "kpt.dev/config-injection": "required" } },
    );
    const fleet = trial(["a"], { "app/s.yaml": point, "secret.yaml": object("Secret", "for-a", content) });
    fleet.want({ inject: [{ kind: "Secret", name: "for-{{cluster.name}}" }] });
    await fleet.publish();
    const {
      apiVersion: _,
      kind: __,
      metadata: ___,
      ...rest
    } = readAll(show(fleet.repo("a"), "kubernetes/app/s.yaml"))[0];
    expect(rest).toEqual(content);
  });
});
