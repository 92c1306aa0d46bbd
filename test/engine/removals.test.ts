import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder, write } from "../support/files.ts";
import { blueprint, cluster, configMap, object, topology, workload } from "../support/fleet.ts";
import { APP, byHand, commitTo, git, pathsIn, show, trial } from "../support/git.ts";
import { sh } from "../support/programs.ts";

const maps = (amount, prefix = "m") => Array.from({ length: amount }, (_, at) => configMap(`${prefix}${at}`));

describe("the removal guard", () => {
  const only = (...names) => ({ clusters: { names } });

  it("holds whole variants, lets the rest go on, and approves that set once", async () => {
    const fleet = trial(["a", "b", "c"]);
    await fleet.publish();
    fleet.want({ ...only("a"), inputs: { image: "web:2" } });
    const { heldRemovals, ...held } = await fleet.publish();
    expect(held).toMatchObject({ exitCode: 3, states: { "a/app": "changed", "b/app": "held", "c/app": "held" } });
    const approveRemovals = [heldRemovals.digest];

    const hook = { "hooks/pre-receive": "#!/bin/sh\nexit 1\n" };
    sh("chmod", ["+x", join(write(fleet.repo("c"), hook), "hooks/pre-receive")]);
    expect((await fleet.publish({ approveRemovals })).states).toMatchObject({ "b/app": "removed", "c/app": "failed" });
    sh("rm", [join(fleet.repo("c"), "hooks/pre-receive")]);
    expect(await fleet.publish({ approveRemovals, cache: folder() })).toMatchObject({
      exitCode: 0,
      states: { "c/app": "removed" },
    });

    fleet.want({});
    await fleet.publish();
    fleet.want(only("a"));
    expect(await fleet.publish({ approveRemovals })).toMatchObject({ exitCode: 3, counts: { held: 2, removed: 0 } });
  });

  it("does not let a digest approve a larger set", async () => {
    const fleet = trial(["a", "b", "c"]);
    await fleet.publish();
    fleet.want(only("a", "b"));
    const { digest } = (await fleet.publish()).heldRemovals;
    fleet.want(only("a"));
    expect((await fleet.publish({ approveRemovals: [digest] })).counts.removed).toBe(0);
  });

  it.each([
    [maps(10), maps(9), undefined, "changed"],
    [maps(10), maps(8), undefined, "held"],
    [maps(10), maps(8), { maxPercent: 20 }, "changed"],
    [maps(3), "# nothing\n", { maxPercent: 100 }, "held"],
    [[...maps(20), object("PersistentVolumeClaim", "data")], maps(20), undefined, "held"],
    [maps(20), maps(19), { protectedKinds: ["ConfigMap"] }, "held"],
  ])("counts resources %#", async (before, after, removal, state) => {
    const fleet = trial(["a"], blueprint({ "r.yaml": before }, { at: "maps" }));
    fleet.want({ blueprint: { path: "maps" } }, { removal });
    await fleet.publish();
    fleet.set({ "maps/r.yaml": after });
    expect((await fleet.publish()).states["a/app"]).toBe(state);
  });

  it("measures an allowance against all removals together, and gives a narrowed run none", async () => {
    const fleet = trial(["a", "b", "c"]);
    await fleet.publish();
    fleet.want(only("a"), { removal: { maxVariants: 1 } });
    for (const narrowing of [{}, { cluster: ["b"] }, { shard: "2/3" }, { workload: ["app"] }])
      expect(await fleet.publish(narrowing)).toMatchObject({ exitCode: 3, commits: 0 });
    fleet.want(only("a"), { removal: { maxVariants: 2 } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, counts: { removed: 2 } });
  });

  it.each([
    [{ "clusters.yaml": "" }, 2],
    [{ "clusters.yaml": cluster("a") }, 0],
    [{ "clusters.yaml": "apiVersion: topovar.dev/v1alpha1\nkind: Clus" }, 2],
    [{ "topology.yaml": topology([], {}, "renamed") }, 0],
  ])("removes nothing when part of the fleet is missing %#", async (files, exitCode) => {
    const fleet = trial();
    fleet.want({}, { removal: { maxVariants: 99 } });
    await fleet.publish();
    fleet.set(files);
    expect(await fleet.publish()).toMatchObject({ exitCode, commits: 0 });
  });

  it("keeps a resource that may be moving to a workload that failed, or that the run leaves out", async () => {
    const at = (name, resources) => blueprint({ "maps.yaml": resources }, { at: name });
    const both = (fields) =>
      topology([
        workload({ name: "from", blueprint: { path: "from" } }),
        workload({ name: "to", blueprint: { path: "to" }, ...fields }),
      ]);
    const fleet = trial(["a"], { ...at("from", maps(12)), ...at("to", maps(1, "n")), "topology.yaml": both() });
    await fleet.publish();
    const broken = { packageContext: { name: "{{cluster.facts.none}}" } };
    fleet.set({
      ...at("from", maps(11)),
      ...at("to", [...maps(1, "n"), configMap("m11")]),
      "topology.yaml": both(broken),
    });
    expect((await fleet.publish()).states).toEqual({ "a/from": "held", "a/to": "failed" });
    expect(await fleet.publish({ workload: ["from"] })).toMatchObject({ exitCode: 3, commits: 0 });
    fleet.set({ "topology.yaml": both() });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1, counts: { changed: 2 } });
  });

  it("sees the items of a List, as do functions and masks", async () => {
    const list = (...items) => ({ "app/list.yaml": { apiVersion: "v1", kind: "List", items } });
    const secret = (password) => object("Secret", "s", { stringData: { password } });
    const fleet = trial(["a"], list(secret("hush-1"), object("PersistentVolumeClaim", "data")));
    fleet.want({ functions: { after: [{ image: "set-namespace", configMap: { namespace: "shop" } }] } });
    await fleet.publish();
    fleet.set(list(secret("hush-2")));
    const report = await fleet.plan();
    expect(report.heldRemovals.removals[0].objects).toEqual(["PersistentVolumeClaim/shop/data"]);
    expect(JSON.stringify(report)).not.toContain("hush");
  });

  it("names the files that people added to a workload that goes", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { "kubernetes/app/own.yaml": configMap("own") });
    fleet.set({ "topology.yaml": topology([], { removal: { maxVariants: 1 } }) });
    expect((await fleet.publish()).messages).toMatch(
      /kubernetes\/app\/own.yaml: a person added this file, so it stays/,
    );
  });

  it("lets retire remove a deleted Topology's output, and only that", async () => {
    const fleet = trial(["a"], {
      ...blueprint({ "c.yaml": configMap("c") }, { at: "other" }),
      "more.yaml": topology(workload({ name: "other", blueprint: { path: "other" } }), {}, "old"),
    });
    await fleet.publish();
    fleet.set({ "more.yaml": "" });
    expect((await fleet.retire()).exitCode).toBe(2);
    const { heldRemovals } = await fleet.retire({ topology: ["old"] });
    expect((await fleet.retire({ topology: ["old"], approveRemovals: [heldRemovals.digest] })).states).toEqual({
      "a/other": "removed",
    });
    expect(pathsIn(fleet.repo("a")).filter((path) => path.startsWith("kubernetes/"))).toEqual([
      "kubernetes/app/Kptfile",
      APP,
    ]);
  });
});

