import { chmodSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { expect, it, onTestFinished } from "vitest";
import { Informer } from "../../controllers/api/informer.ts";
import { Api, newKubeConfig } from "../../engine/kubernetes/api.ts";
import { write } from "../support/files.ts";
import { cluster, configMap } from "../support/fleet.ts";
import { managementCluster } from "../support/management.ts";
import { describeWith, eventually } from "../support/programs.ts";
import { startRelay, stop } from "../support/servers.mjs";

describeWith(["kube-apiserver", "etcd", "kubectl"], "the controller converges after", () => {
  const management = managementCluster();

  async function running(names, flags, options) {
    const team = await management.team();
    await team.apply(names.map((name) => team.site(name)));
    await team.want({});
    const controller = team.start(flags, options);
    await team.reaches("Published");
    return { ...team, controller, upgrade: (image) => team.want({ inputs: { image } }) };
  }

  function hook(repository, script) {
    write(repository, { "hooks/pre-receive": `#!/bin/sh\n${script}\n` });
    chmodSync(join(repository, "hooks/pre-receive"), 0o755);
    return () => rmSync(join(repository, "hooks/pre-receive"));
  }

  async function adminApi() {
    const config = await newKubeConfig();
    config.loadFromFile(management.admin);
    return new Api(config);
  }

  it("the API server restarting", async () => {
    const team = await running(["a"], ["--lease-duration", "3s"]);
    await management.restart(async () => {
      await team.controller.logged("no longer leading");
      expect([(await team.controller.get("/readyz")).status, (await team.controller.get("/healthz")).status]).toEqual([
        503, 200,
      ]);
    });
    await team.upgrade("web:2");
    await team.has("a", "web:2");
  });

  it("a connection that goes silent", async () => {
    const relay = await startRelay(management.port);
    onTestFinished(relay.stop);
    const team = await running(["a"], ["--watch-timeout", "2s", "--lease-duration", "6s"], { port: relay.port });
    relay.silence();
    await team.upgrade("web:2");
    await team.has("a", "web:2");
  });

  it("an expired watch, and a list that breaks off, which changes nothing", async () => {
    const { namespace, kubectl } = await management.team();
    await kubectl(
      ["create", "--filename", "-"],
      Array.from({ length: 510 }, (_, at) => configMap(`c${at}`)),
    );
    // A version from before this restart is one that the server no longer has.
    await management.restart();
    const real = await adminApi();
    const faults = { watch: 1, page: 1 };
    const api = {
      open: (path, call) =>
        real.open(faults.watch-- > 0 ? path.replace(/resourceVersion=\d+/, "resourceVersion=1") : path, call),
      call: (path) =>
        real.call(
          faults.watch <= 0 && /continue=./.test(path) && faults.page-- > 0
            ? path.replace(/continue=./, "continue=broken")
            : path,
        ),
    };
    const [stopping, logs, deletions] = [new AbortController(), [], []];
    onTestFinished(() => stopping.abort());
    const log = pino({}, { write: (line) => logs.push(JSON.parse(line).cause) });
    const onChange = (old, now) => now || deletions.push(old.metadata.name);
    const informer = new Informer(
      `/api/v1/namespaces/${namespace}/configmaps`,
      { api, log, signal: stopping.signal, watchSeconds: 60 },
      { onChange, onSynced: () => {} },
    );
    await eventually(() => expect(logs).toEqual([expect.stringContaining("410"), expect.stringContaining("400")]));
    await kubectl(["delete", "configmap/c7"]);
    await eventually(() => expect([deletions, informer.items.size, informer.problems]).toEqual([["c7"], 509, []]));
  });

  it("git being down, while a slow repository delays no other", async () => {
    const team = await running(["down", "slow", "refusing", "fine"], []);
    renameSync(team.repo("down"), `${team.repo("down")}.away`);
    const mend = [
      hook(team.repo("slow"), `while [ -e "$0" ]; do sleep 0.2; done`),
      hook(team.repo("refusing"), "exit 1"),
    ];
    for (const image of ["web:2", "web:3"]) {
      await team.upgrade(image);
      await team.has("fine", image);
    }
    const { counts, conditions } = await team.reaches("GitFailed");
    expect([counts, conditions[1].type]).toMatchObject([{ published: 1, failed: 2, waiting: 1 }, "Reconciling"]);
    expect(team.controller.logs.filter(({ msg }) => msg === "a repository failed").length).toBeLessThan(20);
    renameSync(`${team.repo("down")}.away`, team.repo("down"));
    for (const each of mend) each();
    await team.reaches("Published");
    for (const name of ["down", "slow", "refusing"]) await team.has(name, "web:3");
  });

  it("SIGKILL in mid-publish, with a second replica taking over", async () => {
    const names = Array.from({ length: 80 }, (_, at) => `c${at}`);
    const team = await running(names, ["--lease-duration", "3s"]);
    const standby = team.start(["--lease-duration", "3s"]);
    await eventually(async () => expect((await standby.get("/readyz")).status).toBe(200));
    const release = hook(team.repo("c40"), `while [ -e "$0" ]; do sleep 0.2; done; exit 1`);
    await team.upgrade("web:2");
    await team.has("c0", "web:2");
    expect(standby.logs.map(({ msg }) => msg)).toEqual(["started"]);
    await stop(team.controller.child);
    release();
    await standby.logged("leading");
    await team.reaches("Published");
    expect(new Set(team.commits(...names).split(" "))).toEqual(new Set(["2"]));
  });

  it("losing the Lease, from which moment it pushes no more", async () => {
    const team = await running(["a"], ["--lease-duration", "3s"]);
    const holdBy = (holderIdentity) =>
      management.kubectl([
        "patch",
        `lease/topovar-${team.namespace}`,
        "--namespace=topovar-system",
        "--type=merge",
        "--patch",
        JSON.stringify({ spec: { holderIdentity, leaseDurationSeconds: 3600 } }),
      ]);
    team.controller.child.kill("SIGSTOP");
    await team.upgrade("web:2");
    await holdBy("another");
    await sleep(2500);
    team.controller.child.kill("SIGCONT");
    await team.controller.logged("no longer leading");
    await sleep(2000);
    expect(team.commits("a")).toBe("1");
    await holdBy("");
    await team.has("a", "web:2");
  });

  it("5,000 clusters that each fail with a long message of their own, in a status under 100 kB", async () => {
    const team = await management.team();
    const api = await adminApi();
    const queue = Array.from({ length: 5000 }, (_, at) => at).values();
    const create = async () => {
      for (const at of queue) {
        const body = cluster(
          `c${at}`,
          {},
          {
            repository: { url: team.source, branch: "fleet", directory: `c${at}` },
            facts: { key: `${at}-${"x".repeat(2000)}` },
          },
        );
        await api.call(`/apis/topovar.dev/v1alpha1/namespaces/${team.namespace}/clusters`, { method: "POST", body });
      }
    };
    await Promise.all(Array.from({ length: 16 }, create));
    await team.want({ computed: { image: "cluster.facts[cluster.facts.key]" } });
    team.start();
    const status = await team.reaches("VariantsFailed", "main", 120_000);
    expect(status.counts).toMatchObject({ failed: 5000, problems: 5000 });
    expect(
      (await team.kubectl(["get", "topology/main", "--output=json", "--show-managed-fields"])).length,
    ).toBeLessThan(100_000);
  });
});
