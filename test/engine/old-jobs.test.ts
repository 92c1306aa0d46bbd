import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder, write } from "../support/files.ts";
import { blueprint, cluster, configMap, topology, workload } from "../support/fleet.ts";
import { APP, APP_FILES, APP_INPUTS, commitFleet, git, show, trial } from "../support/git.ts";

const OLD = {
  exitCode: 3,
  commits: 0,
  messages: expect.stringMatching(/a newer commit of the fleet, on .*--take-over/),
};
const PUBLISHED = { exitCode: 0, commits: 1, messages: "" };

/** A published fleet in a repository of its own, and a way to run a CI job on any of its commits. */
async function pipeline() {
  const fleet = trial(["a"]);
  commitFleet(fleet);
  await fleet.publish();
  const commit = (files) => {
    fleet.set(files);
    return commitFleet(fleet);
  };
  const change = (image) => commit({ "topology.yaml": topology(workload({ inputs: { image } })) });
  /** A shallow checkout whose refs all stop at the commit, as CI systems make it. */
  const checkOut = (id, how = ["-B", "main"]) => {
    const work = folder();
    git(work, "init", "--quiet");
    git(work, "remote", "add", "origin", `file://${fleet.root}`);
    git(work, "fetch", "--quiet", "--no-tags", "--depth=1", "origin", `+${id}:refs/remotes/origin/job`);
    git(work, "checkout", "--quiet", ...how, id);
    git(work, "update-ref", "-d", "refs/remotes/origin/job");
    return work;
  };
  return { ...fleet, commit, change, checkOut, job: (work, options) => fleet.publish({ fleet: [work], ...options }) };
}

describe("an old job", () => {
  it.each([
    ["on its branch", ["-B", "main"]],
    ["detached", ["--detach"]],
  ])("that is checked out %s does not publish, though the newer commit changed no output", async (_, how) => {
    const fleet = await pipeline();
    const bad = fleet.change("web:bad");
    fleet.change("web:1");
    const work = fleet.checkOut(bad, how);
    const refs = git(work, "for-each-ref");
    expect(await fleet.job(work)).toMatchObject(OLD);
    expect(git(work, "for-each-ref")).toBe(refs);
    expect(await fleet.job(work, { takeOver: true })).toMatchObject(PUBLISHED);
  });

  it("is known from the checkout's own branches, where there is no remote", async () => {
    const fleet = await pipeline();
    fleet.change("web:bad");
    fleet.change("web:1");
    git(fleet.root, "checkout", "--quiet", "HEAD~");
    expect(await fleet.publish()).toMatchObject(OLD);
  });

  it("is known though a force-push has dropped its commit", async () => {
    const fleet = await pipeline();
    fleet.change("web:bad");
    const work = folder();
    git(work, "clone", "--quiet", fleet.root, ".");
    git(fleet.root, "reset", "--quiet", "--hard", "HEAD~");
    expect(await fleet.job(work)).toMatchObject(OLD);
  });

  it("is known when it is detached from a branch that is not the default", async () => {
    const fleet = await pipeline();
    git(fleet.root, "checkout", "--quiet", "-b", "live");
    const [bad, work] = [fleet.change("web:bad"), folder()];
    git(work, "clone", "--quiet", fleet.root, ".");
    git(work, "checkout", "--quiet", "--detach", bad);
    fleet.change("web:1");
    git(fleet.root, "checkout", "--quiet", "main");
    expect(await fleet.job(work)).toMatchObject(OLD);
  });

  it("is known in a shallow clone that already has the branch's tip", async () => {
    const fleet = await pipeline();
    const [bad, work] = [fleet.change("web:bad"), folder()];
    fleet.change("web:1");
    git(work, "clone", "--quiet", "--depth=1", `file://${fleet.root}`, ".");
    git(work, "fetch", "--quiet", "--depth=1", "origin", bad);
    git(work, "checkout", "--quiet", bad);
    expect(await fleet.job(work)).toMatchObject(OLD);
  });

  it("is known by a later change to a file that the fleet links to", async () => {
    const fleet = await pipeline();
    fleet.set({ ".shared/b.yaml": cluster("b") });
    symlinkSync(".shared/b.yaml", join(fleet.root, "b.yaml"));
    const old = commitFleet(fleet);
    fleet.commit({ ".shared/b.yaml": cluster("b", { ring: "late" }) });
    expect(await fleet.job(fleet.checkOut(old))).toMatchObject(OLD);
  });

  it("is known by a later move of the submodule that holds its blueprint", async () => {
    const fleet = trial(["a"], { "topology.yaml": topology(workload({ blueprint: { path: ".vendor/app" } })) });
    const root = join(fleet.root, ".vendor");
    write(root, blueprint(APP_FILES, { inputs: APP_INPUTS }));
    const oldBlueprint = commitFleet({ root });
    const oldFleet = commitFleet(fleet);
    write(root, { "app/c.yaml": configMap("c") });
    commitFleet({ root });
    commitFleet(fleet);
    git(root, "checkout", "--quiet", oldBlueprint);
    git(fleet.root, "checkout", "--quiet", oldFleet);
    expect(await fleet.publish()).toMatchObject(OLD);
  });

  it("is known by a later change to a blueprint", async () => {
    const fleet = await pipeline();
    const old = fleet.change("web:2");
    fleet.commit({ "app/app.yaml.hbs": APP_FILES["app.yaml.hbs"].replace("ClusterIP", "NodePort") });
    expect(await fleet.job(fleet.checkOut(old))).toMatchObject(OLD);
  });

  it("does not undo a newer job that pushes while it runs", async () => {
    const fleet = await pipeline();
    const gone = (workloads) => ({ "gone.yaml": topology(workloads, {}, "gone") });
    fleet.commit({
      ...gone(workload({ name: "gone", blueprint: { path: "gone" } })),
      ...blueprint({ "c.yaml": configMap("c") }, { at: "gone" }),
    });
    await fleet.publish();
    fleet.set(gone([]));
    // The question about the removal comes between the job's survey and its push.
    const confirmRemovals = async () => {
      fleet.change("web:new");
      await fleet.publish();
      return false;
    };
    expect(await fleet.job(fleet.checkOut(fleet.change("web:old")), { confirmRemovals })).toMatchObject(OLD);
    expect(show(fleet.repo("a"), APP)).toContain("web:new");
  });
});

