import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder } from "../support/files.ts";
import { blueprint, cluster, configMap, topology, workload } from "../support/fleet.ts";
import { APP, bareRepository, commitCount, commitTo, git, pathsIn, show, tipOf, trial } from "../support/git.ts";

const edit = (from, to) => ({ [APP]: (text) => text.replace(from, to) });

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
      /app.yaml: spec.replicas: Deployment.apps\/shop\/web was 2, a hand edit made it 9, and the new render makes it 3/,
    );
    expect(await fleet.publish({ onConflict })).toMatchObject({
      exitCode: 0,
      messages: expect.stringMatching(/^warning: .*the edit was/m),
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
