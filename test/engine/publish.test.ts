import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { render } from "../../engine/index.ts";
import { folder, readTree, write } from "../support/files.ts";
import { blueprint, cluster, configMap, object, topology, workload } from "../support/fleet.ts";
import {
  APP,
  APP_FILES,
  APP_INPUTS,
  bareRepository,
  commitCount,
  commitTo,
  git,
  pathsIn,
  show,
  tipOf,
  trial,
} from "../support/git.ts";
import { ROOT, sh } from "../support/programs.ts";

const edit = (from, to) => ({ [APP]: (text) => text.replace(from, to) });
const maps = (amount, prefix = "m") => Array.from({ length: amount }, (_, at) => configMap(`${prefix}${at}`));

describe("publish", () => {
  it("makes one commit for each repository, and none when nothing changed", async () => {
    const fleet = trial();
    fleet.set({
      ...blueprint({ "c.yaml": configMap("c") }, { at: "other" }),
      "more.yaml": topology(workload({ name: "other", blueprint: { path: "other" } }), {}, "second"),
    });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 2, counts: { added: 4 } });
    expect(git(fleet.repo("a"), "log", "--format=%an: %s%n%(trailers)")).toBe(
      "Test: Add app, other on a\nTopovar-Topology: main\nTopovar-Topology: second\nTopovar-Blueprint: app app\nTopovar-Blueprint: other other",
    );
    expect(pathsIn(fleet.repo("a")).filter((path) => /^\.topovar.*\.(ya?ml|json)$/.test(path))).toEqual([]);
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 0 });
    expect(await fleet.publish({ cache: folder() })).toMatchObject({ exitCode: 0, commits: 0 });
    fleet.want({ overrides: [{ clusters: { names: ["b"] }, inputs: { replicas: 7 } }] });
    await fleet.publish();
    expect(["a", "b"].map((name) => commitCount(fleet.repo(name)))).toEqual([1, 2]);
  });

  it("gives a shared repository one commit, and touches nothing else in it", async () => {
    const repository = bareRepository(join(folder(), "all.git"));
    const theirs = {
      CODEOWNERS: "* @ops\n",
      ".github/ci.yaml": "on: push\n",
      "sites/a/kubernetes/own/x.yaml": "kind: X\n",
      "sites/a/kubernetes/app/README.md": "notes\n",
    };
    commitTo(repository, theirs);
    const at = (directory, branch) => ({ repository: { url: `file://${repository}`, directory, branch } });
    const fleet = trial([], {
      "clusters.yaml": [
        cluster("a", {}, at("sites/a")),
        cluster("b", {}, at("/sites/b c/")),
        cluster("c", {}, at(".", "edge/c")),
      ],
    });
    expect(await fleet.publish({ local: undefined })).toMatchObject({ exitCode: 0, commits: 2 });
    expect([commitCount(repository), pathsIn(repository, "edge/c")]).toEqual([2, expect.arrayContaining([APP])]);
    expect(show(repository, `sites/b c/${APP}`)).toContain("web:1");
    const { heldRemovals } = await fleet.retire({ local: undefined, topology: ["main"] });
    await fleet.retire({ local: undefined, topology: ["main"], approveRemovals: [heldRemovals.digest] });
    for (const [path, text] of Object.entries(theirs)) expect(show(repository, path)).toBe(text);
    expect(pathsIn(repository, "edge/c")).toEqual([".topovar/removals.log", "kubernetes/.gitkeep"]);
  });

  it("keeps the last good output of a variant that fails", async () => {
    const fleet = trial();
    await fleet.publish();
    fleet.want({
      inputs: { image: "web:2" },
      overrides: [{ clusters: { names: ["a"] }, computed: { replicas: "cluster.facts.none" } }],
    });
    expect(await fleet.publish()).toMatchObject({ exitCode: 1, states: { "a/app": "failed", "b/app": "changed" } });
    expect(show(fleet.repo("a"), APP)).toContain("web:1");
  });

  it.each([
    [{ url: "--upload-pack=touch x" }, /not a git URL/],
    [{ url: "ext::sh -c touch% x" }, /runs a command/],
    [{ url: "r.git", branch: "--force" }, /not a name that git allows/],
    [{ url: "r.git", branch: "a:refs/heads/b" }, /not a name that git allows/],
    [{ url: "r.git", directory: "../up" }, /inside the repository/],
    [{ url: "r.git", directory: "a/.GIT" }, /inside the repository/],
    [undefined, /no spec.repository/],
  ])("refuses the repository %j", async (repository, message) => {
    const { exitCode, messages, commits } = await trial([], {
      "clusters.yaml": cluster("a", {}, { repository }),
    }).publish({ local: undefined });
    expect([exitCode > 0, commits, messages]).toEqual([true, 0, expect.stringMatching(message)]);
  });
});

