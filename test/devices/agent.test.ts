import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { agentOn, certificates, device, deviceFleet, MANIFEST } from "../support/devices.ts";
import { folder } from "../support/files.ts";
import { bareRepository, byHand, commitTo } from "../support/git.ts";
import { expectSchema } from "../support/openapi.ts";
import { eventually } from "../support/programs.ts";

// These tests are about what the agent takes from its source. Their deployments are of a type that it does not run, so
// each attempt ends at once as a failure, and no engine is asked.
const NOT_RUN = "the agent runs helm and compose, and not custom";
const document = (id, metadata = {}, profile = {}) =>
  JSON.stringify({
    id,
    metadata: { name: id, ...metadata },
    spec: { deploymentProfile: { type: "custom", components: [{ name: "c", properties: {} }], ...profile } },
  });
const digestOf = (body) => `sha256:${createHash("sha256").update(body).digest("hex")}`;
const wantedBy = ({ state }) =>
  JSON.parse(readFileSync(join(state, "agent.json"), "utf8")).deployments.flatMap(({ id, wanted }) =>
    wanted ? id : [],
  );

/** Another vendor's fleet manager, which does as the test says. */
async function otherServer() {
  const certs = certificates("a");
  const server = { answers: {}, calls: [], reports: [], refusal: undefined };
  const listener = createServer({ ...certs.tls("server"), requestCert: true }, async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request);
    server.calls.push(`${method} ${url} ${headers["if-none-match"] ?? ""}`.trim());
    if (server.refusal?.method === method)
      return response.writeHead(server.refusal.status, server.refusal.headers).end();
    if (method !== "GET") server.reports.push({ url, body, ...JSON.parse(body) });
    const answer = method === "GET" ? server.answers[url] : "";
    response.writeHead(answer === undefined ? 404 : 200, { ETag: `"${digestOf(answer ?? "")}"` }).end(answer);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => listener.close());
  return Object.assign(server, {
    agent: agentOn(["--server", `https://127.0.0.1:${listener.address().port}`, ...certs.flags("a")]),
    offer: (version, documents, change = (entry) => entry) => {
      const deployments = documents.map((each) => {
        const [{ id }, digest] = [JSON.parse(each), digestOf(each)];
        server.answers[`${MANIFEST}/${id}/${digest}`] = each;
        return change({ deploymentId: id, digest, url: `${MANIFEST}/${id}/${digest}` });
      });
      server.answers[MANIFEST] =
        `{"manifestVersion": ${version}, "bundle": null, "deployments": ${JSON.stringify(deployments)}}`;
    },
    lastStatus: (id) => server.reports.findLast(({ deploymentId }) => deploymentId === id),
  });
}

