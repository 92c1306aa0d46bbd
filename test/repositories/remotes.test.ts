import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { folder, readTree } from "../support/files.ts";
import { cluster } from "../support/fleet.ts";
import { APP, bareRepository, commitTo, git, show, trial } from "../support/git.ts";
import { describeWith, sh, topovar } from "../support/programs.ts";
import { startGitea, startSshd } from "../support/servers.mjs";
import { findTool } from "../support/tools.mjs";

const fleetAt = (...urls) =>
  trial([], { "clusters.yaml": urls.map((url, at) => cluster(`c${at}`, {}, { repository: { url } })) });
const publish = (fleet, env, ...flags) => topovar(["publish", fleet.root, "--cache", fleet.cache, ...flags], { env });

describeWith(["gitea", "openssl"], "publishing to Gitea", () => {
  let gitea;
  beforeAll(async () => {
    gitea = await startGitea();
  });
  afterAll(() => gitea?.stop());

  /** Gitea behind HTTPS. `intercept` may answer in its place. */
  async function front(intercept = () => false) {
    const home = folder();
    const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
    sh("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert", ...subject], {
      cwd: home,
    });
    const server = createServer(readTree(home), (incoming, response) => {
      if (intercept(incoming, response)) return;
      const forward = request(
        gitea.url + incoming.url,
        { method: incoming.method, headers: incoming.headers },
        (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(forward);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return {
      urlOf: (name) => `https://fleet:${gitea.token}@127.0.0.1:${server.address().port}/fleet/${name}.git`,
      env: { GIT_SSL_CAINFO: join(home, "cert") },
    };
  }

  it("works over HTTPS, and the token is in no argument, message, commit or cache file", async () => {
    const { authorized } = await gitea.create("secure");
    const { urlOf, env } = await front();
    const spy = folder({ git: `#!/bin/sh\necho "$@" >> "$0.log"\nexec ${findTool("git")} "$@"\n` });
    chmodSync(join(spy, "git"), 0o755);
    const fleet = fleetAt(urlOf("secure"), urlOf("missing"));
    const result = await publish(fleet, { ...env, PATH: spy + delimiter + process.env.PATH }, "--output", "json");
    expect(JSON.parse(result.stdout).variants.map(({ state }) => state)).toEqual(["added", "failed"]);
    const clone = folder();
    git(clone, "clone", "--quiet", authorized, ".");
    const calls = readFileSync(join(spy, "git.log"), "utf8");
    expect(calls).toMatch(/^push /m);
    expect(calls).not.toMatch(/--force| \+\w/);
    const seen = JSON.stringify([result, calls, git(clone, "log", "--patch"), readTree(fleet.cache)]);
    expect([seen.includes(gitea.token), seen.includes(btoa(`fleet:${gitea.token}`))]).toEqual([false, false]);
  });

  it("takes a token from git's own credential helper, or as the URL's user", async () => {
    const [helped, named] = [await gitea.create("helped"), await gitea.create("named")];
    const helper = {
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: "credential.helper",
      GIT_CONFIG_VALUE_0: `!f() { echo username=fleet; echo password=${gitea.token}; }; f`,
    };
    expect(await publish(fleetAt(helped.url), helper)).toMatchObject({ code: 0 });
    expect(await publish(fleetAt(named.url.replace("//", `//${gitea.token}@`)))).toMatchObject({ code: 0 });
  });

  it("does not wait at a password prompt", async () => {
    expect(await publish(fleetAt((await gitea.create("locked")).url))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("git has no credentials"),
    });
  });

  it("retries through outages and rate limits, a few calls at a time", async () => {
    const names = ["r1", "r2", "r3", "r4"];
    for (const name of names) await gitea.create(name);
    const faults = [503, 429, 502, 429, 500];
    let [open, most] = [0, 0];
    const { urlOf, env } = await front((incoming, response) => {
      most = Math.max(most, ++open);
      response.on("finish", () => open--);
      const status = faults.length > 2 || incoming.url.endsWith("/git-receive-pack") ? faults.shift() : undefined;
      return status && incoming.resume() && response.writeHead(status).end();
    });
    expect(await publish(fleetAt(...names.map(urlOf)), env, "--concurrency", "2")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Pushed 4 commits"),
    });
    expect([faults, most <= 2]).toEqual([[], true]);
  });

  it("gives up on a server that never answers, and goes on with the others", async () => {
    await gitea.create("quick");
    const { urlOf, env } = await front(({ url }) => url.includes("silent"));
    const { code, stdout, stderr } = await publish(
      fleetAt(urlOf("silent"), urlOf("quick")),
      env,
      "--git-timeout",
      "5s",
    );
    expect([code, stdout, stderr]).toEqual([
      1,
      expect.stringContaining("Pushed 1 commit"),
      expect.stringContaining("timed out after 5 s"),
    ]);
  });
});

describeWith(["sshd", "ssh-keygen"], "publishing over SSH", () => {
  it("uses git's own settings for the key, the author and signing, and never asks for a password", async () => {
    const sshd = await startSshd();
    onTestFinished(sshd.stop);
    const repository = bareRepository(join(folder(), "r.git"));
    commitTo(repository, { "README.md": "words" });
    const fleet = fleetAt(sshd.urlOf(repository));
    const ssh = `ssh -F /dev/null -o IdentityAgent=none -o IdentitiesOnly=yes -o UserKnownHostsFile=${sshd.knownHosts}`;
    expect(await publish(fleet, { GIT_SSH_COMMAND: `${ssh} -o IdentityFile=none` })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Permission denied"),
    });

    const home = folder({
      config: `[user]\nname = Fleet CI\nemail = ci@example.com\nsigningkey = ${sshd.identity}\n[gpg]\nformat = ssh\n[commit]\ngpgsign = true\n`,
      signers: `ci@example.com ${readFileSync(`${sshd.identity}.pub`, "utf8")}`,
    });
    expect(
      await publish(fleet, { GIT_SSH_COMMAND: `${ssh} -i ${sshd.identity}`, GIT_CONFIG_GLOBAL: join(home, "config") }),
    ).toMatchObject({ code: 0 });
    expect(
      git(repository, "-c", `gpg.ssh.allowedSignersFile=${join(home, "signers")}`, "log", "--format=%an %G?"),
    ).toBe("Fleet CI G\nTest N");
    expect(show(repository, APP)).toContain("web:1");
  });
});
