import { chmodSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { explain } from "../../engine/index.ts";
import { write } from "../support/files.ts";
import { blueprint, configMap, topology, workload } from "../support/fleet.ts";
import { APP, APP_FILES, APP_INPUTS, commitTo, show } from "../support/git.ts";
import { staged, wave } from "../support/waves.ts";

const ON_THE_EDGE = { overrides: [{ clusters: { matchLabels: { ring: "x" } }, inputs: { image: "web:edge" } }] };
const SIZED = { computed: { replicas: "has(cluster.facts.size) ? cluster.facts.size : 2" } };
const approvalOf = ({ rollouts }) => rollouts[0].waves.flatMap(({ approval }) => approval ?? []);

describe("a change that touches no earlier wave", () => {
  const NAMES = ["c1", "c2", "x1", "x2", "x3", "x4"];

  it("goes first to as many clusters as the first wave has, and on when those are healthy", async () => {
    const fleet = await staged(NAMES, [wave("c")]);
    fleet.want("web:1", ON_THE_EDGE);
    for (const _ of [1, 2]) expect([(await fleet.publish()).exitCode, fleet.having("web:edge")]).toEqual([4, "x1 x2"]);
    fleet.report(["x1", "x2"]);
    expect([(await fleet.publish()).exitCode, fleet.having("web:edge")]).toEqual([0, "x1 x2 x3 x4"]);
  });

  it("halts when one of those fails, whatever their own wave tolerates", async () => {
    const fleet = await staged(NAMES, [wave("c"), wave("x", { maxFailures: 3 })]);
    fleet.want("web:1", ON_THE_EDGE);
    await fleet.publish();
    fleet.report(["x1"], false);
    fleet.report(["x2"]);
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringMatching(/wave x is halted/),
    });
  });

  it("waits for an approval where those report no health", async () => {
    const fleet = await staged(NAMES, [wave("c")], { isReporting: false });
    fleet.report(["c1", "c2"]);
    fleet.want("web:1", ON_THE_EDGE);
    const held = await fleet.publish();
    expect([held.exitCode, fleet.having("web:edge"), approvalOf(held)]).toEqual([
      3,
      "x1 x2",
      [expect.stringMatching(/^rest@/)],
    ]);
    expect(await fleet.publish({ approveWave: approvalOf(held) })).toMatchObject({ exitCode: 0, commits: 2 });
  });

  it("gets a trial of its own when it is committed with a change for everyone", async () => {
    const fleet = await staged([...NAMES, "y1", "y2", "y3"], [wave("c")]);
    fleet.want("web:2", ON_THE_EDGE);
    await fleet.publish();
    fleet.report(["c1", "c2"]);
    for (const _ of [1, 2])
      expect([(await fleet.publish()).exitCode, fleet.having("web:2"), fleet.having("web:edge")]).toEqual([
        4,
        "c1 c2 y1 y2 y3",
        "x1 x2",
      ]);
    fleet.report(["x1", "x2"]);
    expect([(await fleet.publish()).exitCode, fleet.having("web:edge")]).toEqual([0, "x1 x2 x3 x4"]);
  });

  it("is not an override that stays as it was", async () => {
    const fleet = await staged(NAMES, [wave("c")]);
    const overrides = [{ clusters: { matchLabels: { ring: "x" } }, inputs: { replicas: 5 } }];
    fleet.want("web:1", { overrides });
    await fleet.publish({ skipWaves: true });
    fleet.want("web:2", { overrides });
    await fleet.publish();
    fleet.report(["c1", "c2"]);
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 4 });
  });

  it("does not ride along with one that the canaries did try", async () => {
    const fleet = await staged(NAMES, [wave("c")]);
    fleet.want("web:2");
    await fleet.publish();
    fleet.report(["c1", "c2"]);
    fleet.want("web:2", ON_THE_EDGE);
    await fleet.publish();
    expect(fleet.having("web:edge")).toBe("x1 x2");
  });

  it("may come from the inventory alone", async () => {
    const fleet = await staged(NAMES, [wave("c")]);
    fleet.want("web:1", { computed: { replicas: "has(cluster.facts.size) ? cluster.facts.size : 3" } });
    await fleet.publish();
    fleet.report(["c1", "c2"]);
    await fleet.publish();
    for (const name of NAMES.slice(2)) fleet.amend(name, { spec: { facts: { size: 0 } } });
    await fleet.publish();
    expect(fleet.having("replicas: 0")).toBe("x1 x2");
  });

  it("is not taken for tried because an earlier change from the same source was", async () => {
    const fleet = await staged(["c1", "w1", "w2", "x1", "x2"], [wave("c"), wave("w")]);
    const overrides = [{ clusters: { matchLabels: { ring: "w" } }, inputs: { image: "web:west" } }];
    fleet.want("web:1", { ...SIZED, overrides });
    await fleet.publish();
    fleet.report(["w1"]);
    await fleet.publish();
    fleet.report(["w2"]);
    for (const name of ["x1", "x2"]) fleet.amend(name, { spec: { facts: { size: 0 } } });
    await fleet.publish();
    expect(fleet.having("replicas: 0")).toBe("x1");
  });

  it("keeps its stand-ins though another machine's clock was ahead", async () => {
    const fleet = await staged(NAMES, [wave("c")]);
    commitTo(fleet.repo("x4"), {
      ".topovar/app/record": (text) => text.replace(/"writtenAt": "\d+/, '"writtenAt": "2099'),
    });
    fleet.want("web:1", ON_THE_EDGE);
    for (const _ of [1, 2]) await fleet.publish();
    expect(fleet.having("web:edge")).toBe("x1 x2");
  });

  it("needs its stand-ins' health even if their own wave ignores health", async () => {
    const fleet = await staged(["c1", "w1", "x1"], [wave("c"), wave("w", { health: "ignore" })]);
    fleet.want("web:2", { overrides: [{ clusters: { names: ["c1"] }, inputs: { image: "web:1" } }] });
    for (const _ of [1, 2]) await fleet.publish();
    expect(fleet.having("web:2")).toBe("w1");
  });

  it("is not what is left after some pushes have failed", async () => {
    const fleet = await staged(NAMES, [wave("c")], { isReporting: false });
    fleet.want("web:2");
    await fleet.publish();
    fleet.report(["c1", "c2"]);
    const hooks = ["x1", "x2", "x3"].map((name) =>
      join(write(fleet.repo(name), { "hooks/pre-receive": "#!/bin/sh\nexit 1\n" }), "hooks/pre-receive"),
    );
    for (const hook of hooks) chmodSync(hook, 0o755);
    expect((await fleet.publish()).commits).toBe(1);
    for (const hook of hooks) chmodSync(hook, 0o644);
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 3 });
  });

  it("may be a workload that no canary gets", async () => {
    const fleet = await staged(NAMES, [wave("c")]);
    const other = workload({ name: "edge", blueprint: { path: "edge" }, clusters: { matchLabels: { ring: "x" } } });
    fleet.set({
      ...blueprint({ "c.yaml": configMap("c") }, { at: "edge" }),
      "more.yaml": topology(other, { rollout: { waves: [wave("c")] } }, "more"),
    });
    expect(await fleet.publish()).toMatchObject({ exitCode: 4, commits: 2 });
  });

  it("is not what new clusters get, if the fleet already runs it", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:1");
    for (const name of ["x2", "x3", "x4"]) fleet.amend(name, {});
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 3 });
  });
});

