import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createSecureContext, type PeerCertificate, type SecureContextOptions } from "node:tls";
import * as z from "zod";
import { parseJson } from "../../support/http.ts";
import { fault } from "../../support/problem.ts";

export interface IdentityFiles {
  /** The X.509-SVID and its intermediates, as PEM. */
  readonly cert: string;
  readonly key: string;
  /** The trust domain's SPIFFE bundle. */
  readonly trustBundle: string;
}

/** One end of Margo's mutual TLS. */
export interface Identity {
  /** The SPIFFE id of the fleet manager: the end itself, or the one that it is a client of. */
  readonly server: string;
  readonly client: string | undefined;
  readonly tls: SecureContextOptions;
}

const MARGO_ID = /^(spiffe:\/\/[a-z0-9._-]+\/margo\/wfm\/[\w.-]+)(?:\/client\/([\w.-]+))?$/;
const bundleSchema = z.object({
  keys: z.array(z.object({ use: z.string().optional(), x5c: z.array(z.string()).optional() })),
});

/** Throws unless the files fit each other and the role, so that a half-finished rotation is never taken up. */
export function readIdentity(files: IdentityFiles, role: "server" | "client"): Identity {
  const [cert, key] = [readFile(files.cert), readFile(files.key)];
  const certificate = parsed(() => new X509Certificate(cert), "this is not a PEM certificate", files.cert);
  const id = margoIdOf(certificate.toLegacyObject());
  if (!id || (id.client === undefined) !== (role === "server")) {
    const form = `spiffe://DOMAIN/margo/wfm/NAME${role === "client" ? "/client/ID" : ""}`;
    throw fault(`this must be a ${role}'s X.509-SVID: no authority, with one URI, ${form}`, { file: files.cert });
  }
  const tls = {
    cert,
    key,
    ca: readTrustBundle(files.trustBundle),
    minVersion: "TLSv1.3",
    allowPartialTrustChain: true,
  } as const;
  const privateKey = parsed(() => createPrivateKey(key), "this is not an unencrypted PEM key", files.key);
  if (!certificate.checkPrivateKey(privateKey))
    throw fault(`this is not the key of ${files.cert}`, { file: files.key });
  parsed(() => createSecureContext(tls), "TLS cannot use this chain of certificates", files.cert);
  return { ...id, tls };
}

/** Undefined unless the certificate is an X.509-SVID of a fleet manager or of its client. */
export function margoIdOf({
  raw,
  subjectaltname,
}: Pick<PeerCertificate, "raw" | "subjectaltname">): Pick<Identity, "server" | "client"> | undefined {
  // Node escapes a comma within a name, so this cannot split one.
  const uris = subjectaltname?.split(", ").filter((name) => name.startsWith("URI:")) ?? [];
  const [, server, client] = MARGO_ID.exec(uris[0]?.slice("URI:".length) ?? "") ?? [];
  return server && uris.length === 1 && !maySign(raw) ? { server, client } : undefined;
}

// Node does not give these two extensions, so they are found in the DER: the OID, the critical flag, then the value.
const IS_AUTHORITY = /0603551d13(?:0101ff)?04..30..0101ff/;
const KEY_USAGE = /0603551d0f(?:0101ff)?04..03....(..)/g;
const SIGNS_CERTIFICATES_OR_LISTS = 0b0000_0110;

function maySign(raw: Buffer): boolean {
  const der = raw.toString("hex");
  const usages = Array.from(der.matchAll(KEY_USAGE), ([, bits = ""]) => Number.parseInt(bits, 16));
  return IS_AUTHORITY.test(der) || usages.some((bits) => bits & SIGNS_CERTIFICATES_OR_LISTS);
}

/** The bundle's authorities for X.509-SVIDs, as PEM. */
function readTrustBundle(file: string): string[] {
  const json = parseJson(readFile(file));
  const { data } = bundleSchema.safeParse(json);
  const authorities = data?.keys.flatMap(({ use, x5c }) => (use === "x509-svid" && x5c?.[0]) || []) ?? [];
  if (authorities.length === 0)
    throw fault(
      `this must be a SPIFFE bundle, but ${json ? 'has no key whose "use" is "x509-svid"' : "is not valid JSON"}`,
      { file },
    );
  return authorities.map((der) =>
    parsed(() => new X509Certificate(Buffer.from(der, "base64")).toString(), "an x5c here is no certificate", file),
  );
}

function readFile(file: string): string {
  if (!existsSync(file)) throw fault("there is no such file", { file });
  return new TextDecoder().decode(readFileSync(file));
}

function parsed<T>(parse: () => T, message: string, file: string): T {
  try {
    return parse();
  } catch {
    throw fault(message, { file });
  }
}