describe("blueprints from git", () => {
  it("come from a branch, a tag or a commit, and an unrelated commit there changes nothing", async () => {
    const source = bareRepository(join(folder(), "blueprints.git"));
    const version = (number) =>
      commitTo(source, blueprint({ "app.yaml": configMap("c", { number }) }, { at: "packages/app" }));
    const first = version("1");
    git(source, "tag", "--annotate", "--message", "one", "app/v1", first);
    version("2");
    const fleet = trial(["a"]);
    const published = async (ref, directory = "packages/app") => {
      fleet.want({ blueprint: { git: { repo: `file://${source}`, directory, ref } } });
      const { exitCode, messages } = await fleet.publish();
      return exitCode === 0 ? /number: "(\d)"/.exec(show(fleet.repo("a"), APP))[1] : messages;
    };
    for (const [ref, number] of [
      ["app/v1", "1"],
      [undefined, "2"],
      [first, "1"],
      ["main", "2"],
      [first.slice(0, 8), "1"],
      ["main", "2"],
    ])
      expect(await published(ref)).toBe(number);
    expect(git(fleet.repo("a"), "log", "-1", "--format=%b")).toContain(`blueprints.git/packages/app@${tipOf(source)}`);
    commitTo(source, { "README.md": "words" });
    expect((await fleet.publish()).commits).toBe(0);
    expect(await published("v9")).toMatch(/blueprint.git: .*has no branch, tag or commit "v9"/);
    expect(await published("main", "nowhere")).toMatch(/has no folder nowhere/);
  });

  it("that cannot be fetched fail their variants, and remove nothing", async () => {
    const fleet = trial();
    await fleet.publish();
    fleet.want({ blueprint: { git: { repo: join(folder(), "gone.git") } } }, { removal: { maxVariants: 99 } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 1, commits: 0, counts: { failed: 2 } });
  });
});