describe("a removal of few resources", () => {
  const published = async (files) => {
    const fleet = trial(["a"], blueprint({ "many.yaml": maps(20), ...files }, { at: "maps" }));
    fleet.want({ blueprint: { path: "maps" } });
    await fleet.publish();
    return fleet;
  };
  const reasonOf = async (fleet) => (await fleet.publish()).heldRemovals?.removals[0].reason;

  it("is held if it takes a StatefulSet", async () => {
    const fleet = await published({
      "db.yaml": [configMap("db"), { ...object("StatefulSet", "db"), apiVersion: "apps/v1" }],
    });
    fleet.set({ "maps/db.yaml": configMap("db") });
    expect(await reasonOf(fleet)).toBe("a StatefulSet would be removed");
  });

  it.each([
    ["goes missing", (fleet) => rmSync(join(fleet.root, "maps/one.yaml"))],
    ["is emptied", (fleet) => fleet.set({ "maps/one.yaml": "" })],
  ])("is held if one of the blueprint's files %s", async (_, lose) => {
    const fleet = await published({ "one.yaml": configMap("one") });
    lose(fleet);
    expect(await reasonOf(fleet)).toBe("every resource in one.yaml would be removed");
  });

  it("goes if a file's one resource only gets a new name, as a Job does at each release", async () => {
    const fleet = await published({ "job.yaml": object("Job", "migrate-1") });
    fleet.set({ "maps/job.yaml": object("Job", "migrate-2") });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("goes if the file's resources only move to another file", async () => {
    const fleet = await published({ "one.yaml": configMap("one") });
    fleet.set({ "maps/one.yaml": "", "maps/many.yaml": [...maps(19), configMap("one")] });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });
});

describe("maxVariants", () => {
  it("counts the removals on frozen clusters too", async () => {
    const fleet = trial(["a", "b", "c"]);
    await fleet.publish();
    fleet.set({ "clusters.yaml": [cluster("a"), cluster("b"), cluster("c", {}, { freeze: { reason: "audit" } })] });
    fleet.want({ clusters: { names: ["typo"] } }, { removal: { maxVariants: 2 } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });
});

describe("an approval", () => {
  it.each([
    ["reverts the commit", "git revert --no-edit HEAD"],
    ["checks the files out again", "git checkout HEAD~ -- . && git commit -m Back"],
  ])("does not remove again what a person brought back, who %s", async (_, script) => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.set({ "topology.yaml": topology([], { onConflict: "take-new" }) });
    const approveRemovals = [(await fleet.publish()).heldRemovals.digest];
    expect((await fleet.publish({ approveRemovals })).counts.removed).toBe(1);
    byHand(fleet.repo("a"), script);
    const again = await fleet.publish({ approveRemovals });
    expect(again).toMatchObject({ exitCode: 3, commits: 0 });
    expect((await fleet.publish({ approveRemovals: [again.heldRemovals.digest] })).counts.removed).toBe(1);
  });
});

describe("a rename without formerNames", () => {
  const withClaim = { "app/data.yaml": object("PersistentVolumeClaim", "data") };

  it("is one commit and no removal, if every object stays", async () => {
    const fleet = trial(["a"], withClaim);
    await fleet.publish();
    fleet.want({ name: "web" });
    const removed = (await fleet.plan()).changes.find(({ action }) => action === "remove");
    expect(removed.changes).toEqual([]);
    expect(await fleet.publish()).toMatchObject({
      exitCode: 0,
      commits: 1,
      states: { "a/app": "removed", "a/web": "added" },
    });
  });

  it("is held whole if an object goes, and lists only that one", async () => {
    const fleet = trial(["a"], {
      ...withClaim,
      "app/own.yaml.hbs": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{workload.name}}\n",
    });
    await fleet.publish();
    fleet.want({ name: "web" });
    expect(await fleet.publish()).toMatchObject({
      commits: 0,
      states: { "a/app": "held", "a/web": "held" },
      heldRemovals: { removals: [{ objects: ["ConfigMap/app"] }] },
    });
  });
});

describe("a workload that was removed", () => {
  it("comes back around the resource that a person had added to its file", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), {
      [APP]: (text) => `${text}---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: mine}\n`,
    });
    fleet.set({ "topology.yaml": topology([], { removal: { maxVariants: 1 } }) });
    await fleet.publish();
    fleet.want({});
    expect((await fleet.publish()).exitCode).toBe(0);
    expect(
      show(fleet.repo("a"), APP)
        .match(/^kind: \w+/gm)
        .sort(),
    ).toEqual(["kind: ConfigMap", "kind: Deployment", "kind: Service"]);
  });
});

