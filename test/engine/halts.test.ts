import { chmodSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder, write } from "../support/files.ts";
import { blueprint, configMap, topology, workload } from "../support/fleet.ts";
import { byHand, commitTo, git, tipOf } from "../support/git.ts";
import { staged, wave } from "../support/waves.ts";

const STATE = "topovar/state";
const resumeOf = ({ rollouts }) => rollouts[0].waves.flatMap(({ resume }) => resume ?? []);
const hide = (fleet, name) =>
  renameSync(fleet.repo(name), `${fleet.repo(name)}.away`) ?? write(fleet.repo(name), { junk: "" });

/** Half of the first wave is enough to pass, so only the halt stands between the bad change and the rest. */
async function halted() {
  const fleet = await staged(["c1", "c2", "x1", "x2"], [wave("c", { minHealthyPercent: 50 })]);
  fleet.want("web:bad");
  await fleet.publish();
  fleet.report(["c1"], false);
  fleet.report(["c2"]);
  const report = await fleet.publish();
  expect(report).toMatchObject({ exitCode: 3, commits: 0 });
  return { ...fleet, resume: resumeOf(report) };
}

const AFTERWARDS = [
  ["frozen", (fleet) => fleet.freeze("c1")],
  ["silent", (fleet) => fleet.amend("c1", { report: undefined })],
  ["healthy again", (fleet) => fleet.report(["c1"])],
  ["reverted", (fleet) => byHand(fleet.repo("c1"), "git revert --no-edit HEAD")],
  ["gone from the inventory", (fleet) => fleet.amend("c1", null)],
  ["moved to another wave", (fleet) => fleet.amend("c1", { labels: { ring: "none" }, report: undefined })],
  ["frozen and unreachable", (fleet) => fleet.freeze("c1") ?? hide(fleet, "c1")],
];

