import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { folder, write } from "../support/files.ts";
import { blueprint, configMap, topology, workload } from "../support/fleet.ts";
import { APP, commitCount, commitTo, git, pathsIn, show, tipOf, trial } from "../support/git.ts";
import { CLI, run, sh, topovar } from "../support/programs.ts";

const MANY = Array.from({ length: 200 }, (_, at) => `c${at + 100}`);
const argsOf = ({ root, local, cache }) => ["publish", root, "--local", local, "--cache", cache];

/** What a shell command prints in each of the fleet's repositories. */
const inEach = (fleet, command) =>
  sh("sh", ["-ec", `for each in *.git; do (cd $each; ${command}); done`], { cwd: fleet.local })
    .trim()
    .split("\n");

/** Lets something happen between the survey and the push, by way of the question about removals. */
async function racing(fleet, interfere) {
  fleet.set({
    "gone.yaml": topology(
      workload({ name: "gone", blueprint: { path: "gone" }, clusters: { names: ["b"] } }),
      {},
      "gone",
    ),
    ...blueprint({ "c.yaml": configMap("c") }, { at: "gone" }),
  });
  await fleet.publish();
  fleet.set({ "gone.yaml": topology([], {}, "gone") });
  fleet.want({ inputs: { image: "web:2" } });
  return fleet.publish({ confirmRemovals: async () => interfere() !== false });
}

