import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { CONTAINER_TOOLS, containerEngine } from "../support/containers.ts";
import { agentOn, application, certificates, device, deviceFleet, serve } from "../support/devices.ts";
import { folder } from "../support/files.ts";
import { byHand, commitCount, commitTo, show, tipOf } from "../support/git.ts";
import { describeWith, eventually, run, sh } from "../support/programs.ts";
import { archiveOf, REGISTRY_TOOLS, registryForTests } from "../support/registry.ts";

const service = (script, fields = {}) => ({
  image: "busybox",
  network_mode: "none",
  stop_grace_period: "0s",
  command: ["/bin/sh", "-c", script],
  ...fields,
});
const RUN = "exec sleep 3600";

describeWith([...CONTAINER_TOOLS, ...REGISTRY_TOOLS, "docker-compose", "gpg"], "Compose on a device", () => {
  const registry = registryForTests();
  let packages = 0;
  const pushed = (services, files = {}, rest = {}) =>
    registry.pushCompose(`app-${packages++}`, "1.0.0", { "compose.yaml": { services, ...rest }, ...files });

  /** A device that pulls from git. */
  async function fromGit(skip, components, values, margo) {
    const [engine, fleet] = [await containerEngine(skip), deviceFleet([device("a", margo)])];
    const change = async (...description) => {
      fleet.set({ "kiosk/margo.yaml": application("compose", ...description) });
      expect((await fleet.publish({ confirmRemovals: async () => true })).messages).toBe("");
    };
    await change(components, values);
    return {
      engine,
      fleet,
      change,
      agent: agentOn(["--git", fleet.repo("a")], { ...engine.env, AGENT_SECRET: "private" }),
    };
  }

  it("takes a change from the canary to the next wave, halts on one that exits, and is restored by the revert", async ({
    skip,
  }) => {
    const web = service(`echo "$$TITLE" >> /data/log; test "$$TITLE" != broken && ${RUN}`, {
      environment: ["TITLE"],
      volumes: ["data:/data"],
    });
    const description = application(
      "compose",
      { web: pushed({ web }, {}, { volumes: { data: {} } }) },
      { TITLE: "one" },
    );
    const [engine, fleet, certs] = [
      await containerEngine(skip),
      deviceFleet([device("a"), device("b")], description),
      certificates("a"),
    ];
    const rollout = {
      waves: [
        { name: "canary", clusters: { names: ["a"] } },
        { name: "rest", clusters: { all: true } },
      ],
    };
    const rollOut = (title) => {
      fleet.want({ inputs: { title } }, { rollout });
      return fleet.publish({ wait: true, timeout: 120 });
    };
    fleet.want({}, { rollout });
    expect((await fleet.publish()).states).toEqual({ "a/app": "added", "b/app": "waiting" });
    agentOn(["--server", (await serve(fleet, certs)).url, ...certs.flags("a")], engine.env).start();
    expect(await rollOut("one")).toMatchObject({ exitCode: 0, states: { "b/app": "added" } });
    expect(await rollOut("two")).toMatchObject({ exitCode: 0, states: { "a/app": "changed", "b/app": "changed" } });
    expect(await engine.exec("web", "cat /data/log")).toBe("one\ntwo\n");

    const halted = await rollOut("broken");
    expect([halted.exitCode, halted.rollouts[0].waves[0].state]).toEqual([3, "halted"]);
    expect(show(fleet.repo("b"), "margo/app.yaml")).toContain("value: two");
    expect((await fleet.status()).devices[0].deployments).toMatchObject([
      { state: "failed", error: expect.stringMatching(/exited/) },
    ]);

    byHand(fleet.repo("a"), "git revert --no-edit HEAD");
    await eventually(async () =>
      expect((await fleet.status()).devices[0].deployments).toMatchObject([{ state: "installed", isCurrent: true }]),
    );
    expect(await engine.exec("web", "cat /data/log")).toMatch(/^one\ntwo\n(?:broken\n)+two\n$/);
  });

  it.for(["application.margo.org/v1alpha1", "margo.deployment/v1", "v1-rc3"])(
    "gets its values as they are from %s, and none of the agent's",
    async (format, { skip }) => {
      const text = `a$b \${HOME} $$ #c 'd' "e" \\n\nf `;
      const web = service(RUN, { environment: { TEXT: "${TEXT}", COUNT: "${COUNT}", LEAK: "${AGENT_SECRET:-}" } });
      const { engine, fleet, agent } = await fromGit(
        skip,
        { web: pushed({ web }) },
        { TEXT: text, COUNT: 3 },
        { format },
      );
      expect(await agent.pass()).toEqual({ code: 0, said: "app: installing\napp: installed\n" });
      expect(await engine.exec("web", 'printf "%s|" "$TEXT" "$COUNT" "$LEAK"')).toBe(`${text}|3||`);
      expect(tipOf(fleet.repo("a"), "topovar/state")).toBeUndefined();

      const id = await engine.idOf("web");
      for (let pass = 0; pass < 2; pass++) expect(await agent.pass("--report")).toEqual({ code: 0, said: "" });
      expect([await engine.idOf("web"), commitCount(fleet.repo("a"), "topovar/state")]).toEqual([id, 1]);
      expect((await fleet.status()).variants[0].health).toBe("healthy");
    },
  );

  it("starts components in order, stops at one that fails, and leaves alone those that have not changed", async ({
    skip,
  }) => {
    const first = pushed({
      migrate: service("true"),
      db: service(RUN, { depends_on: { migrate: { condition: "service_completed_successfully" } } }),
    });
    const [last, ends] = [pushed({ web: service(RUN) }), pushed({ cache: service("sleep 1") })];
    const { engine, change, agent } = await fromGit(skip, { first, middle: ends, last });
    expect(await agent.pass()).toEqual({ code: 1, said: expect.stringMatching(/app: failed: middle: .*exited/) });
    expect(await engine.services()).toEqual(["db"]);
    const db = await engine.idOf("db");
    await change({ first, last });
    expect((await agent.pass()).code).toBe(0);
    expect([await engine.services("--all"), await engine.idOf("db")]).toEqual([["db", "migrate", "web"], db]);
  });

  it("fails a component at its timeout, unless it need not wait", async ({ skip }) => {
    const slow = pushed({
      slow: service(RUN, {
        healthcheck: { test: ["CMD", "/bin/sh", "-c", "false"], interval: "1h", start_period: "1h" },
      }),
    });
    const { engine, change, agent } = await fromGit(skip, {
      slow: { ...slow, timeout: "0m2s" },
      web: pushed({ web: service(RUN) }),
    });
    expect(await agent.pass()).toEqual({ code: 1, said: expect.stringContaining("app: failed: slow: ") });
    expect(await engine.services()).toEqual(["slow"]);
    await change({ slow: { ...slow, wait: false }, web: pushed({ web: service(RUN) }) });
    expect([(await agent.pass()).code, await engine.services()]).toEqual([0, ["slow", "web"]]);
  });

  it("keeps data through an upgrade and a removal, and touches no other container", async ({ skip }) => {
    const web = service(RUN, { volumes: ["named:/named", "./data:/data", "./motd:/motd"] });
    const version = (motd) => ({ web: pushed({ web }, { motd, "data/seed": "seed" }, { volumes: { named: {} } }) });
    const { engine, fleet, change, agent } = await fromGit(skip, version("first"));
    await engine.podman(
      "run",
      "--detach",
      "--network=none",
      "--label=com.docker.compose.service=theirs",
      "busybox",
      "/bin/sleep",
      "3600",
    );
    await agent.pass();
    await engine.exec("web", "echo kept | tee /named/file; echo ' named' > /named/file; echo ' grown' > /data/seed");
    const contents = () => engine.exec("web", "cat /motd /named/file /data/seed");
    await change(version("second"));
    await agent.pass();
    expect(await contents()).toBe("second named\n grown\n");

    commitTo(fleet.repo("a"), { "margo/app.yaml": null });
    expect(await agent.pass()).toEqual({ code: 0, said: "app: removing\napp: removed\n" });
    expect(await engine.services("--all")).toEqual(["theirs"]);
    byHand(fleet.repo("a"), "git revert --no-edit HEAD");
    await agent.pass();
    expect(await contents()).toBe("second named\n grown\n");
  });

  it("keeps a workload running while offline, and brings it back when it stops", async ({ skip }) => {
    const { engine, fleet, agent } = await fromGit(skip, { web: pushed({ web: service(RUN) }) });
    await agent.pass();
    sh("mv", [fleet.repo("a"), fleet.repo("away")]);
    await registry.whileDown(async () => {
      const running = agent.start("--report");
      await running.logged("cannot pull");
      await engine.whileDown(() => running.logged("app: pending"));
      await running.logged("app: installed");
      await engine.podman("kill", await engine.idOf("web"));
      await running.logged("app: failed: web: the service web has exited with 137");
      await eventually(
        () => expect(running.lines.filter((line) => line === "app: installed")).toHaveLength(2),
        150_000,
      );
      expect(await engine.services()).toEqual(["web"]);
      sh("mv", [fleet.repo("away"), fleet.repo("a")]);
      await eventually(async () => expect((await fleet.status()).variants[0].health).toBe("healthy"));
    });
  });

  it.for(["always", "no"])(
    "takes a container that keeps crashing for failed, with the restart policy %s",
    async (restart, { skip }) => {
      const { agent } = await fromGit(skip, { web: pushed({ web: service("sleep 8; exit 1", { restart }) }) });
      const running = agent.start();
      await running.logged("app: installed");
      await eventually(() =>
        expect(
          running.lines.filter((line) => /failed: web: the service web has (?:restarted|exited)/.test(line)),
        ).toHaveLength(2),
      );
      expect(running.lines.filter((line) => line === "app: installed")).toHaveLength(1);
    },
  );

  it("installs the fix for one component while another keeps restarting", async ({ skip }) => {
    const web = pushed({ web: service("sleep 7; exit 1", { restart: "always" }) });
    const { engine, change, agent } = await fromGit(skip, { web });
    await agent.pass();
    await eventually(async () =>
      expect((await engine.podman("inspect", "--format={{.RestartCount}}", await engine.idOf("web"))).stdout).toMatch(
        /^[1-9]/,
      ),
    );
    await change({ web, db: pushed({ db: service(RUN) }) });
    expect([(await agent.pass()).code, await engine.services("--all")]).toEqual([1, ["db", "web"]]);
  });

  it("repairs a release from the package that it had, though its tag has moved", async ({ skip }) => {
    const push = (WORD) =>
      registry.pushCompose("moving", "1.0.0", {
        "compose.yaml": { services: { web: service(RUN, { environment: { WORD } }) } },
      });
    const { engine, agent } = await fromGit(skip, { web: push("published") });
    await agent.pass();
    push("unpublished");
    await engine.podman("rm", "--force", "--time=0", await engine.idOf("web"));
    expect((await agent.pass()).said).toContain("the service web has no container");
    expect(await engine.exec("web", "echo $WORD")).toBe("published\n");
  });

  it("comes to the wanted state, with nothing left over, however often it is killed", async ({ skip }) => {
    const [one, two] = ["one", "two"].map((name) => ({ [name]: pushed({ [name]: service(RUN) }) }));
    const { engine, change, agent } = await fromGit(skip, one);
    for (const [round, delay] of [0, 40, 120, 300, 700, 1500].entries()) {
      await change(round % 2 === 0 ? one : two);
      const running = agent.start();
      await eventually(() => expect(running.lines).not.toEqual([]));
      await sleep(delay);
      await running.kill();
    }
    await eventually(async () => expect((await agent.pass()).code).toBe(0));
    expect(await engine.services("--all")).toEqual(["two"]);
  });

  it("changes nothing until every package is verified, and refuses a variable that steers Compose", async ({
    skip,
  }) => {
    const old = pushed({ old: service(RUN) });
    const { engine, change, agent } = await fromGit(skip, { old });
    await agent.pass();
    const tampered = pushed({ second: service(RUN) });
    const manifest = sh("oras", ["manifest", "fetch", "--plain-http", `${tampered.repository.slice(6)}:1.0.0`]);
    const file = registry.fileOf(JSON.parse(manifest).layers[0].digest);
    writeFileSync(file, readFileSync(file).reverse());
    await change({ first: pushed({ first: service(RUN) }), second: tampered });
    expect((await agent.pass()).said).toMatch(/failed: second: .* does not have that digest/);
    await change({ old }, { DOCKER_HOST: "unix:///nonexistent" });
    expect((await agent.pass()).said).toContain("may not set DOCKER_HOST");
    expect(await engine.services("--all")).toEqual(["old"]);
  });

  it("runs a packageLocation only if the key at keyLocation has signed it", async ({ skip }) => {
    const home = folder();
    onTestFinished(() => run("gpgconf", ["--homedir", home, "--kill", "all"]));
    const gpg = (...args) =>
      sh("gpg", ["--homedir", home, "--batch", "--passphrase", "", ...args], { encoding: "buffer" });
    for (const name of ["vendor", "other"]) gpg("--quick-generate-key", `${name}@example.com`, "ed25519");
    const archive = archiveOf({ "docker-compose.yml": { services: { web: service(RUN) } } });
    const signed = (by, how) => gpg("--local-user", `${by}@example.com`, "--output", "-", how, archive);
    const files = { "/key.asc": gpg("--armor", "--export", "vendor@example.com") };
    const server = createServer(({ url }, response) => response.writeHead(files[url] ? 200 : 404).end(files[url]));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close());
    const base = `http://127.0.0.1:${server.address().port}`;
    const properties = { packageLocation: `${base}/app.tgz`, keyLocation: `${base}/key.asc` };
    const { engine, change, agent } = await fromGit(
      skip,
      { web: properties },
      {},
      { format: "application.margo.org/v1alpha1" },
    );

    const content = readFileSync(archive);
    for (const [body, signature] of [
      [content, undefined],
      [content, signed("other", "--detach-sign")],
      [Buffer.concat([content, Buffer.alloc(1)]), signed("vendor", "--detach-sign")],
      [signed("vendor", "--store"), undefined],
    ]) {
      Object.assign(files, { "/app.tgz": body, "/app.tgz.sig": signature });
      expect((await agent.pass()).said).toContain("the package has no good signature");
    }
    expect(await engine.services("--all")).toEqual([]);
    Object.assign(files, {
      "/app.tgz": content,
      "/app.tgz.sig": signed("vendor", "--detach-sign"),
      "/inline.gpg": signed("vendor", "--sign"),
    });
    expect([(await agent.pass()).code, await engine.services()]).toEqual([0, ["web"]]);
    await change({ web: { ...properties, packageLocation: `${base}/inline.gpg` } });
    expect((await agent.pass()).code).toBe(0);
  });
});
