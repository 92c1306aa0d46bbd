import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import * as z from "zod";
import { own } from "../../functions/yaml/value.ts";
import { parseJson } from "../../support/http.ts";
import { fault } from "../../support/problem.ts";

export interface Login {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  /** An OAuth refresh token, which some registries give in place of a password. */
  readonly identityToken?: string | undefined;
}

/** How to get into a registry. `login` is called only if the registry asks. */
export interface RegistryAccess {
  readonly login: (host: string) => Promise<Login>;
  readonly certificateAuthority?: string | undefined;
}

const HELPER_TIMEOUT_MS = 60_000;
const optionalText = z.string().optional();
const configSchema = z.object({
  auths: z
    .record(
      z.string(),
      z.object({ auth: optionalText, username: optionalText, password: optionalText, identitytoken: optionalText }),
    )
    .nullish(),
  credsStore: optionalText,
  credHelpers: z.record(z.string(), z.string()).nullish(),
});
const helperAnswerSchema = z.object({ Username: z.string(), Secret: z.string() });

/** What `docker login` has stored for the user, in its file or with a credential helper. */
export const DOCKER_ACCESS: RegistryAccess = {
  async login(host) {
    const file = join(process.env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
    if (!existsSync(file)) return {};
    const config = readConfig(readFileSync(file, "utf8"), file);
    const helper = own(config.credHelpers ?? {}, serverName(host)) ?? config.credsStore;
    return (helper && (await askHelper(helper, host))) || loginIn(config, host);
  },
};

/** From a Secret's keys: those of an image pull secret, or a user's name and password. It runs no helper. */
export function secretAccess(keys: Readonly<Record<string, string>>): RegistryAccess {
  const { ".dockerconfigjson": config, username, password, "ca.crt": certificateAuthority } = keys;
  return {
    certificateAuthority,
    login: async (host) =>
      config
        ? loginIn(readConfig(config, ".dockerconfigjson"), host)
        : { username: username?.trim(), password: password?.replace(/\r?\n$/, "") },
  };
}

/** The text is never quoted, since it holds passwords. */
function readConfig(text: string, file: string): z.infer<typeof configSchema> {
  const { data } = configSchema.safeParse(parseJson(text.trim() || "{}"));
  if (!data) throw fault("this is not a Docker configuration; log in again", { file });
  return data;
}

function loginIn({ auths }: z.infer<typeof configSchema>, host: string): Login {
  const hostOf = (server: string): string => server.replace(/^https?:\/\//, "").replace(/\/.*/, "");
  const [, entry] = Object.entries(auths ?? {}).find(([server]) => hostOf(server) === hostOf(serverName(host))) ?? [];
  const [username, password] = entry?.auth
    ? Buffer.from(entry.auth, "base64").toString().split(/:(.*)/s)
    : [entry?.username, entry?.password];
  return { username, password, identityToken: entry?.identitytoken };
}

/** Undefined if the helper has nothing for this host. */
async function askHelper(helper: string, host: string): Promise<Login | undefined> {
  const program = `docker-credential-${helper}`;
  const running = promisify(execFile)(program, ["get"], { timeout: HELPER_TIMEOUT_MS });
  running.child.stdin?.on("error", () => {}).end(serverName(host));
  const { stdout } = await running.catch((error: { code?: unknown; stdout: string }) => {
    if (/credentials not found/i.test(error.stdout)) return error;
    throw fault(`Docker's credential helper ${program} failed (${error.code})`);
  });
  const { data } = helperAnswerSchema.safeParse(parseJson(stdout));
  if (data?.Username === "<token>") return { identityToken: data.Secret };
  return data && { username: data.Username, password: data.Secret };
}

/** Docker keeps the login to its own hub under an old address. */
function serverName(host: string): string {
  return host === "docker.io" ? "https://index.docker.io/v1/" : host;
}
