import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { CORPUS, describeCorpus } from "../support/corpus.ts";
import { certificates, device, deviceFleet, MANIFEST, serve } from "../support/devices.ts";
import { folder, readTree } from "../support/files.ts";
import { commitTo, show, tipOf } from "../support/git.ts";
import { eventually, sh } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

const digestOf = (body) => `sha256:${createHash("sha256").update(body).digest("hex")}`;
const problemOf = ({ status, json }) => `${status} ${json.type.replace(/.*#/, "")}`;
const IMMUTABLE = "private, max-age=31536000, immutable";

async function served(devices, options) {
  const [fleet, certs] = [deviceFleet(devices), certificates("a", "b", "gw", "stranger")];
  await fleet.publish();
  const server = await serve(fleet, certs, options);
  return { fleet, certs, server, a: server.as("a"), b: server.as("b") };
}

describe("the desired state", () => {
  it("is a manifest, documents and a bundle, each under its own digest", async () => {
    const { fleet, a } = await served();
    const answer = await a.get(MANIFEST);
    const { manifestVersion, bundle, deployments } = answer.json;
    expect(manifestVersion).toBe(1);
    expect(answer.headers).toMatchObject({
      etag: `"${digestOf(answer.body)}"`,
      "cache-control": "private",
      "content-type": "application/vnd.margo.manifest.v1+json",
    });

    const [{ deploymentId, digest, url, sizeBytes }] = deployments;
    const published = show(fleet.repo("a"), "margo/app.yaml");
    const document = await a.get(url);
    expect([String(document.body), digest, sizeBytes]).toEqual([published, digestOf(published), published.length]);
    expect(readAll(published)[0].id).toBe(deploymentId);
    expect(document.headers).toMatchObject({ etag: `"${digest}"`, "cache-control": IMMUTABLE });

    const [archive, unpacked] = [await a.get(bundle.url), folder()];
    expect(archive.headers).toMatchObject({ etag: `"${digestOf(archive.body)}"`, "cache-control": IMMUTABLE });
    expect(bundle.digest).toBe(digestOf(archive.body));
    sh("tar", ["-C", unpacked, "-xz"], { input: archive.body });
    expect(readTree(unpacked)).toEqual({ [`${deploymentId}.yaml`]: published });

    for (const [path, { headers }] of [
      [MANIFEST, answer],
      [url, document],
      [bundle.url, archive],
    ]) {
      const again = await a.get(path, { "If-None-Match": `"other", W/${headers.etag}` });
      expect([again.status, again.headers.etag, again.body.length]).toEqual([304, headers.etag, 0]);
    }
    expect((await a.get(url.replace(":", "%3A"))).status).toBe(200);
  });

  it("is given only in Margo's media type, at Margo's paths", async () => {
    const { a } = await served();
    const statusFor = async (Accept) => (await a.get(MANIFEST, { Accept })).status;
    expect(await statusFor("text/html, */*;q=0.1")).toBe(200);
    expect(await statusFor("application/vnd.margo.manifest.v1+json;q=0")).toBe(406);
    expect(problemOf(await a.get(MANIFEST, { Accept: "application/json" }))).toBe(
      "406 server-cannot-generate-response",
    );
    expect(problemOf(await a.get("/onboarding"))).toBe("404 about:blank");
    expect(await a.call("DELETE", MANIFEST)).toMatchObject({ status: 405, headers: { allow: "GET" } });
  });

  it("has hand edits and hand-made deployments, with their exact bytes", async () => {
    const { fleet, a } = await served();
    const edited = `\ufeff${show(fleet.repo("a"), "margo/app.yaml").replace("value: one", "value: édité").replaceAll("\n", "\r\n")}`;
    const added = show(fleet.repo("b"), "margo/app.yaml");
    commitTo(fleet.repo("a"), { "margo/app.yaml": edited, "margo/extra.yml": added, "margo/README.md": "Notes" });
    expect((await a.documents()).sort()).toEqual([added, edited]);
  });

  it("keeps a workload until its removal is approved, and then has no bundle", async () => {
    const { fleet, a } = await served();
    const before = await a.manifest();
    fleet.want({ clusters: { names: ["b"] } });
    const { heldRemovals } = await fleet.publish();
    expect(await a.manifest()).toEqual(before);
    await fleet.publish({ approveRemovals: [heldRemovals.digest] });
    expect(await a.manifest()).toEqual({ manifestVersion: 2, bundle: null, deployments: [] });
    for (const { url } of [before.bundle, ...before.deployments]) expect((await a.get(url)).status).toBe(200);
  });

  it("is found by polling, with no request that waits for git", async () => {
    const { fleet, a } = await served();
    const headers = { "If-None-Match": (await a.get(MANIFEST)).headers.etag };
    fleet.want({ inputs: { title: "two" } });
    await fleet.publish();
    await eventually(async () => expect((await a.get(MANIFEST, headers)).json?.manifestVersion).toBe(2));
    expect(tipOf(fleet.repo("b"), "topovar/state")).toBeUndefined();
  });

  it("tells a Cluster in another format how to fix that", async () => {
    const { fleet, server, a } = await served([device("a", { format: "margo.deployment/v1" })]);
    const answer = await a.get(MANIFEST);
    expect([answer.status, answer.json.detail]).toEqual([
      503,
      expect.stringContaining("set spec.margo.format: v1-rc3"),
    ]);
    await server.logged("some Clusters cannot be served");
    fleet.set({ "clusters.yaml": [device("a")] });
    await server.logged("margo/app.yaml: this is not in the format v1-rc3; publish to a again");
    await fleet.publish();
    expect((await a.manifest()).manifestVersion).toBe(1);
  });
});

