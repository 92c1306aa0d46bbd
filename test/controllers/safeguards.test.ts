import { expect, it } from "vitest";
import { blueprint, configMap, object, topology } from "../support/fleet.ts";
import { APP, commitTo, pathsIn, tipOf } from "../support/git.ts";
import { managementCluster } from "../support/management.ts";
import { describeWith, eventually } from "../support/programs.ts";

describeWith(["kube-apiserver", "etcd", "kubectl"], "the controller", () => {
  const management = managementCluster();
  const patchCluster = (team, name, body, ...flags) =>
    team.kubectl(["patch", `clusters.topovar.dev/${name}`, "--type=merge", "--patch", JSON.stringify(body), ...flags]);

  it.each([
    [
      "its Cluster is deleted first",
      (team) => team.kubectl(["delete", "clusters.topovar.dev/a"]),
      "DeletionBlocked",
      /on a, whose Cluster is gone/,
    ],
    [
      "its Cluster is invalid",
      (team) => patchCluster(team, "a", { spec: { repository: { branch: "a..b" } } }),
      "DeletionBlocked",
      /on a, whose Cluster is invalid/,
    ],
    [
      "its Cluster is frozen",
      (team) => patchCluster(team, "a", { spec: { freeze: { reason: "audit" } } }),
      "DeletionBlocked",
      /on a, whose Cluster is frozen/,
    ],
    [
      "its directory has changed",
      (team) => patchCluster(team, "a", { spec: { repository: { directory: "new" } } }),
      "VariantsFailed",
      /git mv/,
    ],
    [
      "its branch has changed",
      (team) => patchCluster(team, "a", { spec: { repository: { branch: "new" } } }),
      "DeletionBlocked",
      /the repository or branch that a had before/,
    ],
    [
      "its Secret is gone",
      (team) => team.kubectl(["delete", "secret/login"]),
      "VariantsFailed",
      /On a: .*there is no Secret/,
    ],
  ])(
    "keeps a deleted Topology whose output it cannot reach because %s, even across a restart",
    async (_, lose, reason, message) => {
      const team = await management.team();
      const site = team.site("a");
      site.spec.repository.secretRef = { name: "login" };
      const inventory = [site, object("Secret", "login", { stringData: { password: "hush" } })];
      await team.apply(inventory);
      await team.want({}, { deletionPolicy: "Delete", removal: { maxVariants: 1 } });
      const flags = ["--no-leader-election", "--removal-grace", "0.1s"];
      const first = team.start(flags);
      await team.reaches("Published");
      first.child.kill("SIGKILL");
      await lose(team);
      await team.kubectl(["delete", "topology/main", "--wait=false"]);
      team.start(flags);
      expect((await team.reaches(reason)).conditions[0].message).toMatch(message);

      await team.kubectl(["delete", "clusters.topovar.dev/a", "--ignore-not-found"]);
      await team.apply(inventory);
      await team.kubectl(["wait", "--for=delete", "topology/main"]);
      expect(pathsIn(team.repo("a"))).not.toContain(APP);
    },
  );

  it("holds a removal beside a suspended Topology, as the CLI does", async () => {
    const team = await management.team();
    const maps = (amount) => ({ "app/maps.yaml": Array.from({ length: amount }, (_, at) => configMap(`m${at}`)) });
    commitTo(team.source, { ...maps(12), ...blueprint({ "c.yaml": configMap("c") }, { at: "other" }) });
    const other = team.app({ name: "other", blueprint: { git: { repo: team.source, directory: "other" } } });
    await team.apply(team.site("a"), topology(team.app()), topology(other, { suspend: true }, "other"));
    team.start(["--interval", "0.5s"]);
    await team.reaches("Published");
    commitTo(team.source, maps(11));
    await team.reaches("RemovalsHeld");
    expect(team.commits("a")).toBe("1");
  });

  it("records a halt, keeps to it when the failed Cluster is deleted, and resumes on an annotation", async () => {
    const team = await management.team();
    await team.apply(team.site("a", { ring: "first" }), team.site("b", { ring: "first" }), team.site("c"));
    await team.want({}, { rollout: { waves: [{ name: "first", clusters: { matchLabels: { ring: "first" } } }] } });
    team.start();
    await team.reaches("Waiting");
    for (const name of ["a", "b"])
      await patchCluster(
        team,
        name,
        { status: { report: { commit: tipOf(team.repo(name)), healthy: name === "b" } } },
        "--subresource=status",
      );
    const { conditions, waves } = await team.reaches("RolloutHalted");
    expect([conditions[0].message, tipOf(team.repo("b"), "topovar/state")]).toEqual([
      expect.stringContaining(`the annotation topovar.dev/resume=${waves[0].resume}`),
      expect.any(String),
    ]);
    await team.kubectl(["delete", "clusters.topovar.dev/a"]);
    await eventually(async () => expect((await team.reaches("RolloutHalted")).counts.clusters).toBe(2));
    expect(team.commits("c")).toBe("0");
    await team.kubectl(["annotate", "topology/main", `topovar.dev/resume=${waves[0].resume}`]);
    await team.reaches("Published");
    expect(team.commits("c")).toBe("1");
  });
});
