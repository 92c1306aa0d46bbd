import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { check } from "../../engine/index.ts";
import { blueprint, cluster, configMap, messagesOf, resource, topology, workload } from "../support/fleet.ts";
import { APP_FILES, APP_INPUTS, commitCount, commitFleet, commitTo, git, show, trial } from "../support/git.ts";
import { topovar } from "../support/programs.ts";

describe("plan", () => {
  it("writes nothing, and groups equal changes whatever surrounds them", async () => {
    const fleet = trial(["a1", "b2", "c3"]);
    const image = (tag) => ({ image: `mirror.{{cluster.name}}.example.com/web:${tag}` });
    fleet.want({
      inputs: image("1.4"),
      overrides: [{ clusters: { names: ["b2"] }, inputs: { replicas: 9, image: "other/web:1.4" } }],
    });
    expect(await fleet.plan({ exitCode: true })).toMatchObject({
      exitCode: 5,
      counts: { added: 3 },
      changes: [{ clusters: ["a1", "b2", "c3"] }],
    });
    expect(readdirSync(fleet.local)).toEqual([]);
    await fleet.publish();
    expect(await fleet.plan({ exitCode: true })).toMatchObject({ exitCode: 0, changes: [] });

    fleet.want({
      inputs: image("1.5"),
      overrides: [
        { clusters: { names: ["b2"] }, inputs: { replicas: 9, image: "other/web:1.5" } },
        { clusters: { names: ["c3"] }, inputs: { replicas: 3 } },
      ],
    });
    const { stdout } = await topovar(["plan", fleet.root, "--local", fleet.local]);
    expect(stdout).toBe(`Plan: 0 to add, 3 to change, 0 to remove, 0 held, 0 failed.

2 clusters: change app (a1, b2)
  ~ Deployment.apps/web spec.template.spec.containers[name=web].image: …1.4 → …1.5

1 cluster: change app (c3)
  ~ Deployment.apps/shop/web spec.replicas: 2 → 3
  ~ Deployment.apps/shop/web spec.template.spec.containers[name=web].image: mirror.c3.example.com/web:1.4 → mirror.c3.example.com/web:1.5
`);
    expect(commitCount(fleet.repo("a1"))).toBe(1);
  });

  it("keeps Markdown within a comment's size, with users' text in code blocks", async () => {
    const clusters = Array.from({ length: 600 }, (_, at) =>
      cluster(`c${at}`, {}, { facts: { text: `\`\`\`\n@everyone <b> ${at} ${"x".repeat(150)}` } }),
    );
    const fleet = trial([], { "clusters.yaml": clusters });
    commitFleet(fleet);
    fleet.want({ inputs: { image: "{{cluster.facts.text}}" } });
    const { stdout } = await topovar(["plan", fleet.root, "--against", "HEAD", "--output", "markdown"]);
    expect(Buffer.byteLength(stdout)).toBeLessThan(65_536);
    expect(stdout).toMatch(/^### Plan: 0 to add, 600 to change.*@everyone.*more groups did not fit/s);
    expect(stdout.replace(/^(````+)\w+\n.*?\n\1$/gms, "")).not.toContain("@everyone");
  });

  it("compares with an earlier revision, and lists what would be left behind", async () => {
    const extra = topology(
      workload({ name: "extra", blueprint: { path: "extra" }, clusters: { names: ["a"] } }),
      {},
      "extra",
    );
    const fleet = trial(["a", "b", "c"], {
      "extra.yaml": extra,
      ...blueprint({ "c.yaml": configMap("c") }, { at: "extra" }),
    });
    commitFleet(fleet);
    expect(await fleet.plan({ against: "HEAD", local: undefined, exitCode: true })).toMatchObject({
      exitCode: 0,
      counts: { unchanged: 4 },
    });
    fleet.set({
      "extra.yaml": "",
      "clusters.yaml": ["a", "b", "d"].map((name) => cluster(name)),
      "app/app.yaml.hbs": APP_FILES["app.yaml.hbs"].replace("ClusterIP", "NodePort"),
    });
    fleet.want({ clusters: { names: ["a", "d"] } });
    const { states, changes } = await fleet.plan({ against: "HEAD", local: undefined });
    expect(states).toEqual({
      "a/app": "changed",
      "a/extra": "orphaned",
      "b/app": "held",
      "c/app": "orphaned",
      "d/app": "added",
    });
    expect(changes.find(({ action }) => action === "change").changes).toEqual([
      { resource: "Service/shop/web", field: "spec.type", before: "ClusterIP", after: "NodePort" },
    ]);
    expect([git(fleet.root, "diff", "--cached"), (await fleet.plan({ against: "nowhere" })).exitCode]).toEqual(["", 2]);
  });
});

describe("a suspended Topology", () => {
  it("is left as it is by a plan against an earlier revision, as by publish", async () => {
    const fleet = trial();
    commitFleet(fleet);
    await fleet.publish();
    fleet.want({ inputs: { image: "web:2" } }, { suspend: true });
    for (const report of [await fleet.plan({ against: "HEAD" }), await fleet.publish()])
      expect(report).toMatchObject({ variants: [], messages: expect.stringMatching(/is suspended/) });
  });

  it("has changes to publish that a plan against its last suspended revision cannot show", async () => {
    const fleet = trial();
    fleet.want({ inputs: { image: "web:2" } }, { suspend: true });
    commitFleet(fleet);
    fleet.want({ inputs: { image: "web:2" } });
    expect((await fleet.plan({ against: "HEAD" })).messages).toMatch(/^warning: .*what changed meanwhile/m);
  });
});

describe("secrets", () => {
  const FILES = {
    "s.yaml.hbs": `apiVersion: v1
kind: Secret
metadata: {name: s}
stringData:
  plain: {{inputs.notMarked}}
data:
  key: {{base64 inputs.key}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  url: https://user:{{inputs.key}}@example.com
  pin: {{inputs.pin}}
`,
  };
  const inputs = {
    key: { type: "string", sensitive: true },
    pin: { type: "string", sensitive: true, immutable: true },
    notMarked: { type: "string" },
  };

  it("stay hidden in names, keys and labels, in edits that copy them, and where only a Secret marks them", async () => {
    const template = `${FILES["s.yaml.hbs"].replace("{name: s}", '{name: s, labels: {id: "{{inputs.key}}"}}')}  "{{inputs.key}}": open
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "key-{{inputs.key}}"}
`;
    const fleet = trial(["a"], blueprint({ "s.yaml.hbs": template }, { inputs, at: "s" }));
    const want = (key) =>
      fleet.want({ blueprint: { path: "s" }, inputs: { key, pin: "hush-pin", notMarked: "hush-plain" } });
    const run = (...args) => topovar([...args, fleet.root, "--local", fleet.local, "--output", "json"]);
    want("hush-one");
    await fleet.publish();
    commitTo(fleet.repo("a"), {
      "kubernetes/app/s.yaml": (text) => text.replace("  url:", "  copy: hush-one\n  url:"),
    });
    const said = [await run("explain", "--cluster", "a"), await run("retire", "--workload", "app")];
    commitTo(fleet.repo("a"), { "kubernetes/app/s.yaml": (text) => text.replace("  copy: hush-one\n", "") });
    want("hush-two");
    said.push(await run("plan"));
    expect(said.map(({ code }) => code)).toEqual([0, 3, 3]);
    expect(said[0].stdout).toContain('"field": "data"');
    expect(said[2].stdout).toContain("ConfigMap/***");
    expect(JSON.stringify(said)).not.toContain("hush-");
  });

  it("appear in no plan, conflict, explanation or record", async () => {
    const fleet = trial(["a"], blueprint(FILES, { inputs, at: "s" }));
    const want = (word, pin = "hush-pin") =>
      fleet.want({ blueprint: { path: "s" }, inputs: { key: `hush-${word}`, pin, notMarked: `quiet-${word}` } });
    const said = [];
    const say = async (...args) => said.push(await topovar([...args, fleet.root, "--local", fleet.local]));
    want("one");
    await fleet.publish();
    want("two");
    for (const output of ["text", "json", "markdown", "html"]) await say("plan", "--output", output);
    commitTo(fleet.repo("a"), { "kubernetes/app/s.yaml": (text) => text.replaceAll("-one", "-edit") });
    await say("publish");
    await say("explain", "--cluster", "a", "--input", "key");
    await say("explain", "--cluster", "a", "--field", "stringData.plain");
    fleet.set({ "s/s.yaml.hbs": FILES["s.yaml.hbs"].replace(/url: .*/, "url: public") });
    await say("plan", "--on-conflict", "take-new");
    want("two", "hush-other");
    await say("publish");
    expect(said.map(({ code }) => code)).toEqual([0, 0, 0, 0, 3, 0, 0, 0, 1]);
    expect(said[0].stdout).toContain("ConfigMap/c data.url: *** → ***");
    const everything =
      JSON.stringify(said) + show(fleet.repo("a"), ".topovar/app/record") + git(fleet.repo("a"), "log");
    expect(everything).not.toMatch(new RegExp(`hush-|quiet-|${btoa("hush-o").slice(0, 6)}`));
  });
});

describe("check --against", () => {
  const type = (inputs) => resource("WorkloadType", "t", { inputs });

  it.each([
    [
      {
        "app/blueprint.yaml": blueprint({}, { inputs: { ...APP_INPUTS, extra: { default: 1 } } })["app/blueprint.yaml"],
      },
      /^$/,
    ],
    [
      {
        "app/blueprint.yaml": blueprint(
          {},
          { inputs: { ...APP_INPUTS, replicas: { type: "integer", default: 2, maximum: 5 } } },
        )["app/blueprint.yaml"],
      },
      /blueprint.yaml:\d+: .*breaks users of blueprint app: input "replicas" must be at most 5/,
    ],
    [{ "type.yaml": type({}) }, /breaks users of type t: input "n" was removed/],
    [{ "type.yaml": type({ n: { type: "integer" } }) }, /input "n" is newly required/],
    [{ "type.yaml": "" }, /type t: it was removed/],
  ])("judges change %#", async (files, message) => {
    const fleet = trial(["a"], { "type.yaml": type({ n: { type: "integer", default: 1 } }) });
    commitFleet(fleet);
    fleet.set(files);
    const report = await check({ fleet: [fleet.root], against: "HEAD" });
    expect([report.exitCode, messagesOf(report)]).toEqual([message.test("") ? 0 : 1, expect.stringMatching(message)]);
  });

  it("works on a vendor's package alone", async () => {
    const fleet = trial(["a"]);
    commitFleet(fleet);
    fleet.set(blueprint({}, { inputs: { image: APP_INPUTS.image } }));
    expect(messagesOf(await check({ fleet: [`${fleet.root}/app`], against: "HEAD" }))).toMatch(
      /input "replicas" was removed/,
    );
  });
});
