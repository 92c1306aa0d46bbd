import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fault } from "../../support/problem.ts";
import type { Environment } from "../../support/runner.ts";
import { type Settings, withSettings } from "./git.ts";

export interface Credentials {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  readonly bearerToken?: string | undefined;
  /** An SSH private key. */
  readonly identity?: string | undefined;
  readonly knownHosts?: string | undefined;
  readonly certificateAuthority?: string | undefined;
}

export interface Remote {
  /** It holds no credentials, so it may be shown and passed as an argument. */
  readonly url: string;
  /** Empty for a repository on this machine. */
  readonly host: string;
  readonly credentials: Credentials;
  /** In the controller, the namespace on whose behalf it is reached. */
  readonly tenant?: string | undefined;
  /** Where the credentials came from, if not from the user's own git. */
  readonly credentialsName?: string | undefined;
}

const WITH_SCHEME = /^([a-z][a-z\d+.-]*):\/\/(?:([^/]*)@)?([^/]*)(.*)$/i;
const SCP_LIKE = /^(?:[^/@]+@)?([^/:]+):/;

/** Reads a URL as git does. A path is taken from the folder `from`; a user and password move out of the URL. */
export function remoteOf(written: string, from: string, credentials: Credentials = {}): Remote {
  if (/^(?:ext|fd)::/i.test(written)) throw fault("this kind of URL runs a command, and is not allowed");
  const [, scheme, userInfo, host = "", path = ""] = WITH_SCHEME.exec(written) ?? [];
  if (scheme === undefined) {
    const scpHost = SCP_LIKE.exec(written)?.[1];
    return { url: scpHost ? written : resolve(from, written), host: scpHost ?? "", credentials };
  }
  if (scheme.toLowerCase() === "file")
    return { url: host.startsWith(".") ? `file://${resolve(from, host + path)}` : written, host: "", credentials };
  if (userInfo === undefined) return { url: written, host, credentials };
  const [username = "", password] = userInfo.split(/:(.*)/).map(unescaped);
  if (!/^https?$/i.test(scheme))
    return { url: `${scheme}://${userInfo.replace(/:.*/, "")}@${host}${path}`, host, credentials };
  return { url: `${scheme}://${host}${path}`, host, credentials: { username, password, ...credentials } };
}

/** The same for the usual spellings of one repository. */
export function repositoryKey({ url, host }: Remote): string {
  const bare = url.replace(/\/+$/, "");
  return host === "" ? bare.replace(/^file:\/\//, "") : bare.replace(/\.git$/, "");
}

/** Runs `work` in an environment that holds the remote's credentials, which are in no argument and no lasting file. */
export async function withCredentials<T>(
  env: Environment,
  { url, credentials }: Remote,
  work: (env: Environment) => Promise<T>,
): Promise<T> {
  const { username, password, bearerToken, identity, knownHosts, certificateAuthority } = credentials;
  const settings: [string, string][] = [];
  const authorization = bearerToken
    ? `Bearer ${bearerToken.replace(/\s/g, "")}`
    : password !== undefined && `Basic ${Buffer.from(`${username ?? "git"}:${password}`).toString("base64")}`;
  if (authorization)
    settings.push([`http.${url}.extraHeader`, ""], [`http.${url}.extraHeader`, `Authorization: ${authorization}`]);
  // A lone user name may itself be a token. If no helper knows a password for it, it goes with none.
  else if (username)
    settings.push(["credential.username", username], ["credential.helper", "!f() { echo password=; }; f"]);
  if (!identity && !certificateAuthority)
    return work(settings.length > 0 ? withSettings(env, settings as Settings) : env);

  const folder = mkdtempSync(join(tmpdir(), "topovar-"));
  const file = (name: string, text = ""): string => {
    writeFileSync(join(folder, name), `${text.trimEnd()}\n`, { mode: 0o600 });
    return join(folder, name);
  };
  try {
    return await work({
      ...withSettings(env, settings),
      ...(certificateAuthority && { GIT_SSL_CAINFO: file("ca.crt", certificateAuthority) }),
      ...(identity && {
        GIT_SSH_COMMAND: `${ISOLATED_SSH} -o IdentityFile="$SSH_KEY" -o UserKnownHostsFile="$SSH_HOSTS"`,
        SSH_KEY: file("identity", identity),
        SSH_HOSTS: file("known_hosts", knownHosts),
      }),
    });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const ISOLATED_SSH =
  "ssh -F /dev/null -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none -o StrictHostKeyChecking=yes";
const SHARED_VARIABLES =
  /^(?:PATH|TMPDIR|GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL)|SSL_CERT_(?:FILE|DIR)|(?:HTTPS?|NO|ALL)_PROXY)$/i;

/** An environment in which git has none of this process's credentials or settings, for work done on others' behalf. */
export function isolatedEnvironment(allowLocal: boolean): Environment {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => SHARED_VARIABLES.test(name))),
    HOME: "/nonexistent",
    LC_ALL: "C",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
    GIT_ALLOW_PROTOCOL: `https:http:ssh${allowLocal ? ":file" : ""}`,
    GIT_SSH_COMMAND: `${ISOLATED_SSH} -o IdentityFile=none -o UserKnownHostsFile=/dev/null`,
  };
}

function unescaped(text: string): string {
  return text.replace(/(?:%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll("%", ""), "hex").toString());
}
