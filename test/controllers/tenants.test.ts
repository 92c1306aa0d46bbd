import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { Hosts } from "../../repositories/git/hosts.ts";
import { folder } from "../support/files.ts";
import { object, topology } from "../support/fleet.ts";
import { managementCluster } from "../support/management.ts";
import { describeWith, eventually } from "../support/programs.ts";

const never = () => new Promise(() => {});
const OK = { isOk: true, stdout: "", stderr: "" };

it("gives a host's slots to namespaces in turn", async () => {
  const [hosts, order] = [new Hosts(2), []];
  const call = (tenant) =>
    hosts.run({ host: "h", url: "u", tenant }, () => sleep(1, OK).finally(() => order.push(tenant)));
  await Promise.all([...Array(20).fill("large"), "small"].map(call));
  expect(order.indexOf("small")).toBeLessThan(5);
});

it("keeps slots for other namespaces, and for a namespace's own repositories that answer", async () => {
  const hosts = new Hosts(2);
  const remote = (tenant, url) => ({ host: "h", url, tenant });
  for (const url of ["a", "b"]) {
    hosts.run(remote("stuck", url), never);
    await hosts.run(remote("mixed", url), async () => ({ stderr: "timed out after 1 s" }));
  }
  for (const url of ["a", "b"]) hosts.run(remote("mixed", url), never);
  expect(await Promise.all(["mixed", "other"].map((tenant) => hosts.run(remote(tenant, "c"), async () => OK)))).toEqual(
    [OK, OK],
  );
});

it("does not make one namespace wait out another's rate limit", async () => {
  const hosts = new Hosts(2);
  hosts.shouldRetry({ host: "h", tenant: "limited" }, { stderr: "HTTP 429" }, 4);
  const call = (tenant) => hosts.run({ host: "h", url: "u", tenant }, async () => OK).then(() => tenant);
  expect(await Promise.race([call("limited"), call("other")])).toBe("other");
});

describeWith(["kube-apiserver", "etcd", "kubectl"], "the controller's tenants", () => {
  const management = managementCluster();
  const FLAGS = ["--no-leader-election", "--allow-local-repositories"];

  async function publishing(fields, spec) {
    const team = await management.team();
    await team.apply(team.site("a"));
    await team.want(fields, spec);
    onTestFinished(() => team.kubectl(["delete", "topology", "--all"]));
    return team;
  }

  it("go on beside one whose expressions never end, and one with a soak of ages", async () => {
    const loops = "cluster.facts.l.all(a, cluster.facts.l.all(b, cluster.facts.l.all(c, a + b + c >= 0))) ? 1 : 2";
    const [heavy, slow, good] = [
      await publishing({ computed: { replicas: loops } }),
      await publishing({}, { rollout: { waves: [{ name: "w", clusters: { all: true }, soak: "999999999d" }] } }),
      await publishing(),
    ];
    const l = Array.from({ length: 1000 }, (_, at) => at);
    await heavy.apply(Array.from({ length: 30 }, (_, at) => heavy.site(`h${at}`, {}, { facts: { l: [...l] } })));
    const controller = management.controller(FLAGS);
    await good.reaches("Published");
    expect((await controller.get("/healthz")).status).toBe(200);
    await slow.reaches("InvalidSpec");
    expect(JSON.stringify(await heavy.reaches("VariantsFailed"))).toContain("passes the limit");
  });

  it("are stalled one by one by an unexpected error, and start again with their next change", async () => {
    // The error is planted in a function of the language, since no known input causes one.
    const planted =
      "const upper = String.prototype.toUpperCase; String.prototype.toUpperCase = function () { if (this == 'hush') throw new TypeError('hush'); return upper.call(this); };";
    const env = { NODE_OPTIONS: `--require ${join(folder({ "plant.cjs": planted }), "plant.cjs")}` };
    const [broken, good] = [await publishing({ inputs: { image: "{{upper 'hush'}}" } }), await publishing()];
    const controller = management.controller(FLAGS, { env });
    await broken.reaches("InternalError");
    await good.reaches("Published");
    expect(JSON.stringify(controller.logs)).not.toContain("hush");
    await broken.want({});
    await broken.reaches("Published");
  });

  it("leave no watch or folder behind", async () => {
    const [team, cache] = [await management.team(), folder()];
    const site = team.site("a");
    site.spec.repository.secretRef = { name: "login" };
    await team.apply(site, object("Secret", "login"), topology(team.app()));
    const watches = async () =>
      Number(
        /^apiserver_longrunning_requests\{.*resource="secrets",scope="namespace".*\} (\d+)/m.exec(
          await management.kubectl(["get", "--raw", "/metrics"]),
        )?.[1] ?? 0,
      );
    const [before, objects] = [await watches(), join(cache, "controller/blueprints", team.namespace)];
    management.controller([...FLAGS, "--cache", cache]);
    await team.reaches("Published");
    expect([await watches(), existsSync(objects)]).toEqual([before + 1, true]);
    await team.kubectl(["delete", "topology/main"]);
    await eventually(async () => expect([await watches(), existsSync(objects)]).toEqual([before, false]));
  });
});
