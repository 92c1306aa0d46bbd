import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder } from "../support/files.ts";
import { blueprint, cluster, configMap, object, topology, workload } from "../support/fleet.ts";
import {
  APP,
  APP_INPUTS,
  bareRepository,
  byHand,
  commitCount,
  commitFleet,
  commitTo,
  git,
  pathsIn,
  show,
  trial,
} from "../support/git.ts";
import { ROOT } from "../support/programs.ts";

const edit = (from, to) => ({ [APP]: (text) => text.replace(from, to) });
describe("ownership", () => {
  const dashboard = (fields) =>
    workload({ blueprint: { path: join(ROOT, "blueprints/edge-dashboard") }, inputs: { siteName: "Here" }, ...fields });

  it("moves a workload between Topologies with its files, edits and id", async () => {
    const fleet = trial(["a"], { "topology.yaml": [topology(dashboard()), topology([], {}, "second")] });
    await fleet.publish();
    commitTo(fleet.repo("a"), { "margo/app.yaml": (text) => text.replace("Here", "There") });
    fleet.set({ "topology.yaml": [topology([]), topology(dashboard(), {}, "second")] });
    expect(await fleet.publish({ topology: ["main"] })).toMatchObject({ exitCode: 0, commits: 0 });
    expect((await fleet.publish({ topology: ["second"] })).messages).toMatch(/belongs to Topology main/);
    expect((await fleet.publish()).exitCode).toBe(0);
    expect(git(fleet.repo("a"), "diff", "--name-only", "main~", "main")).toBe(".topovar/app/record");
  });

  it("lets a renamed Topology keep its output only through formerNames", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.set({ "topology.yaml": topology(workload({ inputs: { image: "web:2" } }), {}, "new") });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      commits: 0,
      messages: expect.stringMatching(/belongs to Topology main/),
    });
    fleet.set({
      "topology.yaml": topology(workload({ inputs: { image: "web:2" } }), { formerNames: ["main"] }, "new"),
    });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it.each([APP, "kubernetes/app", "kubernetes"])("never overwrites %s, which nobody owns", async (path) => {
    const fleet = trial(["a"]);
    commitTo(bareRepository(fleet.repo("a")), { [path]: configMap("mine") });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      commits: 0,
      messages: expect.stringContaining(`${path}: no Topology owns this file`),
    });
  });

  it("does not publish an object that a person's file already has", async () => {
    const fleet = trial();
    commitTo(bareRepository(fleet.repo("a")), {
      "kubernetes/mine/web.yaml": object("Service", "web", {}, { namespace: "shop" }),
      "kubernetes/notes.yaml": "[",
    });
    expect(await fleet.publish()).toMatchObject({
      states: { "a/app": "failed", "b/app": "added" },
      messages: expect.stringMatching(/mine\/web.yaml: Service\/shop\/web is already in this file/),
    });
  });

  it("checks objects against output that the run keeps", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.set({ "topology.yaml": topology(workload({ name: "twin" }), {}, "second") });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      commits: 0,
      messages: expect.stringMatching(
        /claimed by both workload app of Topology main and workload twin of Topology second/,
      ),
    });
  });

  it("hands a shared Namespace on when its holder goes, and never takes it from a workload outside the run", async () => {
    const sharing = (name) => blueprint({ "r.yaml": [object("Namespace", "shop"), configMap(name)] }, { at: name });
    const owning = (name, isWanted = true) =>
      topology(isWanted ? workload({ name, blueprint: { path: name } }) : [], { removal: { maxVariants: 1 } }, name);
    const fleet = trial(["a"], { ...sharing("one"), ...sharing("two"), "topology.yaml": owning("two") });
    const holders = () => git(fleet.repo("a"), "grep", "-l", "kind: Namespace", "main", "--", "kubernetes");
    await fleet.publish();
    fleet.set({ "topology.yaml": [owning("one"), owning("two")] });
    await fleet.publish({ topology: ["one"] });
    expect([(await fleet.publish()).commits, holders()]).toEqual([0, "main:kubernetes/two/r.yaml"]);
    fleet.set({ "topology.yaml": [owning("one"), owning("two", false)] });
    expect((await fleet.publish({ topology: ["two"] })).messages).toMatch(
      /would remove Namespace\/shop, which workload one of Topology one needs/,
    );
    expect([(await fleet.publish()).exitCode, holders()]).toEqual([0, "main:kubernetes/one/r.yaml"]);
  });

  it("keeps an immutable input as it was published, short of a new margo.id", async () => {
    const upf = (fields) =>
      topology(workload({ blueprint: { path: join(ROOT, "blueprints/vendorx-upf") }, ...fields }));
    const fleet = trial([], {
      "clusters.yaml": cluster("a", {}, { facts: { cores: 8 } }),
      "types.yaml": readFileSync(join(ROOT, "examples/us-west/classes.yaml")),
      "topology.yaml": upf({ inputs: { subscribers: 1 } }),
    });
    await fleet.publish();
    const inputs = { subscribers: 1, siteId: "moved" };
    fleet.set({ "topology.yaml": upf({ inputs }) });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      messages: expect.stringMatching(/"siteId" is immutable, but was published as "a" and is now "moved"/),
    });
    fleet.set({ "topology.yaml": upf({ inputs, margo: { id: "00000000-0000-4000-8000-000000000000" } }) });
    const { digest } = (await fleet.publish()).heldRemovals;
    expect(await fleet.publish({ approveRemovals: [digest] })).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it.each([
    [(text) => text.replace('"format": 1', '"format": 2'), /a newer Topovar wrote this/],
    [(text) => text.replace(`"${APP}"`, '"CODEOWNERS"'), /record: this file is damaged/],
    [() => "<<<<<<<", /record: this file is damaged/],
  ])("leaves a workload alone whose record cannot be trusted %#", async (damage, message) => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { ".topovar/app/record": damage });
    fleet.want({ inputs: { image: "web:2" } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 1, commits: 0, messages: expect.stringMatching(message) });
  });
});

