import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { publish } from "../../engine/index.ts";
import { folder, readTree, write } from "../support/files.ts";
import { cluster, messagesOf } from "../support/fleet.ts";
import { bareRepository, git, show, tipOf } from "../support/git.ts";
import { ROOT, sh } from "../support/programs.ts";

const FIXTURE = join(ROOT, "test/fixtures/format-1");
const NAMES = ["canary", "west", "east"];
const SETTINGS = "kubernetes/shop/settings.yaml";

function upgraded() {
  const [root, local] = [folder(readTree(join(FIXTURE, "fleet"))), folder()];
  const repo = (name) => join(local, `${name}.git`);
  for (const name of NAMES) {
    const input = readFileSync(join(FIXTURE, `repositories/${name}.fast-export`));
    sh("git", ["-C", bareRepository(repo(name)), "fast-import", "--quiet"], { input });
  }
  const report = (...healthy) => {
    const statusOf = (name) => (healthy.includes(name) ? { report: { commit: tipOf(repo(name)), healthy: true } } : {});
    write(root, { "clusters.yaml": NAMES.map((name) => ({ ...cluster(name), status: statusOf(name) })) });
  };
  return {
    repo,
    report,
    replace: (from, to) =>
      write(root, { "topology.yaml": readFileSync(join(root, "topology.yaml"), "utf8").replace(from, to) }),
    publish: (options) => publish({ fleet: [root], local, cache: folder(), ...options }),
  };
}

describe("repositories of format 1", () => {
  it("get no commit from the upgrade alone, and keep their rollout and their revert where they were", async () => {
    const fleet = upgraded();
    const refs = () => NAMES.map((name) => git(fleet.repo(name), "for-each-ref"));
    const before = refs();
    fleet.report("canary");
    const report = await fleet.publish();
    expect([report.counts, refs()]).toMatchObject([{ unchanged: 6, waiting: 1, held: 1, failed: 0 }, before]);
    expect(messagesOf(report)).toMatch(
      /^held: a person reverted this change .*\[east\]\nwaiting: .*waiting for wave west.*\[east\]$/,
    );
  });

  it("finish the rollout that they were in", async () => {
    const fleet = upgraded();
    fleet.report("canary", "west");
    expect((await fleet.publish()).commits).toBe(1);
    expect(show(fleet.repo("east"), SETTINGS)).toContain("version: v2");
  });

  it("undo that rollout at once, with the hand edit kept", async () => {
    const fleet = upgraded();
    fleet.replace("version: v2", "version: v1");
    expect((await fleet.publish()).commits).toBe(2);
    expect(show(fleet.repo("west"), SETTINGS)).toMatch(/version: v1.*level: debug/s);
  });

  it.each(["disk: hdd", "pin: other"])("refuse %s, which changes an immutable input", async (input) => {
    const fleet = upgraded();
    fleet.replace("version: v2", `version: v2, ${input}`);
    expect((await fleet.publish()).counts.failed).toBe(3);
  });
});