describe("a client", () => {
  it("that is no Cluster gets 403, also once its Cluster has gone", async () => {
    const { fleet, server, a } = await served();
    const stranger = server.as("stranger");
    for (const answer of [
      await stranger.get(MANIFEST),
      await stranger.announce("x"),
      await stranger.report("x", 1, "failed"),
    ])
      expect(problemOf(answer)).toBe("403 not-authorized");
    const headers = { "If-None-Match": (await a.get(MANIFEST)).headers.etag };
    fleet.set({ "clusters.yaml": "kind: [" });
    await server.logged("keeping the last good inventory");
    expect((await a.get(MANIFEST, headers)).status).toBe(304);
    fleet.set({ "clusters.yaml": "# None is left.\n" });
    await eventually(async () => expect((await a.get(MANIFEST, headers)).status).toBe(403));
  });

  it("can neither fetch another's content nor report for it", async () => {
    const { fleet, a, b } = await served();
    const {
      bundle,
      deployments: [{ url, deploymentId }],
    } = await a.manifest();
    expect(problemOf(await b.get(url, { "If-None-Match": "*" }))).toBe("404 deployment-not-found");
    expect(problemOf(await b.get(bundle.url))).toBe("404 invalid-bundle");
    expect(problemOf(await b.report(deploymentId, 1, "failed"))).toBe("422 semantic-error");
    expect((await b.announce("a")).status).toBe(201);
    await eventually(() => expect(fleet.recorded("b").capabilities).toHaveLength(1));
    expect(fleet.recorded("a").capabilities).toEqual([]);
  });

  it("is not given the output of the cluster whose repository it names by mistake", async () => {
    const [fleet, certs] = [deviceFleet(), certificates("a")];
    await fleet.publish();
    fleet.set({ "clusters.yaml": [device("a", {}, {}, { repository: { url: fleet.repo("b") } })] });
    const server = await serve([fleet.root], certs);
    expect((await server.as("a").get(MANIFEST)).status).toBe(503);
    await server.logged("holds the output of cluster b");
  });

  it("has a limit on its bodies and on its rate, which leaves others alone", async () => {
    const { a, b } = await served(undefined, { flags: ["--rate-limit", "1"] });
    expect((await a.announce("a", { vendor: "x".repeat(70_000) })).status).toBe(413);
    const answers = await Promise.all(Array.from({ length: 40 }, () => a.get("/nothing")));
    expect(answers.find(({ status }) => status === 429)).toMatchObject({
      headers: { "retry-after": "10" },
      json: { retryable: true, backoffStrategy: "exponential" },
    });
    expect((await b.get(MANIFEST)).status).toBe(200);
  });
});

describe("reports", () => {
  it("of capabilities are created, updated and deleted, a child's after its gateway's", async () => {
    const { fleet, a } = await served();
    const remove = (id) => a.call("DELETE", `/api/v1/capabilities/${id}`);
    expect(problemOf(await a.announce("hub/x/y"))).toBe("404 gateway-not-found");
    const statuses = [
      await a.announce("hub"),
      await a.announce("hub/x/y"),
      await a.announce("hub", { otelCollector: false }),
    ];
    expect(statuses.map(({ status }) => status)).toEqual([201, 201, 200]);
    await eventually(() => expect(fleet.recorded("a").capabilities).toHaveLength(2));
    expect((await remove("hub/x/y")).status).toBe(204);
    expect(problemOf(await remove("hub/x/y"))).toBe("404 device-not-found");
    await eventually(() =>
      expect(fleet.recorded("a").capabilities).toMatchObject([{ properties: { otelCollector: false } }]),
    );
  });

  it("that do not fit are refused, with the field", async () => {
    const { a } = await served();
    const [{ deploymentId }] = (await a.manifest()).deployments;
    const post = (body) => a.call("POST", `${MANIFEST}/${deploymentId}/status`, { body });
    const fieldOf = async (answer) => [(await answer).status, (await answer).json.errors[0].field];
    expect(await fieldOf(a.announce("a", { supportedRuntimes: ["other"] }))).toEqual([
      422,
      "properties.supportedRuntimes[0]",
    ]);
    expect(await fieldOf(a.announce("a", { supportedDeploymentTypes: ["swarm"] }))).toEqual([
      422,
      "properties.supportedDeploymentTypes[0]",
    ]);
    expect(await fieldOf(a.announce("a", { vendor: undefined }))).toEqual([422, "properties.vendor"]);
    expect(await fieldOf(a.announce("a", { id: "b" }))).toEqual([422, "properties.id"]);
    expect(await fieldOf(a.report(deploymentId, 1, "running"))).toEqual([422, "status.state"]);
    for (const body of ["{", "[]", ""]) expect(problemOf(await post(body))).toBe("400 invalid-request");
    // As Margo's reference agent may write it.
    const bare = { deploymentId, adoptedManifestVersion: 0, status: { state: "installed" }, components: null };
    expect([(await post(bare)).status, (await post(bare)).status]).toEqual([201, 200]);
  });
});