const DASHBOARD = { blueprint: { path: join(ROOT, "blueprints/edge-dashboard") }, inputs: { siteName: "Here" } };

/** A fleet of one Cluster at a time, whose repository stays the same. */
function oneRepository(fields = {}) {
  const url = bareRepository(join(folder(), "site.git"));
  const fleet = trial([], { "topology.yaml": topology(workload(fields)) });
  const publishAs = (name, { directory, ...spec } = {}, options = {}) => {
    fleet.set({ "clusters.yaml": cluster(name, {}, { repository: { url, directory }, ...spec }) });
    return fleet.publish({ local: undefined, ...options });
  };
  return { ...fleet, url, publishAs };
}

describe("a Cluster", () => {
  it("never writes in a folder that records another, even one that is not in the fleet", async () => {
    const fleet = oneRepository();
    await fleet.publishAs("a");
    for (const workloads of [workload(), workload({ name: "other" }), []]) {
      fleet.set({ "topology.yaml": topology(workloads, { removal: { maxVariants: 9 } }) });
      expect(await fleet.publishAs("b", {}, { takeOver: true })).toMatchObject({
        exitCode: 1,
        commits: 0,
        messages: expect.stringMatching(/holds the output of cluster a.*spec.formerNames/),
      });
    }
  });

  it("keeps its edits and Margo ids under a new name, with formerNames", async () => {
    const fleet = oneRepository(DASHBOARD);
    await fleet.publishAs("a");
    commitTo(fleet.url, { "margo/app.yaml": (text) => text.replace("Here", "There") });
    const before = show(fleet.url, "margo/app.yaml");
    expect(await fleet.publishAs("b", { formerNames: ["a"] })).toMatchObject({ exitCode: 0, commits: 1 });
    expect(await fleet.publishAs("c", { formerNames: ["a", "b"] })).toMatchObject({ exitCode: 0, commits: 1 });
    expect(show(fleet.url, "margo/app.yaml")).toBe(before);
  });

  it("shows a rename in a plan against the earlier fleet as publish would see it", async () => {
    const fleet = oneRepository();
    await fleet.publishAs("a");
    commitFleet(fleet);
    for (const [spec, state] of [
      [{}, "failed"],
      [{ formerNames: ["a"] }, "changed"],
    ]) {
      fleet.set({ "clusters.yaml": cluster("b", {}, { repository: { url: fleet.url }, ...spec }) });
      expect((await fleet.plan({ against: "HEAD" })).states).toEqual({ "b/app": state });
    }
  });

  it.each([{ branch: "live" }, { url: "https://git.example.com/moved.git" }])(
    "is said to start afresh by a plan against the fleet before it got %o",
    async (moved) => {
      const fleet = oneRepository();
      await fleet.publishAs("a");
      commitFleet(fleet);
      fleet.set({ "clusters.yaml": cluster("a", {}, { repository: { url: fleet.url, ...moved } }) });
      expect((await fleet.plan({ against: "HEAD" })).messages).toMatch(/^warning: .*starts afresh/m);
    },
  );

  it("is held under a new deviceId, which would reinstall its applications", async () => {
    const fleet = oneRepository(DASHBOARD);
    await fleet.publishAs("a", { margo: { deviceId: "gw-1" } });
    expect(await fleet.publishAs("a", { margo: { deviceId: "gw-01" } })).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringMatching(/installed again under a new Margo id/),
    });
  });

  it("is held in a new directory until its output has been moved there", async () => {
    const fleet = oneRepository();
    await fleet.publishAs("a", { directory: "sites/old" });
    commitTo(fleet.url, { [`sites/old/${APP}`]: (text) => text.replace("replicas: 2", "replicas: 9") });
    fleet.want({ inputs: { image: "web:2" } });
    expect(await fleet.publishAs("a", { directory: "new" })).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringMatching(/output is in sites\/old\/; move .* to new\/ with git mv/),
    });
    expect(await fleet.retire({ local: undefined, cluster: ["a"] })).toMatchObject({
      exitCode: 1,
      messages: expect.stringMatching(/git mv/),
    });
    byHand(fleet.url, "git mv sites/old new && git commit -m Move");
    expect((await fleet.publishAs("a", { directory: "new" })).exitCode).toBe(0);
    expect(show(fleet.url, `new/${APP}`)).toMatch(/replicas: 9.*web:2/s);
  });
});