describe("a halt", () => {
  it.each(AFTERWARDS)("lasts when the failed cluster is %s, until a person resumes", async (_, happen) => {
    const fleet = await halted();
    happen(fleet);
    const held = await fleet.publish({ cache: folder() });
    expect([held.commits, held.states["x1/app"], resumeOf(held)]).toEqual([0, "held", fleet.resume]);
    expect((await fleet.publish({ resume: fleet.resume })).states["x1/app"]).toBe("changed");
    expect((await fleet.publish()).messages).not.toContain("halted");
  });

  it.each(AFTERWARDS)("ends when the source changes, though the failed cluster is %s", async (_, happen) => {
    const fleet = await halted();
    happen(fleet);
    fleet.want("web:fixed");
    expect((await fleet.publish()).states["c2/app"]).toBe("changed");
    fleet.report(["c2"]);
    expect((await fleet.publish()).states["x1/app"]).toBe("changed");
  });

  it("is kept on a branch of the first wave's repositories, and cleared away once it is over", async () => {
    const fleet = await halted();
    expect(["c1", "c2", "x1"].map((name) => tipOf(fleet.repo(name), STATE) !== undefined)).toEqual([true, true, false]);
    const tip = tipOf(fleet.repo("c2"), STATE);
    await fleet.publish();
    expect(tipOf(fleet.repo("c2"), STATE)).toBe(tip);
    fleet.want("web:fixed");
    await fleet.publish();
    await fleet.publish();
    expect(git(fleet.repo("c2"), "ls-tree", STATE)).toBe("");
  });

  it("lasts when the only canary has failed, and another cluster takes its place", async () => {
    const fleet = await staged(["c1", "x1", "x2"], [wave("c")]);
    fleet.want("web:bad");
    await fleet.publish();
    fleet.report(["c1"], false);
    await fleet.publish();
    fleet.amend("c1", null);
    fleet.amend("x2", { labels: { ring: "c" } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it("is not recorded by plan or status", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:bad");
    await fleet.publish();
    fleet.report(["c1"], false);
    expect([
      (await fleet.plan()).exitCode,
      resumeOf(await fleet.status()).length,
      tipOf(fleet.repo("c1"), STATE),
    ]).toEqual([3, 1, undefined]);
  });

  it("is not lifted by a change that the failed cluster, now gone, would not have got", async () => {
    const fleet = await halted();
    fleet.amend("c1", null);
    fleet.want("web:bad", { overrides: [{ clusters: { names: ["x2"] }, inputs: { replicas: 5 } }] });
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it("is not lifted by a selector typo that comes and goes", async () => {
    const fleet = await halted();
    fleet.amend("c1", null);
    fleet.want("web:bad", { clusters: { names: ["typo"] } });
    await fleet.publish();
    fleet.want("web:bad");
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it("is not lifted by putting only the failed cluster back on what it had", async () => {
    const fleet = await halted();
    fleet.want("web:bad", { overrides: [{ clusters: { names: ["c1"] }, inputs: { image: "web:1" } }] });
    await fleet.publish();
    fleet.report(["c1"]);
    expect([(await fleet.publish()).exitCode, fleet.having("web:bad")]).toEqual([3, "c2"]);
  });

  it("on a cluster that had just joined, and has left again, ends with the next source", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:1");
    fleet.amend("x2", {});
    await fleet.publish();
    fleet.report(["x2"], false);
    expect((await fleet.publish()).exitCode).toBe(3);
    fleet.amend("x2", null);
    fleet.want("web:2");
    expect(await fleet.publish()).toMatchObject({ exitCode: 4, commits: 1 });
  });

  it("gives the failed cluster no way past the waves for a later change", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:2", { computed: { replicas: "has(cluster.facts.size) ? cluster.facts.size : 2" } });
    await fleet.publish({ skipWaves: true });
    fleet.report(["x1"], false);
    await fleet.publish();
    for (const name of ["c1", "x1"]) fleet.amend(name, { spec: { facts: { size: 0 } } });
    await fleet.publish();
    expect(fleet.having("replicas: 0")).toBe("c1");
  });

  it("is not lifted by retiring the failed cluster", async () => {
    const fleet = await halted();
    const names = { cluster: ["c1"] };
    await fleet.retire({ ...names, approveRemovals: [(await fleet.retire(names)).heldRemovals.digest] });
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it("lets a fix to the failed cluster's own facts through, and ends once that is healthy", async () => {
    const fleet = await staged(["c1", "c2", "x1"], [wave("c", { minHealthyPercent: 50 })]);
    fleet.want("web:2", { computed: { replicas: "has(cluster.facts.size) ? cluster.facts.size : 2" } });
    await fleet.publish();
    fleet.report(["c1"], false);
    fleet.report(["c2"]);
    await fleet.publish();
    fleet.amend("c1", { spec: { facts: { size: 1 } } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 4, states: { "c1/app": "changed", "x1/app": "waiting" } });
    fleet.report(["c1"]);
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, states: { "x1/app": "changed" } });
  });

  it("also stops a cluster on which an earlier change had failed", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:2");
    await fleet.publish({ skipWaves: true });
    fleet.report(["x1"], false);
    await fleet.publish();
    fleet.want("web:bad");
    await fleet.publish();
    fleet.report(["c1"], false);
    await fleet.publish();
    fleet.report(["c1"]);
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it("is not lifted by the resume of an earlier one", async () => {
    const fleet = await halted();
    fleet.want("web:worse");
    await fleet.publish();
    fleet.report(["c1"], false);
    fleet.report(["c2"]);
    expect(await fleet.publish({ resume: fleet.resume })).toMatchObject({ exitCode: 3, commits: 0 });
  });

  it("does not come back when the same change is tried again after a rollback", async () => {
    const fleet = await halted();
    fleet.want("web:1");
    await fleet.publish();
    fleet.want("web:bad");
    expect([(await fleet.publish()).exitCode, fleet.having("web:bad")]).toEqual([4, "c1 c2"]);
  });

  it("is reported in the last wave too, where no cluster is waiting", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c", { health: "ignore" })]);
    fleet.want("web:bad");
    await fleet.publish({ wait: true });
    fleet.report(["x1"], false);
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      messages: expect.stringMatching(/wave \(rest\) is halted: the change failed on x1.* --resume rest@\w+/),
    });
  });

  it("is not put down to a workload that changed earlier than the one that failed", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    const other = workload({ name: "other", blueprint: { path: "other" } });
    fleet.set({
      ...blueprint({ "c.yaml": configMap("c", {}, { namespace: "shop" }) }, { at: "other" }),
      "more.yaml": topology(other, { rollout: { waves: [wave("c")] } }, "more"),
    });
    await fleet.publish({ skipWaves: true });
    fleet.want("web:bad");
    await fleet.publish();
    fleet.report(["c1"], false);
    expect((await fleet.publish()).problems.map(({ workload }) => workload)).toEqual(["app"]);
  });

  it("that cannot be recorded is a failure", async () => {
    const fleet = await staged(["c1", "x1"], [wave("c")]);
    fleet.want("web:bad");
    await fleet.publish();
    fleet.report(["c1"], false);
    chmodSync(
      join(write(fleet.repo("c1"), { "hooks/pre-receive": "#!/bin/sh\nexit 1\n" }), "hooks/pre-receive"),
      0o755,
    );
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      messages: expect.stringMatching(/cannot write to topovar\/state/),
    });
  });

  it("whose file is damaged stops the rollout, and names the file", async () => {
    const fleet = await halted();
    fleet.amend("c1", null);
    commitTo(fleet.repo("c2"), { ".topovar/halts/c2.json": "{" }, STATE);
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      commits: 0,
      messages: expect.stringContaining("topovar/state:.topovar/halts/c2.json: this file is damaged"),
    });
  });
});

