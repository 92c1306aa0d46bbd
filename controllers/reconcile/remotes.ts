import type { RemoteFor } from "../../engine/load/branches.ts";
import { type Remote, remoteOf } from "../../repositories/git/remote.ts";
import { fault, placed, within } from "../../support/problem.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { ApiCache } from "../api/api-cache.ts";

export type Secrets = Awaited<ReturnType<ApiCache["secretsOf"]>>;

export const LOCAL_HINT = "the operator can allow it with --allow-local-repositories";

/** On whose behalf repositories are reached, and whether they may lie on this machine. */
export interface Reach {
  readonly tenant?: string | undefined;
  readonly allowsLocal: boolean;
}

/** The way to each Cluster's repository, with the Secret that it names in its own namespace. */
export async function remotesFor(clusters: readonly Cluster[], cache: ApiCache, reach: Reach): Promise<RemoteFor> {
  const namespaces = new Set(
    clusters.flatMap(({ spec, namespace = "" }) => (spec.repository?.secretRef ? namespace : [])),
  );
  const secrets = new Map(
    await Promise.all(Array.from(namespaces, async (each) => [each, await cache.secretsOf(each)] as const)),
  );
  return ({ spec: { repository }, namespace = "", origin }) => {
    if (!repository) throw fault("the Cluster has no spec.repository; add one");
    return placed(within(origin, "spec", "repository"), () =>
      withSecret(allowedRemote(repository.url, reach), namespace, repository.secretRef?.name, secrets.get(namespace)),
    );
  };
}

export function allowedRemote(url: string, { tenant, allowsLocal }: Reach): Remote {
  const remote = remoteOf(url, "/");
  if (remote.host === "" && !allowsLocal) throw fault(`this repository is on the controller's disk; ${LOCAL_HINT}`);
  return { ...remote, tenant };
}

/** The keys are those that Flux uses. */
export function withSecret(
  remote: Remote,
  namespace: string,
  name: string | undefined,
  secrets: Secrets | undefined,
): Remote {
  if (!name || !secrets) return remote;
  const {
    username,
    password,
    bearerToken,
    identity,
    known_hosts: knownHosts,
    "ca.crt": certificateAuthority,
  } = secrets(name);
  if (identity && !knownHosts)
    throw fault(`the Secret ${name} has an identity but no known_hosts; add the server's key`);
  // `kubectl create secret --from-file` keeps a file's last line break.
  const credentials = {
    username: username?.trim(),
    password: password?.replace(/\r?\n$/, ""),
    bearerToken,
    identity,
    knownHosts,
    certificateAuthority,
  };
  return { ...remote, credentials, credentialsName: `${namespace}/${name}` };
}
