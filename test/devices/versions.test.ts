import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { agentOn, application, certificates, device, deviceFleet, MANIFEST, serve } from "../support/devices.ts";
import { folder, write } from "../support/files.ts";
import { bareRepository, byHand, commitCount, commitTo, git, tipOf } from "../support/git.ts";
import { eventually, sh } from "../support/programs.ts";

async function served(options) {
  const [fleet, certs] = [deviceFleet([device("a")]), certificates("a")];
  const change = async (title) => {
    fleet.want({ inputs: { title } });
    await fleet.publish({ onConflict: "take-new" });
  };
  await fleet.publish();
  const server = await serve(fleet, certs, options);
  const a = server.as("a");
  return { fleet, certs, server, a, change, repo: fleet.repo("a"), first: await a.manifest() };
}

const versionOf = async (caller) => (await caller.manifest()).manifestVersion;

describe("manifestVersion", () => {
  it("rises through a revert and a force-push, and not for a commit that changes no deployment", async () => {
    const { a, change, repo, first } = await served();
    await change("two");
    const second = tipOf(repo);
    expect(await versionOf(a)).toBe(2);
    byHand(repo, "git revert --no-edit HEAD");
    expect(await a.manifest()).toEqual({ ...first, manifestVersion: 3 });
    git(repo, "update-ref", "refs/heads/main", second);
    expect(await versionOf(a)).toBe(4);
    commitTo(repo, { "README.md": "Notes" });
    expect(await versionOf(a)).toBe(4);
  });

  it("outlasts the state folder, with the same bytes", async () => {
    const { fleet, certs, server, a, change } = await served();
    await change("two");
    const before = await a.get(MANIFEST);
    await server.kill();
    const again = (await serve(fleet, certs)).as("a");
    expect((await again.get(MANIFEST)).body).toEqual(before.body);
    await change("three");
    expect(await versionOf(again)).toBe(3);
  });

  it("outlasts the state branch, and can be raised where both are gone", async () => {
    const { fleet, certs, server, a, change, repo } = await served();
    git(repo, "update-ref", "-d", "refs/heads/topovar/state");
    expect(await versionOf(a)).toBe(2);
    await change("two");
    expect(await versionOf(a)).toBe(3);
    await server.kill();
    rmSync(repo, { recursive: true });
    fleet.set({ "clusters.yaml": [device("a", { minManifestVersion: 50 })] });
    await change("three");
    const again = (await serve(fleet, certs)).as("a");
    expect(await versionOf(again)).toBe(50);
    await change("four");
    expect(await versionOf(again)).toBe(51);
  });

  it("rises where its record is lost, so that the agent reports again", async () => {
    const [fleet, certs] = [
      deviceFleet([device("a", { profiles: ["custom"] })], application("custom", { c: {} })),
      certificates("a"),
    ];
    await fleet.publish();
    agentOn(["--server", (await serve(fleet, certs)).url, ...certs.flags("a")]).start();
    const isReportedAt = (manifestVersion) =>
      eventually(() =>
        expect(fleet.recorded("a").deployments[0].observed).toMatchObject({
          manifestVersion,
          status: { state: "failed" },
        }),
      );
    await isReportedAt(1);
    git(fleet.repo("a"), "update-ref", "-d", "refs/heads/topovar/state");
    await isReportedAt(2);
  });

  it("never falls, and never names two contents, with two replicas of a gateway's server", async () => {
    const children = ["a", "b"].map((name) => device(name, { clientId: "gw", deviceId: `gw/${name}` }));
    const [fleet, certs] = [deviceFleet(children), certificates("gw")];
    await fleet.publish();
    // One replica polls, and the other learns of a change only when it is asked.
    const replicas = [await serve(fleet, certs), await serve(fleet, certs, { flags: ["--interval", "1h"] })].map(
      (each) => each.as("gw"),
    );
    const bodies = new Map();
    let isPublishing = true;
    const poll = async (turn) => {
      for (let highest = 0; isPublishing; turn++) {
        const { json, body } = await replicas[turn % 2].get(MANIFEST);
        expect(json.manifestVersion).toBeGreaterThanOrEqual(highest);
        highest = json.manifestVersion;
        expect(bodies.get(highest) ?? body).toEqual(body);
        bodies.set(highest, body);
      }
    };
    const publishing = async () => {
      for (let round = 0; round < 8; round++) {
        fleet.want({ inputs: { title: `title ${round % 3}` } });
        await fleet.publish();
        await eventually(() => expect(bodies.size).toBeGreaterThan(round));
      }
    };
    await Promise.all([
      poll(0),
      poll(1),
      publishing().finally(() => {
        isPublishing = false;
      }),
    ]);
    expect(await replicas[0].manifest()).toEqual(await replicas[1].manifest());
  });

  it("is not served until it is recorded", async () => {
    const { server, a, change, repo } = await served();
    write(repo, { "hooks/update": '#!/bin/sh\ntest "$1" = refs/heads/main\n' });
    sh("chmod", ["+x", join(repo, "hooks/update")]);
    await change("two");
    expect(await versionOf(a)).toBe(1);
    await server.logged("cannot write to topovar/state");
    rmSync(join(repo, "hooks/update"));
    expect(await versionOf(a)).toBe(2);
  });

  it("is recorded in one commit for the devices of one repository", async () => {
    const repo = bareRepository(join(folder(), "all.git"));
    const names = ["a", "b", "c"];
    const fleet = deviceFleet(
      names.map((name) =>
        device(name, {}, {}, { repository: { url: repo, directory: name, branch: name === "c" ? "other" : "main" } }),
      ),
    );
    await fleet.publish({ local: undefined });
    const server = await serve([fleet.root], certificates(...names), { flags: ["--interval", "1h"] });
    for (const name of names) expect(await versionOf(server.as(name))).toBe(1);
    const before = commitCount(repo, "topovar/state");
    fleet.want({ inputs: { title: "two" } });
    await fleet.publish({ local: undefined });
    for (const name of names) expect(await versionOf(server.as(name))).toBe(2);
    expect(commitCount(repo, "topovar/state")).toBe(before + 1);
  });
});