describe("an agent on another vendor's server", () => {
  it("reports its capabilities first, and every component, as the OpenAPI has them", async () => {
    const server = await otherServer();
    server.offer(7, [document("x")]);
    const file = join(folder({ "c.yaml": { properties: { vendor: "Example" }, labels: { zone: "cold" } } }), "c.yaml");
    expect(await server.agent.pass("--capabilities", file)).toEqual({
      code: 1,
      said: `warning: x: failed: x: ${NOT_RUN}\n`,
    });
    const [capabilities, ...statuses] = server.reports;
    expect(capabilities).toMatchObject({
      url: "/api/v1/capabilities/a",
      properties: { id: "a", vendor: "Example" },
      labels: { zone: "cold" },
    });
    expect(statuses.at(-1)).toMatchObject({
      adoptedManifestVersion: 7,
      status: { state: "failed" },
      components: [{ name: "c" }],
    });
    expectSchema("DeviceCapabilitiesManifest", JSON.parse(capabilities.body));
    for (const { body } of statuses) expectSchema("DeploymentStatusManifest", JSON.parse(body));
  });

  it("refuses a version that is not higher, also past 53 bits", async () => {
    const server = await otherServer();
    server.offer("9007199254740993", [document("x")]);
    await server.agent.pass();
    expect(server.lastStatus("x").body).toContain('"adoptedManifestVersion":9007199254740993,');
    for (const version of ["9007199254740992", "9007199254740993", 1]) {
      server.offer(version, []);
      expect((await server.agent.pass()).said).toContain(`manifest version ${version} is refused`);
    }
    expect(wantedBy(server.agent)).toEqual(["x"]);
    server.offer("9007199254740994", []);
    expect(await server.agent.pass()).toEqual({ code: 0, said: "x: removing\nx: removed\n" });
    expect(server.lastStatus("x").status.state).toBe("removed");
  });

  it.each([
    ["a wrong digest", (entry) => ({ ...entry, digest: digestOf("other") }), "does not have the digest"],
    ["an unknown algorithm", (entry) => ({ ...entry, digest: "sha512:00" }), "only SHA-256"],
    ["a missing document", (entry) => ({ ...entry, url: "/api/v1/none" }), "answered 404"],
    ["a document on another host", (entry) => ({ ...entry, url: "https://other.example.com/x" }), "not its own"],
    ["an id that is a path", (entry) => ({ ...entry, deploymentId: "../x" }), "deployments[0].deploymentId"],
  ])("takes nothing from a manifest with %s, and asks for it again", async (_, spoil, cause) => {
    const server = await otherServer();
    server.offer(1, [document("old")]);
    await server.agent.pass();
    server.offer(2, [document("new")], spoil);
    expect([(await server.agent.pass()).said, wantedBy(server.agent)]).toEqual([
      expect.stringContaining(cause),
      ["old"],
    ]);
    server.offer(2, [document("new")]);
    await server.agent.pass();
    expect(wantedBy(server.agent)).toEqual(["new"]);
  });

  it("removes nothing for an error, or for a body that is no manifest", async () => {
    const server = await otherServer();
    server.offer(1, [document("x")]);
    await server.agent.pass();
    for (const body of [undefined, "", '{"manifestVersion": 2}', '{"manifestVersion": 2, "deployments": null}']) {
      server.answers[MANIFEST] = body;
      expect([(await server.agent.pass()).said, wantedBy(server.agent)]).toEqual([
        expect.stringContaining("cannot pull"),
        ["x"],
      ]);
    }
  });

  it("sends again what was not acknowledged, after a restart too, and nothing else", async () => {
    const server = await otherServer();
    server.offer(1, [document("x")]);
    server.refusal = { method: "POST", status: 500 };
    expect((await server.agent.pass()).said).toContain("cannot report: the server answered 500");
    server.refusal = undefined;
    for (let pass = 0; pass < 2; pass++) await server.agent.pass();
    expect(server.reports.filter(({ deploymentId }) => deploymentId)).toMatchObject([{ status: { state: "failed" } }]);
    expect(server.calls.findLast((call) => call.startsWith("GET"))).toMatch(/deployments "sha256:/);
  });

  it("obeys Retry-After", async () => {
    const server = await otherServer();
    server.refusal = { method: "GET", status: 429, headers: { "Retry-After": "600" } };
    await server.agent.start().logged("has asked not to be called for 599 more seconds");
    expect(server.calls).toHaveLength(1);
  });

  it("tries a failure again without a new manifest, and keeps reporting it as failed", async () => {
    const server = await otherServer();
    server.offer(1, [document("x")]);
    const running = server.agent.start("--interval", "1h");
    await eventually(() => expect(running.lines.filter((line) => line.includes(NOT_RUN))).toHaveLength(2));
    expect(server.reports.flatMap(({ status }) => status?.state ?? [])).toEqual(["failed"]);
  });

  it("runs neither another child's deployment, nor one that it is not eligible for", async () => {
    const server = await otherServer();
    const eligibilityRules = [{ labelSelector: { matchExpressions: [{ key: "zone", operator: "Exists" }] } }];
    const to = (deviceId) => ({ deviceId });
    server.offer(1, [
      document("mine", to("gw/a")),
      document("any", to("gw/*")),
      document("theirs", to("gw/b")),
      document("cold", {}, { deviceConstraints: { eligibilityRules } }),
    ]);
    await server.agent.pass("--device-id", "gw/a");
    expect(server.reports.slice(0, 2).map(({ properties }) => properties.id)).toEqual(["gw", "gw/a"]);
    expect(["mine", "any", "theirs", "cold"].map((id) => server.lastStatus(id).status.error)).toMatchObject([
      { message: NOT_RUN },
      { message: NOT_RUN },
      { code: "101" },
      { message: "this device is not eligible: it needs zone Exists" },
    ]);
  });
});

describe("an agent on git", () => {
  async function pulled() {
    const fleet = deviceFleet([device("a")]);
    fleet.set({
      "kiosk/margo.yaml": readFileSync(join(fleet.root, "kiosk/margo.yaml"), "utf8").replace("compose", "custom"),
      "clusters.yaml": [device("a", { profiles: ["custom"] })],
    });
    await fleet.publish();
    const agent = agentOn(["--git", fleet.repo("a")]);
    await agent.pass();
    return { repo: fleet.repo("a"), agent };
  }

  it.each([
    ["a file that cannot be parsed", (repo) => commitTo(repo, { "margo/app.yaml": "id: [" }), []],
    [
      "a repository that is made anew",
      (repo) => {
        rmSync(repo, { recursive: true });
        commitTo(bareRepository(repo), { "README.md": "New" });
      },
      [],
    ],
    [
      "a folder that is moved",
      (repo) => byHand(repo, "mkdir site; git mv margo .topovar site; git commit -qm Move"),
      [],
    ],
    ["a wrong directory", () => {}, ["--directory", "typo"]],
    ["a wrong branch", () => {}, ["--branch", "typo"]],
  ])("removes nothing for %s", async (_, spoil, flags) => {
    const { repo, agent } = await pulled();
    spoil(repo);
    expect([(await agent.pass(...flags)).said, wantedBy(agent).length]).toEqual([
      expect.stringContaining("cannot pull"),
      1,
    ]);
  });

  it("removes what a revert of the first commit takes back", async () => {
    const { repo, agent } = await pulled();
    byHand(repo, "git revert --no-edit HEAD; git commit --allow-empty -qm Later");
    expect(await agent.pass()).toEqual({ code: 0, said: "app: removing\napp: removed\n" });
  });

  it("keeps a second agent out of its state folder, until it is killed", async () => {
    const { agent } = await pulled();
    const running = agent.start();
    await running.logged(NOT_RUN);
    expect(await agent.pass()).toEqual({
      code: 2,
      said: expect.stringContaining("another Topovar is using this folder"),
    });
    await running.kill();
    expect((await agent.pass()).code).toBe(1);
  });
});

it.each([
  [[], "with --git or --server"],
  [["--server", "https://fleet.example.com"], "--server needs --cert, --key and --trust-bundle"],
  [["--server", "https://fleet.example.com", "--report"], "cannot be used with"],
  [["--git", "x", "--directory", "../y"], "--directory: this must be a folder inside"],
])("the agent refuses the flags %j", async (flags, message) => {
  expect(await agentOn(flags).pass()).toEqual({ code: 2, said: expect.stringContaining(message) });
});
