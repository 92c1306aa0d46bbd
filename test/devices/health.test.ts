import { renameSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { certificates, device, deviceFleet, serve } from "../support/devices.ts";
import { LOCAL, resource } from "../support/fleet.ts";
import { commitCount, commitTo } from "../support/git.ts";
import { eventually, topovar } from "../support/programs.ts";

async function served(margo, files = {}) {
  const [fleet, certs] = [deviceFleet([device("a", margo)]), certificates("a")];
  fleet.set(files);
  await fleet.publish();
  const server = await serve(fleet, certs, { flags: ["--interval", "1h"] });
  const a = server.as("a");
  const [{ deploymentId: id }] = (await a.manifest()).deployments;
  const observed = () => fleet.recorded("a").deployments[0].observed;
  return {
    fleet,
    certs,
    server,
    a,
    id,
    observed,
    /** Sends a report, and gives the workload's health once that has been recorded. */
    report: async (version, state, error) => {
      const before = commitCount(fleet.repo("a"), "topovar/state");
      await a.report(id, version, state, error);
      await a.manifest();
      return {
        isRecorded: commitCount(fleet.repo("a"), "topovar/state") > before,
        health: (await fleet.status()).variants[0].health,
      };
    },
    change: async (title) => {
      fleet.want({ inputs: { title } });
      await fleet.publish();
      await a.manifest();
    },
    status: (...flags) => topovar(["status", fleet.root, "--local", fleet.local, ...flags]),
  };
}

describe("a device's report", () => {
  it("counts only for the content that its version held", async () => {
    const { fleet, report, change } = await served();
    expect((await report(1, "installed")).health).toBe("healthy");
    await change("two");
    expect((await fleet.status()).messages).toContain("the device has not reported on this change yet");
    for (const version of [1, 0, 99]) expect((await report(version, "installed")).health).toBeUndefined();
    expect((await report(2, "installing")).health).toBeUndefined();
    expect((await report(2, "failed")).health).toBe("failed");
    expect(await report(1, "installed")).toEqual({ isRecorded: false, health: "failed" });
  });

  it("stands while only other deployments change", async () => {
    const { fleet, a, report } = await served();
    fleet.set({ "other.yaml": resource("Topology", "other", { workloads: [fleet.app({ name: "other" })] }) });
    await fleet.publish();
    expect((await a.manifest()).manifestVersion).toBe(2);
    expect((await report(1, "installed")).health).toBe("healthy");
    expect((await fleet.status()).variants.map(({ health }) => health)).toEqual(["healthy", undefined]);
  });

  it("does not count where a hand edit has undone the change", async () => {
    const { fleet, a, report } = await served();
    const rollout = { waves: [{ name: "all", clusters: { all: true } }] };
    fleet.want({ inputs: { title: "two" } }, { rollout });
    await fleet.publish();
    commitTo(fleet.repo("a"), { "margo/app.yaml": (text) => text.replace("two", "three") });
    expect((await report((await a.manifest()).manifestVersion, "installed")).health).toBeUndefined();
    expect((await fleet.status()).messages).toContain("a hand edit overrides this change");
  });

  it("reaches git in one commit with those around it, and a break in between restarts its soak", async () => {
    const { fleet, a, id, report, observed } = await served();
    await report(1, "installed");
    const { since } = observed();
    await report(1, "installed");
    expect(observed().since).toBe(since);
    const before = commitCount(fleet.repo("a"), "topovar/state");
    for (const state of ["failed", "installing", "installed"]) await a.report(id, 1, state);
    await eventually(() =>
      expect(observed()).toMatchObject({ status: { state: "installed" }, since: expect.not.stringContaining(since) }),
    );
    expect(commitCount(fleet.repo("a"), "topovar/state")).toBeLessThan(before + 3);
  });

  it("survives a kill while git is out of reach, and is recorded with no further call", async () => {
    const { fleet, certs, server, a, id, observed } = await served();
    renameSync(fleet.repo("a"), fleet.repo("away"));
    expect((await a.report(id, 1, "installed")).status).toBe(201);
    await server.kill();
    await (await serve(fleet, certs, { state: server.state })).logged("cannot read the repository");
    renameSync(fleet.repo("away"), fleet.repo("a"));
    await eventually(() => expect(observed().status.state).toBe("installed"));
  });

  it("is to be sent again, where it may be of a deployment that only another replica has seen", async () => {
    const { fleet, a } = await served();
    renameSync(fleet.repo("a"), fleet.repo("away"));
    expect((await a.report("newer", 2, "installed")).status).toBe(503);
  });

  it("is recorded on SIGTERM, and while a deployment cannot be parsed", async () => {
    const { fleet, server, a, id, observed } = await served();
    commitTo(fleet.repo("a"), { "margo/other.yaml": "id: [" });
    await a.report(id, 1, "failed");
    await server.kill("SIGTERM");
    expect([server.child.exitCode, observed().status.state]).toEqual([0, "failed"]);
  });

  it("opens the next wave of a removal once it says removed", async () => {
    const [fleet, certs] = [deviceFleet(), certificates("a")];
    await fleet.publish();
    const a = (await serve(fleet, certs)).as("a");
    const [{ deploymentId }] = (await a.manifest()).deployments;
    await a.report(deploymentId, 1, "installed");
    const rollout = {
      waves: [
        { name: "canary", clusters: { names: ["a"] } },
        { name: "rest", clusters: { all: true } },
      ],
    };
    fleet.set({ "topology.yaml": resource("Topology", "main", { workloads: [], rollout }) });
    const approveRemovals = [(await fleet.publish()).heldRemovals.digest];
    expect((await fleet.publish({ approveRemovals })).states).toEqual({ "a/app": "removed", "b/app": "waiting" });
    await a.manifest();
    expect((await fleet.publish({ approveRemovals })).messages).toContain("the device has not removed it yet");
    await a.report(deploymentId, 2, "removed");
    await a.manifest();
    expect((await fleet.publish({ approveRemovals })).states).toEqual({ "b/app": "removed" });
  });
});

describe("status", () => {
  it("shows a device's state, error and capabilities as text, and warns where they contradict the Cluster", async () => {
    const said = {
      cpus: [{ cores: 4, architecture: "arm64" }],
      memory: "8Gi",
      storage: "32Gi",
      peripherals: [{ type: "camera" }],
    };
    const { a, report, status } = await served({ capabilities: { properties: said, labels: { zone: "cold" } } });
    const has = {
      cpus: [{ cores: 4, architecture: "amd64" }],
      memory: "4Gi",
      storage: "30Gi",
      peripherals: [],
      supportedDeploymentTypes: ["helm"],
    };
    await a.announce("a", has, { labels: { zone: "warm" } });
    await report(1, "failed", { source: "web", message: "no \u001b[2Jimage\n::error::x" });
    const { stdout, stderr } = await status();
    expect(stdout).toMatch(/^a +app +failed +web: no {2}\[2Jimage ::error::x$/m);
    expect(stdout).toMatch(/^a +Example K1 +4 amd64 +4Gi +30Gi +helm$/m);
    expect(stderr.match(/(?<=the Cluster gives ).*/g)).toEqual([
      "the profile as compose, but the device reports helm",
      "CPU cores as 4 arm64, but the device reports 4 amd64",
      "memory as 8Gi, but the device reports 4Gi",
      "peripherals as camera, but the device reports none",
      'the label zone as "cold", but the device reports "warm"',
    ]);
    expect(JSON.parse((await status("--output", "json")).stdout).devices).toMatchObject([
      {
        cluster: "a",
        manifestVersion: 1,
        deployments: [{ workload: "app", state: "failed", isCurrent: true }],
        capabilities: { properties: has },
      },
    ]);
    for (const format of ["markdown", "html"])
      expect((await status("--output", format)).stdout).toContain("Example K1");
  });

  it("hides the error of a workload that has secrets", async () => {
    const declaration = resource(
      "Blueprint",
      "kiosk",
      { inputs: { title: { type: "string", sensitive: true } } },
      { annotations: LOCAL },
    );
    const { fleet, change, report, status } = await served({}, { "kiosk/blueprint.yaml": declaration });
    await change("s3cret-value");
    await report(2, "failed", { message: 'invalid value "s3cret-value"' });
    const { stdout } = await status("--output", "json");
    expect(stdout).toContain("hidden, since the workload has secrets");
    expect(stdout).not.toContain("s3cret");
    fleet.set({ "kiosk/blueprint.yaml": { ...declaration, spec: {} } });
    // Under a rollout the earlier render stays in .topovar/, as a merge base.
    fleet.want({ inputs: { title: "plain" } }, { rollout: { waves: [{ name: "all", clusters: { all: true } }] } });
    await fleet.publish();
    expect((await status()).stdout).toContain("hidden, since it is about other content");
  });
});