describe("a manifest is never shorter", () => {
  const edit = (change) => (repo) => commitTo(repo, { "margo/app.yaml": change });

  it.each([
    ["the repository is gone", (repo) => renameSync(repo, `${repo}.moved`), "cannot read the repository"],
    ["the branch is gone", (repo) => git(repo, "update-ref", "-d", "refs/heads/main"), "nothing is published"],
    [
      "the repository is made anew",
      (repo) => {
        rmSync(repo, { recursive: true });
        commitTo(bareRepository(repo), { "README.md": "New" });
      },
      "nothing is published",
    ],
    [
      "the history is replaced",
      (repo) =>
        byHand(
          repo,
          "git checkout -q --orphan new; git rm -qrf .; git commit --allow-empty -qm New; git branch -M main; git push -qf origin main",
        ),
      "nothing is published",
    ],
    [
      "the folder is moved",
      (repo) => byHand(repo, "mkdir site; git mv margo .topovar site; git commit -qm Move"),
      "nothing is published",
    ],
    ["a deployment is not YAML", edit("id: ["), "margo/app.yaml:1"],
    ["a deployment is empty", edit(""), "this file is empty"],
    ["a deployment is cut short", edit((text) => text.slice(0, text.indexOf("spec:"))), "spec: this is missing"],
    ["a deployment has lost its id", edit((text) => text.replace(/^id:.*\n/, "")), "needs a UUID"],
    [
      "two deployments have one id",
      (repo) => byHand(repo, "cp margo/app.yaml margo/copy.yaml; git add .; git commit -qm Copy"),
      "has the same id",
    ],
    [
      "the folder is a link",
      (repo) => byHand(repo, "git mv margo real; ln -s real margo; git add .; git commit -qm Link"),
      "this is a link",
    ],
  ])("when %s: it is the last good one, or 503", async (_, breakIt, cause) => {
    const { fleet, certs, server, a, repo, first } = await served();
    breakIt(repo);
    expect(await a.manifest()).toEqual(first);
    await server.logged(cause);
    await server.kill();
    const restarted = (await serve(fleet, certs, { state: server.state })).as("a");
    expect([await restarted.manifest(), (await restarted.get(first.bundle.url)).status]).toEqual([first, 200]);
    const bare = await (await serve(fleet, certs)).as("a").get(MANIFEST);
    expect([bare.status, bare.headers["retry-after"]]).toEqual([503, "10"]);
  });

  it("when the directory is mistyped, though a revert of the first commit empties it", async () => {
    const { fleet, server, a, repo, first } = await served();
    fleet.set({ "clusters.yaml": [device("a", {}, {}, { repository: { url: repo, directory: "typo" } })] });
    await server.logged("nothing is published");
    expect(await a.manifest()).toEqual(first);
    fleet.set({ "clusters.yaml": [device("a")] });
    byHand(repo, "git revert --no-edit HEAD");
    await eventually(async () =>
      expect(await a.manifest()).toEqual({ manifestVersion: 2, bundle: null, deployments: [] }),
    );
  });
});
