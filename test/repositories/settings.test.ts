import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Blueprints } from "../../engine/load/blueprints.ts";
import { GitClient } from "../../repositories/git/client.ts";
import { GitRunner } from "../../repositories/git/git.ts";
import { Hosts } from "../../repositories/git/hosts.ts";
import { remoteOf } from "../../repositories/git/remote.ts";
import { folder } from "../support/files.ts";
import { blueprint } from "../support/fleet.ts";
import { APP_FILES, APP_INPUTS, bareRepository, commitTo, trial } from "../support/git.ts";
import { describeWith, topovar } from "../support/programs.ts";

function publishWith(fleet, settings, env = {}) {
  const config = folder({ config: `[user]\nname = Test\nemail = test@example.com\n${settings}` });
  return topovar(["publish", fleet.root, "--local", fleet.local, "--cache", fleet.cache], {
    env: { GIT_CONFIG_GLOBAL: join(config, "config"), ...env },
  });
}

function blueprintInGit(more = {}) {
  const repo = bareRepository(join(folder(), "blueprints.git"));
  return { repo, commit: commitTo(repo, blueprint({ ...APP_FILES, ...more }, { inputs: APP_INPUTS })) };
}

describe("publishing", () => {
  it("works where git makes SHA-256 repositories by default", async () => {
    expect((await publishWith(trial(["a"]), "", { GIT_DEFAULT_HASH: "sha256" })).code).toBe(0);
  });

  it("does not run a global pre-push hook", async () => {
    const hooks = folder({ "pre-push": "#!/bin/sh\ngit rev-parse --verify HEAD\n" });
    chmodSync(join(hooks, "pre-push"), 0o755);
    expect((await publishWith(trial(["a"]), `[core]\nhooksPath = ${hooks}\n`)).code).toBe(0);
  });

  it.each(["GitLab is currently unable to handle this request due to load (ID 1).", "unpack server is busy"])(
    "tries again after %j",
    async (text) => {
      expect(await new Hosts().shouldRetry({ host: "h" }, { stderr: `remote: ${text}` }, 1)).toBe(true);
    },
  );
});

describeWith(["git-lfs"], "a blueprint in git", () => {
  it("may hold a file of git-lfs", async () => {
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize 9\n`;
    const { repo } = blueprintInGit({ ".gitattributes": "*.bin filter=lfs\n", "firmware.bin": pointer });
    const fleet = trial(["a"]);
    fleet.want({ blueprint: { git: { repo, directory: "app" } } });
    expect((await publishWith(fleet, '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n')).code).toBe(
      0,
    );
  });

  it("that is named by a short id is searched for once, and leaves nothing behind", async () => {
    const { repo, commit } = blueprintInGit();
    const [runner, commands, cache] = [new GitRunner(), [], folder()];
    const run = runner.run.bind(runner);
    runner.run = (args, call) => commands.push(args[0]) && run(args, call);
    const client = new GitClient(runner, { cache });
    const blueprints = new Blueprints(() => client);
    await blueprints.fromGit(remoteOf(repo, "/"), { ref: commit.slice(0, 8), directory: "app" });
    const state = () => [commands.length, readdirSync(cache, { recursive: true }).length];
    const before = state();
    expect([await blueprints.refresh(), state()]).toEqual([false, before]);
    await client.close();
    runner.close();
  });
});
