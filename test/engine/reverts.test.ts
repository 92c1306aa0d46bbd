import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder } from "../support/files.ts";
import { blueprint, cluster, configMap, topology, workload } from "../support/fleet.ts";
import { bareRepository, byHand, git, trial } from "../support/git.ts";

const HELD = { exitCode: 3, messages: expect.stringMatching(/a person reverted this change/) };
const OTHER = {
  ...blueprint({ "c.yaml": configMap("c") }, { at: "other" }),
  "more.yaml": topology(workload({ name: "other", blueprint: { path: "other" } }), {}, "more"),
};
const REVERT = "git revert --no-edit HEAD";
const ON_A_BRANCH = `git checkout -b undo && ${REVERT} && git checkout main`;
const NOTES = (amount) => `for at in $(seq ${amount}); do echo $at > README.md; git add .; git commit -m Note; done`;

async function withBadChange() {
  const fleet = trial(["a"]);
  await fleet.publish();
  fleet.want({ inputs: { image: "web:bad" } });
  await fleet.publish();
  return fleet;
}

const SIZED = { computed: { replicas: "cluster.facts.size" } };

function sized(size) {
  const fleet = trial([]);
  const resize = (size) => fleet.set({ "clusters.yaml": cluster("a", {}, { facts: { size } }) });
  resize(size);
  fleet.want(SIZED);
  return { ...fleet, resize };
}

describe("a change that a person reverted", () => {
  it.each([
    ["with git revert", REVERT],
    ["in a merge commit", `${ON_A_BRANCH} && git merge --no-ff -m "Merge pull request" undo`],
    ["in a squash", `${ON_A_BRANCH} && git merge --squash undo && git commit -m "Go back"`],
    [
      "on the second side of a merge",
      `${REVERT} && git checkout -b old HEAD~2 && ${NOTES(1)} && git merge -m Pull main && git branch -f main && git checkout main`,
    ],
    ["under Topovar's own message", "git revert --no-commit HEAD && git commit -C HEAD"],
    ["by checking the old files out", "git checkout HEAD~ -- . && git commit -m Back"],
    ["forty commits ago", `${REVERT} && ${NOTES(40)}`],
  ])("%s is held, with or without a cache", async (_, script) => {
    const fleet = await withBadChange();
    byHand(fleet.repo("a"), script);
    for (const cache of [folder(), fleet.cache])
      expect(await fleet.publish({ cache })).toMatchObject({ ...HELD, commits: 0 });
  });

  it("is held after Topovar's own later commits, a narrowed run's too", async () => {
    const fleet = await withBadChange();
    byHand(fleet.repo("a"), REVERT);
    fleet.set(OTHER);
    expect((await fleet.publish({ topology: ["more"] })).commits).toBe(1);
    byHand(fleet.repo("a"), NOTES(1));
    fleet.set({ "other/c.yaml": configMap("c", { a: "b" }) });
    expect(await fleet.publish()).toMatchObject({ ...HELD, commits: 1 });
    expect(await fleet.publish({ cache: folder() })).toMatchObject({ ...HELD, commits: 0 });
  });

  it("is held after a commit for another cluster of the same repository", async () => {
    const url = bareRepository(join(folder(), "all.git"));
    const fleet = trial([], {
      "clusters.yaml": ["a", "b"].map((name) => cluster(name, {}, { repository: { url, directory: name } })),
    });
    const publish = (cluster) => fleet.publish({ local: undefined, cluster });
    await publish();
    fleet.want({ inputs: { image: "web:bad" } });
    await publish(["a"]);
    byHand(url, REVERT);
    expect((await publish(["b"])).commits).toBe(1);
    expect((await publish()).states).toEqual({ "a/app": "held", "b/app": "unchanged" });
  });

  it("is held when the cluster's facts change, or the workload's name", async () => {
    const fleet = sized(2);
    await fleet.publish();
    fleet.want({ ...SIZED, inputs: { image: "web:bad" } });
    await fleet.publish();
    byHand(fleet.repo("a"), REVERT);
    fleet.resize(3);
    expect(await fleet.publish()).toMatchObject({ ...HELD, commits: 0 });
    fleet.want({ ...SIZED, inputs: { image: "web:bad" }, name: "web", formerNames: ["app"] });
    expect(await fleet.publish()).toMatchObject({ ...HELD, commits: 0 });
  });

  it("goes once the fact that caused it is mended", async () => {
    const fleet = sized(2);
    await fleet.publish();
    fleet.resize(0);
    await fleet.publish();
    byHand(fleet.repo("a"), REVERT);
    expect(await fleet.publish()).toMatchObject(HELD);
    fleet.resize(3);
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it.each([
    ["a change", topology(workload({ inputs: { image: "web:bad" } }))],
    ["a removal", topology([], { removal: { maxVariants: 1 } })],
  ])("is held after the folder has moved, if it was %s", async (_, next) => {
    const fleet = trial([]);
    const moveTo = (directory) =>
      fleet.set({ "clusters.yaml": cluster("a", {}, { repository: { url: fleet.repo("a"), directory } }) });
    moveTo("old");
    await fleet.publish();
    fleet.set({ "topology.yaml": next });
    await fleet.publish();
    byHand(fleet.repo("a"), `${REVERT} && git mv old new && git commit -m Move`);
    moveTo("new");
    fleet.set(OTHER);
    for (const commits of [1, 0]) expect(await fleet.publish()).toMatchObject({ ...HELD, commits });
  });

  it("goes with take-new", async () => {
    const fleet = await withBadChange();
    byHand(fleet.repo("a"), REVERT);
    expect(await fleet.publish({ onConflict: "take-new" })).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("is forgotten once the source has moved on", async () => {
    const fleet = await withBadChange();
    byHand(fleet.repo("a"), REVERT);
    for (const image of ["web:fixed", "web:bad"]) {
      fleet.want({ inputs: { image } });
      expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
    }
    expect(git(fleet.repo("a"), "log", "-1")).not.toContain("Topovar-Reverted");
  });

  it("is held if it added the workload, or removed it", async () => {
    const fleet = trial(["a"], OTHER);
    await fleet.publish({ topology: ["more"] });
    await fleet.publish();
    byHand(fleet.repo("a"), REVERT);
    expect((await fleet.publish()).states["a/app"]).toBe("held");
    fleet.set({ "topology.yaml": topology([]), "more.yaml": topology([], { removal: { maxVariants: 1 } }, "more") });
    expect((await fleet.publish()).states).toEqual({ "a/other": "removed" });
    byHand(fleet.repo("a"), REVERT);
    expect(await fleet.publish()).toMatchObject({ ...HELD, commits: 0 });
  });
});

describe("no revert is seen", () => {
  it("in a merge of a branch that began before Topovar's last commit", async () => {
    const fleet = await withBadChange();
    byHand(fleet.repo("a"), `git checkout -b old HEAD~ && ${NOTES(1)} && git checkout main && git merge -m Merge old`);
    fleet.want({});
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });

  it("in a message that only speaks of one", async () => {
    const fleet = await withBadChange();
    byHand(fleet.repo("a"), 'git commit --allow-empty -m "This reverts commit $(git rev-parse HEAD~)."');
    fleet.want({});
    expect(await fleet.publish()).toMatchObject({ exitCode: 0, commits: 1 });
  });
});
