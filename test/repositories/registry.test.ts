import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { CORPUS, describeCorpus } from "../support/corpus.ts";
import { application, device } from "../support/devices.ts";
import { folder } from "../support/files.ts";
import { renderFiles, topology, workload } from "../support/fleet.ts";
import { git, trial } from "../support/git.ts";
import { describeWith, sh, topovar } from "../support/programs.ts";
import { DESCRIPTION, REGISTRY_TOOLS, registryForTests } from "../support/registry.ts";

const APPLICATION = "application/vnd.margo.app.v1+json";
const titled = (TITLE) =>
  application("compose", { web: { repository: "oci://packages.example.com/web", revision: "1.0.0" } }, { TITLE });
const fleetFor = (ref) => ({
  "clusters.yaml": [device("a")],
  "topology.yaml": topology(workload({ blueprint: { oci: { ref } } })),
});

describeWith(REGISTRY_TOOLS, "a blueprint in a registry", () => {
  const registry = registryForTests();
  const titleOf = async (ref, cache = folder()) => {
    const { exitCode, read, messages } = await renderFiles(fleetFor(ref), { cache });
    return exitCode === 0 ? read("a/margo/app.yaml")[0].spec.parameters.title.value : `${exitCode} ${messages}`;
  };

  it("is pulled by its tag as it is now, and the commit names its digest", async () => {
    const cache = folder();
    registry.pushApplication("apps/moving:1.0.0_b1", titled("one"));
    expect(await titleOf(`${registry.host}/apps/moving:1.0.0+b1`, cache)).toBe("one");
    const digest = registry.pushApplication("apps/moving:1.0.0_b1", titled("two"));
    expect(await titleOf(`oci://${registry.host}/apps/moving:1.0.0_b1`, cache)).toBe("two");
    const fleet = trial([], fleetFor(`${registry.host}/apps/moving:1.0.0_b1`));
    await fleet.publish();
    expect(git(fleet.repo("a"), "log", "--format=%B")).toContain(`apps/moving:1.0.0_b1@${digest}`);
  });

  it("by its digest needs no registry once it is cached, and a damaged cache is mended", async () => {
    const [cache, ref] = [
      folder(),
      `${registry.host}/apps/pinned@${registry.pushApplication("apps/pinned:1", titled("pinned"))}`,
    ];
    await titleOf(ref, cache);
    await registry.whileDown(async () => {
      expect(await titleOf(ref, cache)).toBe("pinned");
      expect(await titleOf(ref)).toMatch(/^1 .*cannot reach 127.0.0.1/);
    });
    for (const name of readdirSync(join(cache, "oci"))) writeFileSync(join(cache, "oci", name), "damaged");
    expect(await titleOf(ref, cache)).toBe("pinned");
  });

  it("is refused if it is not what its digests say, or no safe package", async () => {
    const digest = registry.pushApplication("apps/tampered:1", titled("true"));
    const layer = registry.fileOf(JSON.parse(readFileSync(registry.fileOf(digest), "utf8")).layers[0].digest);
    writeFileSync(layer, readFileSync(layer, "utf8").replace("true", "fake"));
    const cwd = folder({ "in/margo.yaml": titled("x"), "out.yaml": "a: b" });
    registry.push("apps/escaping:1", APPLICATION, join(cwd, "in"), `margo.yaml:${DESCRIPTION}`, "../out.yaml");
    registry.push("apps/other:1", "application/example", cwd, "out.yaml");
    const causes = {
      "tampered:1": "does not have that digest",
      "escaping:1": "leads out of the package",
      "other:1": "is not a Margo application package",
      "none:1": "there is no",
      none: "a tag or digest",
    };
    for (const [name, cause] of Object.entries(causes))
      expect(await titleOf(`${registry.host}/apps/${name}`)).toMatch(
        new RegExp(`^2 error: topology.yaml:\\d+: spec.workloads.0..blueprint.oci.*${cause}`),
      );
  });

  it("is listed by catalog, and add takes the newest release", async () => {
    for (const version of ["1.9.0", "1.10.0", "2.0.0-rc.1", "latest"])
      registry.pushApplication(`apps/shop:${version}`, { ...titled("x"), metadata: { name: "Shop", version } });
    const [source, root] = [`${registry.host}/apps/shop`, folder({ "clusters.yaml": [device("a")] })];
    const listed = JSON.parse((await topovar(["catalog", `oci://${source}`, "--output=json"])).stdout);
    expect(listed.map(({ name, version }) => `${name} ${version}`)).toEqual([
      "shop 1.10.0",
      "shop 1.9.0",
      "shop 2.0.0-rc.1",
    ]);
    expect(await topovar(["add", "shop", root, "--from", source, "--all"])).toMatchObject({ code: 0, stderr: "" });
    await topovar(["add", "shop", root, "--from", source, "--ref", "1.9.0", "--name", "older", "--all"]);
    expect(readFileSync(join(root, "main.yaml"), "utf8").match(/shop:[\d.]+/g)).toEqual(["shop:1.10.0", "shop:1.9.0"]);
  });

  /** The registry behind a gate that asks for a token, as hosted ones do. It pages tags, and sends blobs elsewhere. */
  async function gated() {
    const seenByStorage = [];
    const listen = async (handler) => {
      const server = createServer(handler);
      await once(server.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => server.close());
      return `127.0.0.1:${server.address().port}`;
    };
    const forward = async ({ url, headers: { accept } }, response) => {
      const answer = await fetch(`http://${registry.host}${url}`, { headers: { accept } });
      response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
    };
    const storage = await listen((request, response) => {
      seenByStorage.push(request.headers.authorization);
      forward(request, response);
    });
    const host = await listen(async (request, response) => {
      const {
        url,
        headers: { authorization },
      } = request;
      const isLoggedIn =
        authorization === `Basic ${btoa("user:pass:word")}` || (await text(request)).includes("refresh_token=refresh");
      if (url.startsWith("/token"))
        return isLoggedIn ? response.end('{"token": "granted"}') : response.writeHead(401).end();
      if (authorization !== "Bearer granted")
        return response
          .writeHead(401, { "WWW-Authenticate": `Bearer realm="http://${host}/token",service="gate"` })
          .end();
      if (url.endsWith("/tags/list"))
        return response.writeHead(200, { Link: `<${url}?last=0>; rel="next"` }).end('{"tags": []}');
      if (url.includes("/blobs/")) return response.writeHead(307, { Location: `http://${storage}${url}` }).end();
      return forward(request, response);
    });
    return { host, seenByStorage };
  }

  it("is pulled with Docker's credentials, which go to no other host", async () => {
    registry.pushApplication("apps/private:1.0.0", titled("private"));
    const { host, seenByStorage } = await gated();
    const bin = folder({
      "docker-credential-test": `#!/bin/sh\ntest "$(cat)" = ${host} && echo '{"Username": "user", "Secret": "pass:word"}'\n`,
    });
    sh("chmod", ["+x", join(bin, "docker-credential-test")]);
    const catalog = async (config) => {
      const env = {
        DOCKER_CONFIG: folder({ "config.json": JSON.stringify(config) }),
        PATH: bin + delimiter + process.env.PATH,
      };
      const { stdout, stderr } = await topovar(["catalog", `oci://${host}/apps/private`, "--cache", folder()], { env });
      return stdout + stderr;
    };
    for (const config of [
      { auths: { [`https://${host}/v1/`]: { auth: btoa("user:pass:word") } } },
      { auths: { [host]: { identitytoken: "refresh" } } },
      { credHelpers: { [host]: "test" } },
    ])
      expect(await catalog(config)).toContain("apps/private:1.0.0");
    expect(await catalog({ auths: { "other.example.com": { auth: btoa("user:pass:word") } } })).toContain(
      "does not let this user read",
    );
    expect(seenByStorage).toEqual([undefined, undefined, undefined]);
  });

  describeCorpus("Margo's own application", () => {
    it("renders as it does from a folder", async () => {
      const description = readFileSync(
        join(CORPUS, "margo/spec-current/valid/ApplicationDescription-hello-world.yaml"),
        "utf8",
      );
      const cwd = folder({ "margo.yaml": description, "resources/description.md": "Hello" });
      registry.push(
        "apps/hello:1.0",
        APPLICATION,
        cwd,
        `margo.yaml:${DESCRIPTION}`,
        "resources/description.md:application/octet-stream",
      );
      const from = (blueprint) =>
        renderFiles({ "f.yaml": [device("a", { profiles: ["helm"] }), topology(workload({ blueprint }))] });
      const [pulled, local] = [
        await from({ oci: { ref: `${registry.host}/apps/hello:1.0` } }),
        await from({ path: cwd }),
      ];
      expect([pulled.exitCode, pulled.files]).toEqual([0, local.files]);
    });
  });
});