describe("a person's kustomization", () => {
  const listing = (...resources) => ({
    apiVersion: "kustomize.config.k8s.io/v1beta1",
    kind: "Kustomization",
    resources,
  });

  it("holds a change that deletes a file which it lists, until the line is mended", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { "kubernetes/app/kustomization.yaml": listing("app.yaml") });
    renameSync(join(fleet.root, "app/app.yaml.hbs"), join(fleet.root, "app/web.yaml.hbs"));
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      messages: expect.stringMatching(
        /kustomization.yaml:4: resources\[0\]: this change deletes app.yaml.*list web.yaml/,
      ),
    });
    commitTo(fleet.repo("a"), { "kubernetes/app/kustomization.yaml": listing("web.yaml") });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("holds the removal of a folder that it lists", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { "kubernetes/kustomization.yaml": listing("./app/") });
    fleet.set({ "topology.yaml": topology([], { removal: { maxVariants: 1 } }) });
    expect(await fleet.publish()).toMatchObject({ exitCode: 3, commits: 0 });
  });
});

describe("retire", () => {
  it.each([
    [{ workload: ["ap"] }, /workload "ap"; did you mean "app"/],
    [{ topology: ["mian"] }, /Topology "mian"; did you mean "main"/],
    [{ topology: ["main", "other"] }, /Topology "other"/],
    [{ cluster: ["c"] }, /no Cluster "c"/],
    [{ selector: "ring=none" }, /no Cluster of the fleet matches/],
  ])("refuses %j, which nothing matches", async (names, message) => {
    const fleet = trial();
    fleet.want({}, { removal: { maxVariants: 9 } });
    await fleet.publish();
    expect(await fleet.retire(names)).toMatchObject({
      exitCode: 2,
      commits: 0,
      messages: expect.stringMatching(message),
    });
  });

  it("can be run again once a deleted Topology's output is gone", async () => {
    const fleet = trial();
    await fleet.publish();
    fleet.set({ "topology.yaml": "" });
    const names = { topology: ["main"] };
    await fleet.retire({ ...names, approveRemovals: [(await fleet.retire(names)).heldRemovals.digest] });
    expect(await fleet.retire(names)).toMatchObject({
      exitCode: 0,
      messages: expect.stringMatching(/nothing to retire/),
    });
  });

  it.each([
    ["damaged", () => "<<<<<<<", /record: this file is damaged/],
    ["of a newer format", (text) => text.replace('"format": 1', '"format": 99'), /a newer Topovar wrote this/],
  ])("fails, as does a publish that no longer wants it, on a record that is %s", async (_, damage, message) => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { ".topovar/app/record": damage });
    const failure = { exitCode: 1, messages: expect.stringMatching(message) };
    expect(await fleet.retire({ workload: ["app"] })).toMatchObject(failure);
    fleet.set({ "topology.yaml": topology([]) });
    expect(await fleet.publish()).toMatchObject(failure);
  });

  it("names the output of a deleted Topology that it leaves on a cluster", async () => {
    const fleet = trial();
    await fleet.publish();
    fleet.set({ "topology.yaml": topology([], {}, "other") });
    expect((await fleet.retire({ cluster: ["a"] })).messages).toMatch(/workload app stays.*--topology main/);
  });

  it("does not take a suspended Topology for retired", async () => {
    const fleet = trial();
    await fleet.publish();
    fleet.want({}, { suspend: true, removal: { maxVariants: 9 } });
    expect(await fleet.retire({ cluster: ["a"] })).toMatchObject({ exitCode: 3, commits: 0 });
  });
});

describe("an approval that still stands", () => {
  it("does not remove again what a force-push has brought back", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.set({ "topology.yaml": topology([]) });
    const approveRemovals = [(await fleet.publish()).heldRemovals.digest];
    expect(await fleet.publish({ approveRemovals })).toMatchObject({ exitCode: 0, commits: 1 });
    git(fleet.repo("a"), "update-ref", "refs/heads/main", "main~");
    const again = await fleet.publish({ approveRemovals });
    expect(again).toMatchObject({ exitCode: 3, commits: 0 });
    expect(await fleet.publish({ approveRemovals: [again.heldRemovals.digest] })).toMatchObject({ commits: 1 });
  });
});
