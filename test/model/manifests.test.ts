import fc from "fast-check";
import { expect, it } from "vitest";
import { ServedFleet } from "../../devices/server/fleet.ts";
import { branchesOf, localRemote } from "../../engine/load/branches.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { MemoryDestination } from "../../repositories/destinations/memory.ts";
import { blobId } from "../../support/digest.ts";
import { fault } from "../../support/problem.ts";
import { readDevice } from "../../topology/records/devices.ts";
import { treeAt } from "../../topology/records/history.ts";
import { readResource } from "../../topology/schema/resources.ts";
import { device } from "../support/devices.ts";
import { folder } from "../support/files.ts";

const NAMES = ["a", "b"];
const INVENTORY = {
  clusters: NAMES.map((name) => readResource(device(name, { clientId: "gw" }), originOf(name, undefined))),
  remoteFor: localRemote("/repositories"),
};
const ADDRESSES = branchesOf(INVENTORY.clusters, INVENTORY.remoteFor).map(({ address }) => address);
const documentOf = (child, value) =>
  JSON.stringify({
    id: NAMES[child],
    metadata: {},
    spec: { deploymentProfile: { type: "helm", components: [{ name: `c${value}`, properties: {} }] } },
  });

const either = fc.integer({ min: 0, max: 1 });
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("publish"), child: either, value: fc.nat(2) }) },
  { weight: 6, arbitrary: fc.record({ kind: fc.constant("sync"), replica: either }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("report"), replica: either, child: either }) },
  fc.record({ kind: fc.constant("outage"), child: either, calls: fc.nat(3) }),
  fc.record({ kind: fc.constant("loseState"), replica: either }),
);

/** Two replicas serve a gateway with two children. The scheduler picks the order in which their git calls end. */
async function play(scheduler, steps) {
  const [memory, outages, bodies, reported] = [new MemoryDestination(), [0, 0], new Map(), []];
  const through = (address, call) =>
    scheduler.schedule(Promise.resolve()).then(() => {
      const child = ADDRESSES.findIndex(({ remote }) => remote.url === address.remote.url);
      return outages[child]-- > 0 ? Promise.reject(fault("down")) : call();
    });
  const destination = {
    read: (address, work) => through(address, () => memory.read(address, work)),
    write: (address, commit) => through(address, () => memory.write(address, commit)),
  };
  const start = () => {
    const fleet = new ServedFleet(folder(), destination, { info() {}, warn() {} });
    fleet.setInventory(INVENTORY);
    return fleet.admit("gw");
  };
  const publish = (child, value) =>
    memory.write(ADDRESSES[child], {
      parent: memory.tips(ADDRESSES[child]).branch,
      message: "",
      contents: () => [["margo/app.yaml", { text: documentOf(child, value) }]],
    });
  const sync = async ({ group, client }) => {
    await group.sync();
    const { manifest } = client;
    if (!manifest) return;
    expect(manifest.documents).toHaveLength(2);
    expect(bodies.get(manifest.version) ?? manifest.body).toBe(manifest.body);
    bodies.set(manifest.version, manifest.body);
  };

  for (const child of [0, 1]) await publish(child, 0);
  const replicas = [start(), start()];
  const actions = {
    publish: ({ child, value }) => publish(child, value),
    sync: ({ replica }) => sync(replicas[replica]),
    outage: async ({ child, calls }) => outages.splice(child, 1, calls),
    // Reports that wait in a folder which is lost go with it, so only a replica that has none loses its folder here.
    loseState: async ({ replica }) =>
      replicas[replica].client.inbox.reports.length === 0 && replicas.splice(replica, 1, start()),
    report: async ({ replica, child }) => {
      const { manifest, inbox } = replicas[replica].client;
      if (!manifest || manifest.version < (reported[child]?.version ?? 0)) return;
      reported[child] = { version: manifest.version, blob: blobId(manifest.documents[child].text) };
      const received = {
        status: { state: "installed" },
        components: [],
        manifestVersion: manifest.version,
        reportedAt: new Date().toISOString(),
      };
      await inbox.add({ kind: "status", id: NAMES[child], received });
    },
  };
  const running = [];
  for (const each of steps) {
    running.push(actions[each.kind](each));
    await scheduler.waitFor(scheduler.schedule(Promise.resolve()));
  }
  await scheduler.waitFor(Promise.all(running));

  outages.fill(0);
  for (const replica of [...replicas, ...replicas]) await scheduler.waitFor(sync(replica));
  expect(replicas.map(({ client }) => client.manifest.version)).toEqual([0, 1].map(() => Math.max(...bodies.keys())));
  for (const [child, address] of ADDRESSES.entries()) {
    await memory.read(address, async ({ tip, state }) => {
      expect(blobId(replicas[0].client.manifest.documents[child].text)).toBe(
        (await tip.tree("")).files.get("margo/app.yaml"),
      );
      const { deployments } = await readDevice(await treeAt(state, ""), [NAMES[child]]);
      expect(deployments[0].observed?.blob).toBe(reported[child]?.blob);
    });
  }
}

it("replicas give a version one content and a whole list, and match each report with what its version held", () =>
  fc.assert(fc.asyncProperty(fc.scheduler(), fc.array(step, { minLength: 20, maxLength: 60 }), play), {
    seed: Number(process.env.TOPOVAR_SEED ?? 1),
    numRuns: 150,
    endOnFailure: true,
  }));