describe("hand edits", () => {
  it("survive later publishes and a lost cache", async () => {
    const fleet = trial();
    await fleet.publish();
    commitTo(fleet.repo("a"), {
      ...edit("replicas: 2", "replicas: 9 # busy"),
      "kubernetes/app/own.yaml": configMap("own"),
    });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 0 });
    for (const image of ["web:2", "web:3", "web:1"]) {
      fleet.want({ inputs: { image } });
      expect((await fleet.publish({ cache: folder() })).exitCode).toBe(0);
      expect(show(fleet.repo("a"), APP)).toBe(show(fleet.repo("b"), APP).replace("replicas: 2", "replicas: 9 # busy"));
    }
    expect((await fleet.status()).variants.map(({ handEdits }) => handEdits)).toEqual([
      [APP, "kubernetes/app/own.yaml"],
      undefined,
    ]);
  });

  it.each([
    ["keep-edit", 9],
    ["take-new", 3],
  ])("hold a variant in conflict, until %s", async (onConflict, replicas) => {
    const fleet = trial();
    await fleet.publish();
    commitTo(fleet.repo("a"), edit("replicas: 2", "replicas: 9"));
    fleet.want({ inputs: { replicas: 3, image: "web:2" } });
    const held = await fleet.publish();
    expect(held).toMatchObject({ exitCode: 3, states: { "a/app": "held", "b/app": "changed" } });
    expect(held.messages).toMatch(
      /app.yaml: spec.replicas: Deployment.apps\/web was 2, a hand edit made it 9, and the new render makes it 3/,
    );
    expect(await fleet.publish({ onConflict })).toMatchObject({
      exitCode: 0,
      messages: expect.stringMatching(/^warning: .*the edit was/),
    });
    expect(show(fleet.repo("a"), APP)).toMatch(new RegExp(`replicas: ${replicas}.*web:2`, "s"));
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 0 });
  });

  it("that break the YAML hold that variant alone", async () => {
    const fleet = trial(["a"], { ...blueprint({ "c.yaml": configMap("c") }, { at: "other" }) });
    await fleet.publish();
    commitTo(fleet.repo("a"), edit("replicas: 2", "replicas: [2"));
    fleet.set({
      "topology.yaml": topology([
        workload({ inputs: { image: "web:2" } }),
        workload({ name: "other", blueprint: { path: "other" } }),
      ]),
    });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      states: { "a/app": "held", "a/other": "added" },
      messages: expect.stringMatching(/app.yaml:\d+: a hand edit cannot be merged/),
    });
  });

  it("include a git revert, which holds that change through later commits until the source moves on", async () => {
    const fleet = trial(["a", "b"], blueprint({ "c.yaml": configMap("c") }, { at: "other" }));
    await fleet.publish();
    fleet.want({ inputs: { image: "web:bad" } });
    await fleet.publish();
    for (const name of ["a", "b"]) {
      const work = folder();
      git(work, "clone", "--quiet", fleet.repo(name), ".");
      git(work, "revert", "--no-edit", "HEAD");
      git(work, "push", "--quiet");
    }
    fleet.set({ "more.yaml": topology(workload({ name: "other", blueprint: { path: "other" } }), {}, "more") });
    expect((await fleet.publish()).states).toMatchObject({ "a/app": "held", "a/other": "added" });
    expect(await fleet.publish({ cache: folder() })).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringMatching(/a person reverted this change/),
    });
    expect((await fleet.publish({ cluster: ["b"], onConflict: "take-new" })).states["b/app"]).toBe("changed");
    fleet.want({ inputs: { image: "web:fixed" } });
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 2 });
  });

  it("hold the removal of their variant", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), edit("replicas: 2", "replicas: 9"));
    fleet.set({ "topology.yaml": topology([], { removal: { maxVariants: 1 } }) });
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      commits: 0,
      messages: expect.stringMatching(/has hand edits, and the workload is being removed/),
    });
    expect(await fleet.publish({ onConflict: "take-new" })).toMatchObject({
      exitCode: 0,
      counts: { removed: 1 },
      messages: expect.stringMatching(/edit was dropped/),
    });
  });
});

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
    [{ "clusters.yaml": "" }, 0],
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

  it("makes a rename one commit, or none", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.want({ name: "web" });
    const { states, heldRemovals } = await fleet.publish();
    expect([states, commitCount(fleet.repo("a"))]).toEqual([{ "a/app": "held", "a/web": "held" }, 1]);
    await fleet.publish({ approveRemovals: [heldRemovals.digest] });
    expect([commitCount(fleet.repo("a")), pathsIn(fleet.repo("a")).filter((path) => path.endsWith(".yaml"))]).toEqual([
      2,
      ["kubernetes/web/app.yaml"],
    ]);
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
      "kubernetes/mine/web.yaml": object("Service", "web"),
      "kubernetes/notes.yaml": "[",
    });
    expect(await fleet.publish()).toMatchObject({
      states: { "a/app": "failed", "b/app": "added" },
      messages: expect.stringMatching(/mine\/web.yaml: Service\/web is already in this file/),
    });
  });

  it("follows a renamed Cluster, whose old name may then be used again", async () => {
    const repositories = folder();
    const at = (name, repository) =>
      cluster(name, {}, { repository: { url: bareRepository(join(repositories, repository)) } });
    const fleet = trial([]);
    for (const clusters of [[at("a", "1.git")], [at("z", "1.git")], [at("z", "1.git"), at("a", "2.git")]]) {
      fleet.set({ "clusters.yaml": clusters });
      expect(await fleet.publish({ local: undefined })).toMatchObject({ exitCode: 0, commits: 1 });
    }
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
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("holds a rerun of an old job, whether it would change output or bring it back", async () => {
    const fleet = trial();
    const commitAt = (day) => {
      git(fleet.root, "add", "--all");
      sh("git", ["commit", "--quiet", "--message", day], {
        cwd: fleet.root,
        env: { ...process.env, GIT_COMMITTER_DATE: `${day}T00:00:00Z` },
      });
    };
    git(fleet.root, "init", "--quiet");
    commitAt("2026-01-01");
    await fleet.publish();
    fleet.want({ clusters: { names: ["a"] }, inputs: { image: "web:2" } }, { removal: { maxVariants: 1 } });
    commitAt("2026-01-02");
    await fleet.publish();
    git(fleet.root, "checkout", "--quiet", "HEAD~");
    expect(await fleet.publish()).toMatchObject({
      exitCode: 3,
      counts: { held: 2 },
      messages: expect.stringMatching(/a newer commit of the fleet.*--take-over/),
    });
    expect(await fleet.publish({ takeOver: true })).toMatchObject({ exitCode: 0, commits: 2 });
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

describe("narrowing", () => {
  it("keeps the whole fleet's shares, and shards cover each cluster once", async () => {
    const names = ["a", "b", "c", "d", "e"];
    const fleet = trial(names, { "topology.yaml": topology(workload({ split: { replicas: { total: 50 } } })) });
    const commits = [
      await fleet.publish({ shard: "1/2" }),
      await fleet.publish({ shard: "2/2" }),
      await fleet.publish(),
    ].map((each) => each.commits);
    expect([commits, show(fleet.repo("b"), APP)]).toEqual([[3, 2, 0], expect.stringContaining("replicas: 10")]);
    for (const bad of [{ cluster: ["f"] }, { shard: "3/2" }, { selector: "a=(" }, { topology: ["mian"] }])
      expect((await fleet.publish(bad)).exitCode).toBe(2);
  });
});

describe("render --out-dir", () => {
  it("drops its own stale output, keeps what failed, and leaves other files alone", async () => {
    const fleet = trial(
      ["a", "b", "c"],
      blueprint({ ...APP_FILES, "old/x.yaml": configMap("x") }, { inputs: APP_INPUTS }),
    );
    const outDir = join(fleet.root, "out");
    await render({ fleet: [fleet.root], outDir });
    write(outDir, { "a/kubernetes/app/notes.txt": "mine" });
    fleet.set({ "app/.krmignore": "old/", "clusters.yaml": [cluster("a"), cluster("b")] });
    fleet.want({ overrides: [{ clusters: { names: ["b"] }, inputs: { replicas: "many" } }] });
    await render({ fleet: [fleet.root], outDir, cluster: ["a"] });
    expect(existsSync(join(outDir, "c"))).toBe(true);
    expect((await render({ fleet: [fleet.root], outDir })).exitCode).toBe(1);
    expect(readdirSync(outDir).sort()).toEqual([".topovar-render", "a", "b"]);
    expect([
      readdirSync(join(outDir, "a/kubernetes/app")).sort(),
      existsSync(join(outDir, "b/kubernetes/app/old/x.yaml")),
    ]).toEqual([["Kptfile", "app.yaml", "notes.txt"], true]);
  });

  it("never overwrites a file that it did not write, and names a damaged list", async () => {
    const [fleet, outDir] = [trial(["a"]), folder()];
    const again = async () => (await render({ fleet: [fleet.root], outDir })).problems.map(({ message }) => message);
    await again();
    write(outDir, { "a/kubernetes/app/new.yaml": "mine" });
    fleet.set({ "app/new.yaml": configMap("new") });
    for (const problems of [await again(), await again()])
      expect(problems).toEqual([expect.stringMatching(/not overwritten/)]);
    write(outDir, { ".topovar-render": "{]}\n" });
    expect([await again(), readTree(outDir)["a/kubernetes/app/new.yaml"]]).toEqual([
      [expect.stringMatching(/damaged/)],
      "mine",
    ]);
  });

  it("refuses a folder that it did not make", async () => {
    const outDir = folder({ "thesis.txt": "words" });
    expect([(await render({ fleet: [trial().root], outDir })).exitCode, readTree(outDir)]).toEqual([
      2,
      { "thesis.txt": "words" },
    ]);
  });

  it("writes a large fleet whole, and reports a write that fails", async () => {
    const { root } = trial(Array.from({ length: 300 }, (_, at) => `c${at}`));
    const outDir = folder();
    await render({ fleet: [root], outDir });
    expect(Object.keys(readTree(outDir))).toHaveLength(601);
    const blocked = folder({ ".topovar-render": "", c7: "a file" });
    expect(await render({ fleet: [root], outDir: blocked })).toMatchObject({
      exitCode: 1,
      problems: [{ message: expect.stringContaining("c7") }],
    });
  });
});