describe("a workload with formerNames", () => {
  const renamed = { name: "web", formerNames: ["app"] };

  it("takes its files along, with people's edits and additions", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { ...edit("replicas: 2", "replicas: 9"), "kubernetes/app/NOTES.md": "mine" });
    fleet.want({ ...renamed, inputs: { image: "web:2" } });
    expect(await fleet.publish({ cache: folder() })).toMatchObject({ exitCode: 0, states: { "a/web": "changed" } });
    expect(pathsIn(fleet.repo("a")).filter((path) => path.includes("/app/"))).toEqual([]);
    expect(show(fleet.repo("a"), "kubernetes/web/NOTES.md")).toBe("mine");
    fleet.want({ ...renamed, inputs: { image: "web:3" } });
    await fleet.publish();
    expect(show(fleet.repo("a"), "kubernetes/web/app.yaml")).toMatch(/replicas: 9.*web:3/s);
  });

  it("keeps its Margo deployment as it is, id, name and namespace", async () => {
    const fleet = trial(["a"], { "topology.yaml": topology(workload(DASHBOARD)) });
    await fleet.publish();
    const deployment = show(fleet.repo("a"), "margo/app.yaml");
    fleet.want({ ...DASHBOARD, ...renamed });
    expect((await fleet.publish()).exitCode).toBe(0);
    expect(show(fleet.repo("a"), "margo/web.yaml")).toBe(deployment);
  });

  it("keeps its old output while the render fails", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.want({ ...renamed, computed: { replicas: "cluster.facts.none" } }, { removal: { maxVariants: 9 } });
    expect((await fleet.publish()).states).toEqual({ "a/web": "failed" });
    expect(commitCount(fleet.repo("a"))).toBe(1);
  });

  it("can be retired before the rename is published", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.want(renamed);
    for (const names of [{ cluster: ["a"] }, { workload: ["web"] }, { workload: ["app"] }])
      expect((await fleet.retire(names)).states).toEqual({ "a/app": "held" });
  });

  it("may not share a name with another workload", async () => {
    const fleet = trial(["a"], { "topology.yaml": topology([workload(), workload(renamed)]) });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 2,
      messages: expect.stringMatching(/"app" is also a name of workload app/),
    });
  });

  it("names a conflict where the file still is", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), edit("replicas: 2", "replicas: 9"));
    fleet.want({ ...renamed, inputs: { replicas: 3 } });
    expect((await fleet.publish()).messages).toContain(`held: ${APP}`);
  });
});

describe("an input that is marked later", () => {
  const marked = async (marks) => {
    const fleet = trial(["a"]);
    fleet.want({ inputs: { image: "hush-1" } });
    await fleet.publish();
    fleet.set(blueprint({}, { inputs: { ...APP_INPUTS, image: { type: "string", ...marks } } }));
    expect((await fleet.publish()).commits).toBe(1);
    expect((await fleet.publish()).commits).toBe(0);
    return fleet;
  };

  it("is immutable from that run on", async () => {
    const fleet = await marked({ immutable: true });
    fleet.want({ inputs: { image: "web:2" } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 1, messages: expect.stringMatching(/is immutable/) });
  });

  it.each([{}, { sensitive: true }])("cannot change in the commit that marks it %j", async (marks) => {
    const fleet = trial(["a"]);
    const declare = (more) =>
      fleet.set(blueprint({}, { inputs: { ...APP_INPUTS, image: { type: "string", ...more } } }));
    declare(marks);
    fleet.want({ inputs: { image: "web:1" } });
    await fleet.publish();
    declare({ ...marks, immutable: true });
    fleet.want({ inputs: { image: "web:2" } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 1, messages: expect.stringMatching(/is immutable/) });
    fleet.want({ inputs: { image: "web:1", replicas: 5 } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("is immutable under a new name too, if the objects stay", async () => {
    const fleet = await marked({ immutable: true });
    fleet.want({ name: "web", inputs: { image: "web:2" } });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 1,
      commits: 0,
      messages: expect.stringMatching(/is immutable/),
    });
  });

  it("is sensitive from that run on, even after the input has gone", async () => {
    const fleet = await marked({ sensitive: true, immutable: true });
    fleet.set(blueprint({}, { inputs: APP_INPUTS }));
    fleet.want({});
    expect(JSON.stringify(await fleet.plan()) + show(fleet.repo("a"), ".topovar/app/record")).not.toContain("hush");
  });
});