describe("a later wave", () => {
  it("does not open while a repository of the first cannot be read", async () => {
    const fleet = await staged(["c1", "c2", "x1"], [wave("c", { minHealthyPercent: 50 })]);
    fleet.want("web:2");
    await fleet.publish();
    fleet.report(["c2"]);
    hide(fleet, "c1");
    expect(await fleet.publish()).toMatchObject({
      commits: 0,
      messages: expect.stringMatching(/c1 cannot be read, and may hold a halt/),
    });
  });
});

describe("undoing a change", () => {
  async function inSecondWave() {
    const fleet = await staged(["c1", "w1", "x1"], [wave("c"), wave("w")]);
    fleet.want("web:2");
    await fleet.publish();
    fleet.report(["c1"]);
    await fleet.publish();
    return fleet;
  }

  it("that is unfinished reaches its clusters at once", async () => {
    const fleet = await inSecondWave();
    fleet.want("web:1");
    expect([(await fleet.publish()).exitCode, fleet.having("web:1")]).toEqual([0, "c1 w1 x1"]);
  });

  it("that finished goes through the waves, though its last wave has left the fleet", async () => {
    const fleet = await inSecondWave();
    fleet.report(["w1"]);
    await fleet.publish();
    fleet.amend("x1", null);
    fleet.want("web:1");
    expect([(await fleet.publish()).exitCode, fleet.having("web:1")]).toEqual([4, "c1"]);
  });

  it("that finished goes through the waves, though one site's later change was rolled back", async () => {
    const fleet = await staged(["c1", "x1", "x2"], [wave("c")]);
    const want = (image) =>
      fleet.want(image, { computed: { replicas: "has(cluster.facts.size) ? cluster.facts.size : 2" } });
    want("web:2");
    await fleet.publish({ skipWaves: true });
    fleet.report(["c1"]);
    fleet.amend("x2", { spec: { facts: { size: 0 } } });
    await fleet.publish();
    fleet.report(["x2"], false);
    fleet.amend("x2", { spec: {} });
    expect((await fleet.publish()).commits).toBe(1);
    want("web:1");
    await fleet.publish();
    expect(fleet.having("web:1")).toBe("c1");
  });

  it("that failed in its last wave reaches all at once, over several runs if need be", async () => {
    const fleet = await inSecondWave();
    fleet.report(["w1"]);
    await fleet.publish();
    fleet.report(["x1"], false);
    await fleet.publish();
    fleet.amend("x1", { report: undefined });
    fleet.want("web:1");
    for (const name of ["x1", "w1", "c1"]) expect((await fleet.publish({ cluster: [name] })).commits).toBe(1);
  });
});
