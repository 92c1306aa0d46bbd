import { rmSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, it } from "vitest";
import { folder } from "../support/files.ts";
import { blueprint, configMap, topology, workload } from "../support/fleet.ts";
import { APP, commitTo, tipOf } from "../support/git.ts";
import { staged, wave } from "../support/waves.ts";

describe("a rollout", () => {
  it("passes its waves in order, on health for the change itself", async () => {
    const fleet = await staged(["c1", "w1", "w2", "x1"], [wave("c"), wave("w")]);
    fleet.want("web:2");
    expect((await fleet.plan()).changes[0].waves).toEqual(["c", "w", "(rest)"]);
    expect([(await fleet.publish()).exitCode, fleet.having("web:2")]).toEqual([4, "c1"]);
    expect(await fleet.publish({ cache: folder() })).toMatchObject({
      commits: 0,
      messages: expect.stringMatching(/waiting for wave c: 0 of 1 cluster healthy/),
    });
    expect((await fleet.publish({ cluster: ["x1"] })).exitCode).toBe(4);
    fleet.report(["c1"]);
    await fleet.publish({ cache: folder() });
    fleet.report(["w1"]);
    expect([(await fleet.publish()).exitCode, fleet.having("web:2")]).toEqual([4, "c1 w1 w2"]);
    expect((await fleet.status()).rollouts[0].waves).toMatchObject([
      { state: "passed", healthy: 1 },
      { state: "open", published: 2, healthy: 1, unknown: 1 },
      { state: "closed", waiting: 1 },
    ]);
    fleet.report(["w2"]);
    expect([(await fleet.publish()).exitCode, fleet.having("web:2")]).toEqual([0, "c1 w1 w2 x1"]);
  });

  it("halts on a failure, lets no later change carry it along, and is undone at once by a revert", async () => {
    const fleet = await staged(["c1", "w1", "x1"], [wave("c"), wave("w", { soak: "1h" })]);
    fleet.want("web:bad");
    await fleet.publish();
    fleet.report(["c1"]);
    await fleet.publish();
    fleet.report(["w1"], false);
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringMatching(/wave w is halted: the change failed on w1/),
    });
    fleet.want("web:bad", { overrides: [{ clusters: { names: ["x1"] }, inputs: { replicas: 5 } }] });
    expect((await fleet.publish()).commits).toBe(0);
    fleet.want("web:1");
    expect([(await fleet.publish()).exitCode, fleet.having("web:1")]).toEqual([0, "c1 w1 x1"]);
  });

  it("sends the revert of a finished rollout through the waves", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    const first = tipOf(fleet.repo("c1"));
    fleet.want("web:2");
    await fleet.publish({ skipWaves: true });
    fleet.want("web:1");
    await fleet.publish();
    fleet.report(["c1"], true, { commit: first });
    expect([(await fleet.publish()).exitCode, fleet.having("web:1")]).toEqual([4, "c1"]);
  });

  it("counts a person's later commit, unless it undid the change", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    const reportEdit = (from, to) =>
      fleet.report(["c1"], true, { commit: commitTo(fleet.repo("c1"), { [APP]: (text) => text.replace(from, to) }) });
    fleet.want("web:2");
    await fleet.publish();
    reportEdit("web:2", "web:1 # back");
    expect((await fleet.publish()).commits).toBe(0);
    reportEdit("web:1 # back", "web:2 # again");
    commitTo(fleet.repo("c1"), { "README.md": "not pulled yet" });
    expect(await fleet.publish({ cache: folder() })).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("does not count a canary on which a kept edit overrides the change", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    commitTo(fleet.repo("c1"), { [APP]: (text) => text.replace("web:1", "web:hotfix") });
    fleet.want("web:bad");
    await fleet.publish({ onConflict: "keep-edit" });
    fleet.report(["c1"]);
    expect([(await fleet.publish({ onConflict: "keep-edit" })).exitCode, fleet.having("web:bad")]).toEqual([4, ""]);
  });

  it("counts what it has just pushed, and names a reported commit that the repository lacks", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:2");
    expect((await fleet.publish()).rollouts[0].waves).toMatchObject([
      { waiting: 0, published: 1, unknown: 1 },
      { waiting: 1 },
    ]);
    fleet.report(["c1"], true, { commit: "a".repeat(40) });
    expect((await fleet.publish()).messages).toMatch(/does not have the reported commit a{40} \[c1\]/);
  });

  it("withdraws even a first rollout only by approval", async () => {
    const fleet = await staged(["c1", "c2", "x1", "x2"], [wave("c")]);
    const spec = { rollout: { waves: [wave("c")] } };
    const other = (names) =>
      fleet.set({
        "more.yaml": topology(workload({ name: "new", blueprint: { path: "new" }, clusters: { names } }), spec, "more"),
      });
    fleet.set(blueprint({ "c.yaml": configMap("c") }, { at: "new" }));
    other(["c1", "x1"]);
    await fleet.publish();
    other(["typo"]);
    const { exitCode, heldRemovals } = await fleet.publish();
    expect(exitCode).toBe(3);
    expect(await fleet.publish({ approveRemovals: [heldRemovals.digest] })).toMatchObject({
      exitCode: 0,
      counts: { removed: 1 },
    });
    other(["c1", "x1"]);
    await fleet.publish();
    fleet.report(["c1"]);
    await fleet.publish();
    other(["c1", "c2", "x1", "x2"]);
    expect((await fleet.publish()).states).toMatchObject({ "c2/new": "added", "x2/new": "waiting" });
    other(["typo"]);
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it("does not take a canary's removal for a withdrawal while later waves are out of sight", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    const other = (clusters) =>
      fleet.set({
        "more.yaml": topology(
          workload({ name: "new", blueprint: { path: "new" }, clusters }),
          { rollout: { waves: [wave("c")] } },
          "more",
        ),
      });
    fleet.set(blueprint({ "c.yaml": configMap("c") }, { at: "new" }));
    other({ all: true });
    await fleet.publish();
    fleet.report(["c1"]);
    expect((await fleet.publish()).states["x1/new"]).toBe("added");
    const held = { commits: 0, states: { "c1/new": "held" } };
    expect(await fleet.retire({ cluster: ["c1"], workload: ["new"] })).toMatchObject(held);
    other({ names: ["typo"] });
    expect(await fleet.publish({ cluster: ["c1"], skipWaves: true })).toMatchObject(held);
    rmSync(join(fleet.repo("x1"), "HEAD"));
    expect(await fleet.publish()).toMatchObject(held);
  });

  it("retires chosen clusters in the order of their waves, and says when one is frozen", async () => {
    const fleet = await staged(["c1", "x1", "x2", "x3"], [wave("c")]);
    fleet.want("web:1");
    const retire = async (...cluster) =>
      fleet.retire({ cluster, approveRemovals: [(await fleet.retire({ cluster })).heldRemovals.digest] });
    expect(await retire("x2")).toMatchObject({ exitCode: 0, states: { "x2/app": "removed" } });
    expect(await retire("c1", "x1")).toMatchObject({
      exitCode: 4,
      states: { "c1/app": "removed", "x1/app": "waiting" },
    });
    fleet.freeze("x3");
    expect(await fleet.retire({ cluster: ["x3"] })).toMatchObject({ exitCode: 3, commits: 0 });
    fleet.freeze("x3", "2027-02-30");
    expect((await fleet.plan()).messages).toMatch(/until: there is no such time/);
  });

  it("keeps a waiting cluster's output while another Topology commits there", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:2");
    fleet.set({
      ...blueprint({ "c.yaml": configMap("c") }, { at: "other" }),
      "more.yaml": topology(workload({ name: "other", blueprint: { path: "other" } }), {}, "second"),
    });
    expect([(await fleet.publish()).states, fleet.having("web:2")]).toEqual([
      { "c1/app": "changed", "c1/other": "added", "x1/app": "waiting", "x1/other": "added" },
      "c1",
    ]);
  });

  it("soaks from when a cluster became healthy, and --wait stays for it", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c", { soak: "2s" })]);
    fleet.want("web:2");
    expect((await fleet.publish({ wait: true, timeout: 0.5 })).exitCode).toBe(4);
    fleet.report(["c1"], true, { time: new Date(Date.now() + 3_600_000).toISOString() });
    expect((await fleet.publish()).messages).toMatch(/to soak until/);
    const waiting = fleet.publish({ wait: true });
    fleet.report(["c1"], true, { time: new Date().toISOString() });
    expect(await waiting).toMatchObject({ exitCode: 0, states: { "x1/app": "changed" } });
  });

  it("takes an approval only for the change that it names", async () => {
    const fleet = await staged(["c1", "w1"], [wave("c", { health: "ignore" }), wave("w", { approval: "manual" })]);
    const approvalFor = async (image) => {
      fleet.want(image);
      const { exitCode, rollouts } = await fleet.publish({ wait: true });
      expect(exitCode).toBe(3);
      return rollouts[0].waves[1].approval;
    };
    const [old, current] = [await approvalFor("web:2"), await approvalFor("web:3")];
    expect((await fleet.publish({ approveWave: [old] })).exitCode).toBe(3);
    expect([(await fleet.publish({ approveWave: [current] })).exitCode, fleet.having("web:3")]).toEqual([0, "c1 w1"]);
  });

  it("passes over an empty or frozen wave, but not the first", async () => {
    const fleet = await staged(["c1", "w1", "x1"], [wave("c", { health: "ignore" }), wave("e"), wave("w")]);
    fleet.freeze("w1");
    fleet.freeze("c1", "2099-01-01");
    fleet.want("web:2");
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringMatching(/the first wave, c, is wholly frozen/),
    });
    fleet.freeze("c1", "2020-01-01");
    const { exitCode, messages } = await fleet.publish({ wait: true });
    expect([exitCode, fleet.having("web:2"), messages]).toEqual([
      0,
      "c1 x1",
      expect.stringMatching(/wave e has none.*wave w is wholly frozen/s),
    ]);
  });

  it("sends removals through the waves under one approval", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.set({ "topology.yaml": topology([], { rollout: { waves: [wave("c")] } }) });
    const approveRemovals = [(await fleet.publish()).heldRemovals.digest];
    expect((await fleet.publish({ approveRemovals })).states).toEqual({ "c1/app": "removed", "x1/app": "waiting" });
    expect((await fleet.publish({ approveRemovals })).exitCode).toBe(4);
    fleet.report(["c1"]);
    expect(await fleet.publish({ approveRemovals })).toMatchObject({ exitCode: 0, states: { "x1/app": "removed" } });
  });

  it("passes a 95% wave with 10 of 200 sites silent, which find the change when they return", async () => {
    const west = Array.from({ length: 200 }, (_, at) => `w${at + 100}`);
    const fleet = await staged([...west, "x1"], [wave("w", { minHealthyPercent: 95, maxConcurrent: 120 })]);
    fleet.want("web:2");
    expect((await fleet.publish()).commits).toBe(120);
    fleet.report(west.slice(10, 120));
    expect((await fleet.publish()).commits).toBe(80);
    fleet.report(west.slice(120, 199));
    expect((await fleet.publish()).commits).toBe(0);
    fleet.report(west.slice(199));
    expect([(await fleet.publish()).exitCode, fleet.having("web:2")]).toEqual([0, [...west, "x1"].join(" ")]);
  });
});