describe("a job publishes", () => {
  it("if later commits left the fleet's files alone", async () => {
    const fleet = await pipeline();
    const id = fleet.change("web:2");
    fleet.commit({ "README.md": "words", ".github/ci.yaml": "on: push" });
    expect(await fleet.job(fleet.checkOut(id))).toMatchObject(PUBLISHED);
  });

  it("a tagged commit, though the checkout lacks the tag", async () => {
    const fleet = await pipeline();
    const id = fleet.change("web:2");
    git(fleet.root, "tag", "--annotate", "--message", "Release", "v2");
    fleet.change("web:3");
    expect(await fleet.job(fleet.checkOut(id))).toMatchObject(PUBLISHED);
  });

  it("after a commit whose clock was ahead", async () => {
    const fleet = await pipeline();
    fleet.want({ inputs: { image: "web:2" } });
    commitFleet(fleet, { GIT_COMMITTER_DATE: "2099-01-01T00:00:00Z" });
    await fleet.publish();
    fleet.change("web:3");
    expect(await fleet.publish()).toMatchObject(PUBLISHED);
  });

  it("a commit that has not been pushed yet", async () => {
    const fleet = await pipeline();
    const root = fleet.checkOut(fleet.change("web:2"));
    write(root, { "topology.yaml": topology(workload({ inputs: { image: "web:3" } })) });
    commitFleet({ root });
    expect(await fleet.job(root)).toMatchObject(PUBLISHED);
  });

  it("with a warning, if its remote cannot be asked", async () => {
    const fleet = await pipeline();
    const work = fleet.checkOut(fleet.change("web:2"));
    git(work, "remote", "set-url", "origin", join(folder(), "gone.git"));
    expect(await fleet.job(work)).toMatchObject({
      ...PUBLISHED,
      messages: expect.stringMatching(/^warning: cannot ask whether/),
    });
  });
});