describe("maxConcurrent", () => {
  const NAMES = ["w1", "w2", "w3", "w4", "w5"];

  it("frees the slots of as many silent clusters as the wave can pass without", async () => {
    const fleet = await staged(NAMES, [wave("w", { maxConcurrent: 1, minHealthyPercent: 80 })]);
    fleet.want("web:2");
    for (const _ of NAMES) await fleet.publish();
    expect(fleet.having("web:2")).toBe("w1 w2");
  });

  it("frees the slot of a failure that the wave tolerates", async () => {
    const fleet = await staged(NAMES, [wave("w", { maxConcurrent: 1, minHealthyPercent: 80, maxFailures: 1 })]);
    fleet.want("web:2");
    await fleet.publish();
    fleet.report(["w1"], false);
    expect((await fleet.publish()).commits).toBe(1);
  });

  it("gives no slot to a cluster outside the run", async () => {
    const fleet = await staged(NAMES, [wave("w", { maxConcurrent: 1 })]);
    fleet.want("web:2");
    expect((await fleet.publish({ cluster: ["w3"] })).exitCode).toBe(0);
    expect([(await fleet.publish()).commits, fleet.having("web:2")]).toEqual([0, "w3"]);
  });

  it("is shared by shards that run at the same time", async () => {
    const fleet = await staged(NAMES, [wave("w", { maxConcurrent: 2 })]);
    fleet.want("web:2");
    await Promise.all(["1/2", "2/2"].map((shard) => fleet.publish({ shard })));
    expect(fleet.having("web:2")).toBe("w1 w2");
  });
});