describe("a gateway", () => {
  const child = (name) => device(name, { clientId: "gw", deviceId: `gw/${name}` });

  it("gets one manifest for its children, whose reports go to their own repositories", async () => {
    const { fleet, server, a } = await served([child("a"), child("b")]);
    const gateway = server.as("gw");
    const documents = (await gateway.documents()).map((text) => readAll(text)[0]);
    expect(documents.map(({ metadata }) => metadata.deviceId).sort()).toEqual(["gw/a", "gw/b"]);
    expect((await a.get(MANIFEST)).status).toBe(403);
    for (const id of ["gw", "gw/b"]) await gateway.announce(id);
    await gateway.report(documents.find(({ metadata }) => metadata.deviceId === "gw/b").id, 1, "installed");
    await eventually(async () =>
      expect((await fleet.status()).variants.map(({ health }) => health)).toEqual([undefined, "healthy"]),
    );
    expect(["a", "b"].map((name) => fleet.recorded(name).capabilities.map(({ properties }) => properties.id))).toEqual([
      ["gw"],
      ["gw/b"],
    ]);
  });

  it("keeps the deployments of a child that drops out of the inventory, until a person lets them go", async () => {
    const { fleet, certs, server } = await served([child("a"), child("b")]);
    await server.as("gw").manifest();
    await server.kill();
    fleet.set({ "clusters.yaml": [child("b")] });
    const next = await serve(fleet, certs);
    expect((await next.as("gw").get(MANIFEST)).status).toBe(503);
    await next.logged("set margo.minManifestVersion: 2");
    fleet.set({ "clusters.yaml": [device("b", { clientId: "gw", deviceId: "gw/b", minManifestVersion: 2 })] });
    await eventually(async () =>
      expect(await next.as("gw").manifest()).toMatchObject({ manifestVersion: 2, deployments: [{}] }),
    );
  });

  it("goes on counting when a child joins with nothing published, and when one is retired", async () => {
    const { fleet, certs, server } = await served([child("a"), child("b")]);
    await server.as("gw").manifest();
    const { heldRemovals } = await fleet.retire({ cluster: ["a"] });
    await fleet.retire({ cluster: ["a"], approveRemovals: [heldRemovals.digest] });
    expect(await server.as("gw").manifest()).toMatchObject({ manifestVersion: 2, deployments: [{}] });
    await server.kill();
    sh("git", ["init", "--quiet", "--bare", fleet.repo("c")]);
    fleet.set({ "clusters.yaml": [child("b"), child("c")] });
    const gateway = (await serve(fleet, certs)).as("gw");
    expect((await gateway.manifest()).manifestVersion).toBe(2);
    await fleet.publish();
    expect(await gateway.manifest()).toMatchObject({ manifestVersion: 3, deployments: [{}, {}] });
  });
});

describeCorpus("Margo's own examples", () => {
  const example = (name) => readFileSync(join(CORPUS, "margo/api/examples", name), "utf8");

  it("are served and taken as they are", async () => {
    const { fleet, a } = await served();
    const files = {
      "margo/helm.yaml": example("ApplicationDeployment-helm.yaml"),
      "margo/compose.yaml": example("ApplicationDeployment-gateway-autonomous.yaml"),
    };
    commitTo(fleet.repo("a"), files);
    expect(await a.documents()).toEqual(expect.arrayContaining(Object.values(files)));
    const status = example("DeploymentStatus.json");
    expect(
      (await a.call("POST", `${MANIFEST}/${JSON.parse(status).deploymentId}/status`, { body: status })).status,
    ).toBe(201);
    for (const name of ["host", "gateway-hosting", "gateway-nonhosting", "child"]) {
      const body = example(`DeviceCapabilities-${name}.json`);
      expect(
        (await a.call("PUT", `/api/v1/capabilities/${JSON.parse(body).properties.id}`, { body })).status,
        name,
      ).toBeLessThan(202);
    }
  });
});
