import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Extension } from "@peculiar/x509";
import { writeDurably } from "../../support/files.ts";
import { lazyLibrary } from "../../support/lazy.ts";
import { fault } from "../../support/problem.ts";

export const TRIAL_DAYS = 30;

const library = lazyLibrary<typeof import("@peculiar/x509")>("x509");
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const TRUST_DOMAIN = "spiffe://topovar-trial.test";
const SERVER = `${TRUST_DOMAIN}/margo/wfm/trial`;
const AUTHORITY = "CN=Topovar authority for trials only";
const DAY_MS = 86_400_000;

/** Writes whichever of an authority, its bundle and the certificates the folder lacks. Gives the files that it wrote. */
export async function writeTrialCertificates(folder: string, clients: readonly string[]): Promise<string[]> {
  const invalid = clients.find((id) => !/^\w[\w.-]*$/.test(id));
  if (invalid !== undefined) throw fault(`"${invalid}" cannot be a client's id; use letters, digits and ._-`);
  const written: string[] = [];
  const write = async (name: string, text: string): Promise<void> => {
    await writeDurably(join(folder, name), text);
    written.push(join(folder, name));
  };
  const issue = async (name: string, id: string, signer?: webcrypto.CryptoKeyPair): Promise<void> => {
    if (existsSync(join(folder, `${name}.crt`))) return;
    const { key, certificate } = await newCertificate(id, signer);
    await write(`${name}.key`, key);
    await write(`${name}.crt`, certificate);
  };

  if (!existsSync(join(folder, "authority.crt")) && existsSync(join(folder, "server.crt")))
    throw fault("this has certificates, but not the authority that signed them; name another folder", { file: folder });
  await issue("authority", TRUST_DOMAIN);
  const authority = new X509Certificate(readFileSync(join(folder, "authority.crt")));
  if (authority.subject !== AUTHORITY || Date.parse(authority.validTo) < Date.now())
    throw fault("this has expired, or is no trial authority; name another folder", {
      file: join(folder, "authority.crt"),
    });
  if (!existsSync(join(folder, "bundle.json"))) await write("bundle.json", bundleOf(authority));
  const key = createPrivateKey(readFileSync(join(folder, "authority.key"))).export({ type: "pkcs8", format: "der" });
  const signer = {
    privateKey: await webcrypto.subtle.importKey("pkcs8", key, ALGORITHM, false, ["sign"]),
    publicKey: await webcrypto.subtle.importKey("jwk", authority.publicKey.export({ format: "jwk" }), ALGORITHM, true, [
      "verify",
    ]),
  };
  await issue("server", SERVER, signer);
  for (const id of clients) await issue(join("clients", id), `${SERVER}/client/${id}`, signer);
  return written;
}

/** Without a signer, it is the authority's own. */
async function newCertificate(
  id: string,
  signer: webcrypto.CryptoKeyPair | undefined,
): Promise<{ key: string; certificate: string }> {
  const { privateKey, publicKey } = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await library().X509CertificateGenerator.create({
    subject: signer ? "CN=Topovar certificate for trials only" : AUTHORITY,
    issuer: AUTHORITY,
    // A device's clock may be behind.
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + TRIAL_DAYS * DAY_MS),
    publicKey,
    signingKey: signer?.privateKey ?? privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      ...extensionsOf(id, !signer),
      await library().SubjectKeyIdentifierExtension.create(publicKey),
      await library().AuthorityKeyIdentifierExtension.create(signer?.publicKey ?? publicKey),
    ],
  });
  return {
    key: KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }).toString(),
    certificate: `${certificate.toString("pem")}\n`,
  };
}

function extensionsOf(id: string, isAuthority: boolean): Extension[] {
  const x509 = library();
  const { keyCertSign, digitalSignature } = x509.KeyUsageFlags;
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  return [
    new x509.BasicConstraintsExtension(isAuthority, undefined, true),
    new x509.KeyUsagesExtension(isAuthority ? keyCertSign : digitalSignature, true),
    new x509.SubjectAlternativeNameExtension([{ type: "url", value: id }]),
    ...(isAuthority ? [] : [new x509.ExtendedKeyUsageExtension([serverAuth, clientAuth])]),
  ];
}

function bundleOf({ publicKey, raw }: X509Certificate): string {
  const key = { ...publicKey.export({ format: "jwk" }), use: "x509-svid", x5c: [raw.toString("base64")] };
  return `${JSON.stringify({ spiffe_sequence: 1, keys: [key] }, null, 2)}\n`;
}