describe("a wave's approval", () => {
  const waves = [wave("c", { health: "ignore" }), wave("w", { approval: "manual" })];

  it("holds when clusters join the wave", async () => {
    const fleet = await staged(["c1", "w1", "x1"], waves);
    fleet.want("web:2");
    const approveWave = approvalOf(await fleet.publish({ wait: true }));
    fleet.amend("w2", {});
    fleet.amend("x1", { labels: { ring: "w" } });
    expect(await fleet.publish({ approveWave })).toMatchObject({ exitCode: 0, commits: 3 });
    fleet.amend("w3", {});
    expect(await fleet.publish({ approveWave })).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("holds when the cluster that joins is the first to get another blueprint", async () => {
    const fleet = await staged(["c1", "w1"], waves);
    fleet.set(blueprint(APP_FILES, { inputs: APP_INPUTS, at: "small" }));
    fleet.set({ "small/c.yaml": configMap("c") });
    fleet.want("web:2", { overrides: [{ clusters: { names: ["w2"] }, blueprint: { path: "small" } }] });
    const approveWave = approvalOf(await fleet.publish({ wait: true }));
    fleet.amend("w2", {});
    expect(await fleet.publish({ approveWave })).toMatchObject({ exitCode: 0, commits: 2 });
  });

  it("does not cover a later change that only the inventory brings", async () => {
    const fleet = await staged(["c1", "w1"], waves);
    fleet.want("web:2", { computed: { replicas: "has(cluster.facts.size) ? cluster.facts.size : 2" } });
    const approveWave = approvalOf(await fleet.publish({ wait: true }));
    await fleet.publish({ approveWave });
    fleet.amend("w1", { spec: { facts: { size: 0 } } });
    expect(await fleet.publish({ approveWave })).toMatchObject({ exitCode: 3, commits: 0 });
  });
});

describe("--wait", () => {
  /** Publishes, and lets `meanwhile` happen once the canary has its change. */
  async function waiting(meanwhile) {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:2");
    let hasWaited = false;
    const onProgress = ({ step }) => {
      if (step === "wait" && !hasWaited) meanwhile(fleet);
      hasWaited ||= step === "wait";
    };
    return { ...fleet, result: await fleet.publish({ wait: true, timeout: 60, onProgress }) };
  }

  it("publishes one revision of the fleet, whatever happens to its files", async () => {
    const fleet = await waiting(({ set, report }) => {
      set({ "topology.yaml": "[", "app/app.yaml.hbs": APP_FILES["app.yaml.hbs"].replace("ClusterIP", "NodePort") });
      report(["c1"]);
    });
    expect([fleet.result.exitCode, show(fleet.repo("x1"), APP)]).toEqual([0, show(fleet.repo("c1"), APP)]);
  });

  it.each([
    ["a repository fails", (fleet) => renameSync(join(fleet.repo("c1"), "HEAD"), join(fleet.repo("c1"), "gone"))],
    ["the inventory breaks", (fleet) => fleet.set({ "clusters.yaml": "[" })],
  ])("reports the push that it made before %s", async (_, meanwhile) => {
    expect((await waiting(meanwhile)).result).toMatchObject({
      exitCode: 1,
      commits: 1,
      states: { "c1/app": "changed" },
    });
  });
});

describe("explain", () => {
  const repositoryOf = async ({ root, local, cache }, name) =>
    (await explain({ fleet: [root], local, cache, cluster: name })).workloads[0].repository;
  const different = (reason) => ({ state: "different", reasons: [expect.stringMatching(reason)] });

  it("says when the repository does not have what it describes, and why", async () => {
    const fleet = await staged(["c1", "x1", "x2"], [wave("c")]);
    expect(await repositoryOf(fleet, "c1")).toEqual({ state: "same", reasons: [] });
    fleet.want("web:2");
    fleet.freeze("x2");
    expect(await repositoryOf(fleet, "c1")).toEqual(different(/not been published yet/));
    expect(await repositoryOf(fleet, "x1")).toEqual(different(/waiting for wave c/));
    expect(await repositoryOf(fleet, "x2")).toEqual(different(/is frozen: audit/));
    fleet.set({ "topology.yaml": topology(workload({ inputs: { image: "web:2" } }), { suspend: true }) });
    expect(await repositoryOf(fleet, "c1")).toEqual(different(/suspended/));
  });
});