describe("a publish", () => {
  it("that is killed 20 times leaves every repository whole, and a rerun makes no duplicate commit", async () => {
    const fleet = trial(MANY);
    const start = performance.now();
    await topovar(argsOf(fleet));
    const whole = performance.now() - start;
    const trees = new Set(inEach(fleet, "git rev-parse main:kubernetes"));
    const delays = Array.from({ length: 20 }, (_, at) => ((at * 0.618) % 1) * whole);
    let halfDone = 0;
    for (const [round, delay] of delays.entries()) {
      const image = `web:${round + 2}`;
      fleet.want({ inputs: { image } });
      const child = spawn(process.execPath, [CLI, ...argsOf(fleet)], { stdio: "ignore", detached: true });
      const exited = once(child, "exit");
      if (await Promise.race([sleep(delay, true), exited.then(() => false)])) process.kill(-child.pid, "SIGKILL");
      await exited;
      const between = new Set(inEach(fleet, "git rev-parse main:kubernetes"));
      if (between.size > 1) halfDone++;
      expect((await topovar(argsOf(fleet))).code).toBe(0);
      const [tree, ...others] = new Set(inEach(fleet, "git rev-parse main:kubernetes"));
      expect([others, [...between].filter((each) => each !== tree && each !== [...trees].at(-1))]).toEqual([[], []]);
      trees.add(tree);
    }
    expect(new Set(inEach(fleet, "git fsck --no-dangling; git rev-list --count main"))).toEqual(new Set(["21"]));
    expect(halfDone).toBeGreaterThan(2);
  }, 900_000);

  it("updates 197 of 200 when one rejects, one is unreachable and one fails to render", async () => {
    const fleet = trial(MANY);
    await fleet.publish();
    write(fleet.repo("c101"), { "hooks/pre-receive": "#!/bin/sh\necho main is protected; exit 1\n" });
    chmodSync(join(fleet.repo("c101"), "hooks/pre-receive"), 0o755);
    renameSync(join(fleet.repo("c102"), "HEAD"), join(fleet.repo("c102"), "hidden"));
    fleet.want({
      inputs: { image: "web:2" },
      overrides: [{ clusters: { names: ["c103"] }, inputs: { replicas: "many" } }],
    });
    const { code, stdout, stderr } = await topovar(argsOf(fleet));
    renameSync(join(fleet.repo("c102"), "hidden"), join(fleet.repo("c102"), "HEAD"));
    expect([code, stdout]).toEqual([1, expect.stringContaining("Pushed 197 commits: 197 changed, 3 failed.")]);
    for (const cause of [
      /main is protected.*\n +on c101/,
      /cannot read the repository.*\n +on c102/,
      /must be a whole number\n +app on c103/,
    ])
      expect(stderr).toMatch(cause);
    expect(inEach(fleet, "git rev-list --count main").join("")).toBe(`2111${"2".repeat(196)}`);
  });

  it("keeps a person's commit that lands between its fetch and its push", async () => {
    const fleet = trial();
    const report = await racing(fleet, () =>
      commitTo(fleet.repo("a"), { [APP]: (text) => text.replace("replicas: 2", "replicas: 9"), "NOTES.md": "mine" }),
    );
    expect([report.exitCode, commitCount(fleet.repo("a")), show(fleet.repo("a"), APP)]).toEqual([
      0,
      3,
      expect.stringMatching(/replicas: 9.*web:2/s),
    ]);
  });

  it("does not remove what a person edited meanwhile", async () => {
    const fleet = trial();
    const { states } = await racing(fleet, () =>
      commitTo(fleet.repo("b"), { "kubernetes/gone/c.yaml": configMap("c", { mine: "yes" }) }),
    );
    expect(states).toMatchObject({ "b/gone": "held", "b/app": "changed" });
  });

  it("does not bring back commits that someone has just rewound", async () => {
    const fleet = trial();
    await fleet.publish();
    const before = tipOf(fleet.repo("a"));
    commitTo(fleet.repo("a"), { "leak.txt": "a password" });
    const { exitCode } = await racing(fleet, () => git(fleet.repo("a"), "update-ref", "refs/heads/main", before));
    expect([
      exitCode,
      git(fleet.repo("a"), "rev-parse", "main~"),
      pathsIn(fleet.repo("a")).includes("leak.txt"),
    ]).toEqual([0, before, false]);
  });

  it("follows a remote that was force-pushed", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    git(
      fleet.repo("a"),
      "update-ref",
      "refs/heads/main",
      commitTo(fleet.repo("a"), { "NEW.md": "history", ".topovar": null, kubernetes: null }, "other"),
    );
    await fleet.publish();
    expect([commitCount(fleet.repo("a")), pathsIn(fleet.repo("a"))]).toEqual([
      2,
      expect.arrayContaining(["NEW.md", APP]),
    ]);
  });

  it.each([true, false])("runs beside another (one cache: %s), and both land", async (isShared) => {
    const names = MANY.slice(0, 30);
    const one = trial(names);
    const other = trial(names, {
      "topology.yaml": topology(workload({ name: "other" }), {}, "second"),
      "app/app.yaml.hbs": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, namespace: shop}\n",
    });
    const results = await Promise.all(
      [one, one, { ...other, local: one.local, cache: isShared ? one.cache : other.cache }].map((each) =>
        topovar(argsOf(each)),
      ),
    );
    expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(Array(3).fill([0, ""]));
    expect(
      new Set(inEach(one, "echo $(git rev-list --count main) $(git ls-tree --name-only main:kubernetes)")),
    ).toEqual(new Set(["2 app other"]));
  });

  const eachObjectFile = (cache, damage) => {
    for (const name of readdirSync(join(cache, "objects"), { recursive: true })) {
      const path = join(cache, "objects", name);
      if (!statSync(path).isFile()) continue;
      const bytes = sh("cat", [path], { encoding: "buffer" });
      rmSync(path);
      const damaged = damage(bytes, path);
      if (damaged) writeFileSync(path, damaged);
    }
  };

  it.each([
    ["emptied", () => Buffer.alloc(0)],
    ["cut short", (bytes) => bytes.subarray(0, bytes.length >> 1)],
    ["overwritten in the middle", (bytes) => bytes.fill(0x55, bytes.length >> 1, (bytes.length >> 1) + 8)],
    ["partly deleted", (bytes) => (bytes.length % 2 ? bytes : undefined)],
  ])("loses nothing when the cache's files are %s", async (_, damage) => {
    for (const names of [["a", "b"], MANY.slice(0, 40)]) {
      const fleet = trial(names);
      await fleet.publish();
      commitTo(fleet.repo(names[0]), { [APP]: (text) => text.replace("replicas: 2", "replicas: 9") });
      await fleet.publish();
      eachObjectFile(fleet.cache, damage);
      fleet.want({ inputs: { image: "web:2" } });
      expect(await fleet.publish()).toMatchObject({ messages: "", commits: names.length });
      expect(show(fleet.repo(names[0]), APP)).toMatch(/replicas: 9.*web:2/s);
    }
  });

  it("repairs any one object of the cache that a power cut has emptied", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { "README.md": "words", [APP]: (text) => text.replace("replicas: 2", "replicas: 9") });
    fleet.want({ inputs: { image: "web:2" } });
    await fleet.plan();
    const tip = tipOf(fleet.repo("a"));
    const objects = readdirSync(join(fleet.cache, "objects"), { recursive: true }).filter((name) =>
      /^\w\w\/\w+$/.test(name),
    );
    expect(objects.length).toBeGreaterThan(10);
    for (const name of objects) {
      const cache = folder();
      cpSync(fleet.cache, cache, { recursive: true });
      rmSync(join(cache, "objects", name));
      writeFileSync(join(cache, "objects", name), "");
      git(fleet.repo("a"), "update-ref", "refs/heads/main", tip);
      expect(await fleet.publish({ cache }), name).toMatchObject({ messages: "", commits: 1 });
    }
  });

  it.each(["objects", "objects/pack"])("repairs a cache whose folder %s has become a file", async (name) => {
    const fleet = trial(["a"]);
    await fleet.publish();
    rmSync(join(fleet.cache, name), { recursive: true });
    writeFileSync(join(fleet.cache, name), "");
    fleet.want({ inputs: { image: "web:2" } });
    expect(await fleet.publish()).toMatchObject({ messages: "", commits: 1 });
  });

  it("loses nothing when the cache is deleted under it", async () => {
    const fleet = trial();
    expect(await racing(fleet, () => rmSync(fleet.cache, { recursive: true }))).toMatchObject({
      messages: "",
      commits: 2,
    });
  });

  it("fetches again when another run discards the cache during a fetch", async () => {
    const fleet = trial(["a"]);
    await fleet.publish();
    commitTo(fleet.repo("a"), { "README.md": "words" });
    fleet.want({ inputs: { image: "web:2" } });
    // The moment is too short to hit, so this git discards the objects at its first fetch and says what the real one does.
    const bin = folder({
      git: `#!/bin/sh
if [ "$1" = fetch ] && [ ! -e "$0.discarded" ]; then
  mv ${fleet.cache}/objects "$0.discarded"
  mkdir -p ${fleet.cache}/objects/pack
  echo "error: unable to create temporary file: No such file or directory" >&2
  exit 128
fi
PATH="\${PATH#*:}" exec git "$@"
`,
    });
    chmodSync(join(bin, "git"), 0o755);
    const { code, stderr } = await topovar(argsOf(fleet), {
      env: { ...process.env, PATH: `${bin}:${process.env.PATH}` },
    });
    expect([code, stderr, readdirSync(bin)]).toEqual([0, "", ["git", "git.discarded"]]);
    expect(show(fleet.repo("a"), APP)).toContain("web:2");
  });

  it("says so when the cache's disk is full, and changes nothing by halves", async (context) => {
    const fleet = trial(MANY.slice(0, 40));
    await fleet.publish();
    fleet.want({ inputs: { image: "web:2" } });
    // A small disk of its own, in a mount namespace that ends with the command.
    const onSmallDisk = (...command) =>
      run("unshare", [
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        `mount -t tmpfs -o size=96k none ${fleet.cache} && exec "$@"`,
        "sh",
        ...command,
      ]);
    if ((await onSmallDisk("true").catch(() => ({}))).code !== 0)
      context.skip("this system lets no test mount a small disk");
    const { code, stderr } = await onSmallDisk(process.execPath, CLI, ...argsOf(fleet));
    expect([code, stderr]).toEqual([1, expect.stringMatching(/no space left/i)]);
    expect(stderr).not.toMatch(/\n +at |bug/);
    await fleet.publish();
    expect(new Set(inEach(fleet, "git fsck --no-dangling; git rev-list --count main"))).toEqual(new Set(["2"]));
  });

  it("keeps the cache's packs few", async () => {
    const fleet = trial(MANY.slice(0, 25), {
      "app/app.yaml.hbs":
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: {{cluster.name}} {{inputs.image}}\n",
    });
    for (let round = 0; round < 36; round++) {
      fleet.want({ inputs: { image: `web:${round}` } });
      expect((await fleet.publish()).commits).toBe(25);
    }
    expect(readdirSync(join(fleet.cache, "objects/pack")).filter((name) => name.endsWith(".pack")).length).toBeLessThan(
      12,
    );
    expect(readdirSync(join(fleet.cache, "runs"))).toEqual([]);
  });
});
