import { X509Certificate } from "node:crypto";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { agentOn, certificates, deviceFleet, MANIFEST, serve } from "../support/devices.ts";
import { folder } from "../support/files.ts";
import { describeWith, eventually, sh, topovar } from "../support/programs.ts";

const SERVER = "spiffe://topovar-trial.test/margo/wfm/trial";

/** A certificate that OpenSSL makes, signed by the authority at `issuer`. It gives its files' path, less the ending. */
function issue(issuer, ...extensions) {
  const base = join(folder({ "empty.cnf": "" }), "issued");
  const files = [
    "-config",
    join(base, "../empty.cnf"),
    "-keyout",
    `${base}.key`,
    "-out",
    `${base}.crt`,
    "-CA",
    `${issuer}.crt`,
    "-CAkey",
    `${issuer}.key`,
  ];
  sh("openssl", [
    "req",
    "-x509",
    "-newkey",
    "rsa:2048",
    "-noenc",
    "-subj",
    `/O=${base.slice(-13, -7)}`,
    ...files,
    ...extensions.flatMap((each) => ["-addext", each]),
  ]);
  return base;
}

async function served() {
  const [fleet, certs] = [deviceFleet(), certificates("a")];
  await fleet.publish();
  const server = await serve(fleet, certs);
  const authority = join(certs.root, "authority");
  const holding = (base, ...chain) =>
    server.as({
      ...certs.tls("a"),
      key: readFileSync(`${base}.key`),
      cert: [base, ...chain].map((each) => readFileSync(`${each}.crt`)).join(""),
    });
  return { certs, server, authority, holding };
}

describeWith(["openssl"], "mutual TLS", () => {
  it("lets in a client of any issuer in the bundle, through an intermediate", async () => {
    const { authority, holding } = await served();
    const intermediate = issue(authority, "basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign");
    const leaf = issue(
      intermediate,
      `subjectAltName=DNS:a.example.com,URI:${SERVER}/client/a`,
      "keyUsage=critical,digitalSignature",
    );
    expect((await holding(leaf, intermediate).get(MANIFEST)).status).toBe(200);
  });

  it("drops every other connection", async () => {
    const { certs, server, authority, holding } = await served();
    const own = `subjectAltName=URI:${SERVER}/client/a`;
    const refused = {
      "no certificate": server.as({ ca: certs.tls("a").ca }),
      "TLS 1.2": server.as({ ...certs.tls("a"), maxVersion: "TLSv1.2" }),
      "another authority": server.as({ ...certificates("a").tls("a"), ca: certs.tls("a").ca }),
      "the server's own id": server.as("server"),
      "another fleet manager's client": holding(issue(authority, `subjectAltName=URI:${SERVER}2/client/a`)),
      "two ids": holding(issue(authority, `${own},URI:${SERVER}/client/b`)),
      "an authority": holding(issue(authority, own, "basicConstraints=critical,CA:true", "keyUsage=digitalSignature")),
      "a signer of lists": holding(issue(authority, own, "keyUsage=critical,digitalSignature,cRLSign")),
    };
    for (const [what, caller] of Object.entries(refused))
      await expect(caller.get(MANIFEST), what).rejects.toHaveProperty("code");
    expect((await holding(issue(authority, own)).get(MANIFEST)).status).toBe(200);
  });

  it("takes up a new certificate once its key has come too, and a new bundle", async () => {
    const { certs, server, authority } = await served();
    const [a, renewed] = [server.as("a"), issue(authority, `subjectAltName=URI:${SERVER}`)];
    const serial = async () => (await a.get(MANIFEST)).serverCertificate.serialNumber;
    const before = await serial();
    copyFileSync(`${renewed}.crt`, join(certs.root, "server.crt"));
    await server.logged("keeping the last good certificates");
    expect(await serial()).toBe(before);
    copyFileSync(`${renewed}.key`, join(certs.root, "server.key"));
    await eventually(async () =>
      expect(await serial()).toBe(new X509Certificate(readFileSync(`${renewed}.crt`)).serialNumber),
    );

    const other = certificates("a");
    copyFileSync(join(other.root, "bundle.json"), join(certs.root, "bundle.json"));
    await eventually(() => expect(a.get(MANIFEST)).rejects.toThrow());
    expect((await server.as({ ...other.tls("a"), ca: certs.tls("a").ca }).get(MANIFEST)).status).toBe(200);
  });

  it("makes the agent refuse a server with another id", async () => {
    const { certs, server, authority } = await served();
    const stranger = issue(authority, `subjectAltName=URI:${SERVER}2/client/a`);
    const flags = [
      "--server",
      server.url,
      ...certs.flags("a"),
      "--cert",
      `${stranger}.crt`,
      "--key",
      `${stranger}.key`,
    ];
    expect(await agentOn(flags).pass()).toEqual({
      code: 1,
      said: expect.stringContaining(`its certificate is not that of ${SERVER}2`),
    });
  });

  it("names the file that does not fit", async () => {
    const [fleet, certs] = [deviceFleet(), certificates("a")];
    const start = async (flag, file) => {
      const { code, stderr } = await topovar([
        "serve",
        fleet.root,
        "--state",
        folder(),
        ...certs.flags("server"),
        flag,
        join(certs.root, file),
      ]);
      return `${code} ${stderr.replaceAll(`${certs.root}/`, "")}`;
    };
    expect(await start("--trust-bundle", "authority.crt")).toContain(
      "2 error: authority.crt: this must be a SPIFFE bundle",
    );
    expect(await start("--cert", "clients/a.crt")).toContain(
      "2 error: clients/a.crt: this must be a server's X.509-SVID",
    );
    expect(await start("--key", "clients/a.key")).toContain(
      "2 error: clients/a.key: this is not the key of server.crt",
    );
    expect(await start("--cert", "none")).toContain("2 error: none: there is no such file");
  });

  it("has trial certificates that OpenSSL verifies, and adds clients under the same authority", async () => {
    const { root } = certificates("a");
    const { stdout } = await topovar(["trial-certificates", root, "--client", "a", "--client", "late"]);
    expect(stdout.replaceAll(`${root}/`, "")).toMatch(
      /^Wrote clients\/late.key, clients\/late.crt.\nThey are for trials only/,
    );
    sh(
      "openssl",
      ["verify", "-x509_strict", "-CAfile", "authority.crt", "server.crt", "clients/a.crt", "clients/late.crt"],
      { cwd: root },
    );
    expect((await topovar(["trial-certificates", root, "--client", "../x"])).code).toBe(2);
  });
});
