import { isAbsolute, posix } from "node:path";
import { type KubeConfigFor, untrustedKubeConfig } from "../../engine/health/sources.ts";
import { Blueprints, located } from "../../engine/load/blueprints.ts";
import type { RemoteFor } from "../../engine/load/branches.ts";
import { createRuntime, type Runtime } from "../../functions/pipeline/runtime.ts";
import type { GitClient } from "../../repositories/git/client.ts";
import { type Remote, remoteOf } from "../../repositories/git/remote.ts";
import { ensure } from "../../support/collections.ts";
import { fault, place, placed, within } from "../../support/problem.ts";
import type { Blueprint } from "../../topology/fleet/blueprint.ts";
import type { BlueprintRequest } from "../../topology/fleet/layers.ts";
import { directoryPrefix } from "../../topology/schema/common.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { Unavailable } from "../../topology/stamping/assign.ts";
import type { Sources } from "../../topology/stamping/compiled-workload.ts";
import type { ApiCache } from "../api/api-cache.ts";
import { turnTaker } from "./turns.ts";

type Secrets = Awaited<ReturnType<ApiCache["secretsOf"]>>;

const KUBECONFIG_KEYS = ["value", "value.yaml", "kubeconfig"];
const LOCAL_HINT = "the operator can allow it with --allow-local-repositories";

/** What one namespace's resources may reach. A Secret is always taken from the namespace of the resource that names it. */
export class Access implements Sources {
  readonly takeTurn = turnTaker();
  readonly #tenant: string;
  readonly #cache: ApiCache;
  readonly #allowsLocal: boolean;
  readonly #clientFor: (namespace: string) => GitClient;
  /** By the namespace that names them, so that none can read from the cache what another's credentials fetched. */
  readonly #blueprints = new Map<string, Blueprints>();
  readonly #builtIn = createRuntime({});

  constructor(tenant: string, cache: ApiCache, allowsLocal: boolean, clientFor: (namespace: string) => GitClient) {
    this.#tenant = tenant;
    this.#cache = cache;
    this.#allowsLocal = allowsLocal;
    this.#clientFor = clientFor;
  }

  readonly runtime: Runtime = (entry, directory) => {
    try {
      return this.#builtIn(entry, directory);
    } catch {
      throw fault(
        `the controller runs only built-in functions, and ${entry.image ?? "an exec function"} is not one; list it in functions.skip, or publish with the CLI`,
      );
    }
  };

  readonly loadBlueprint = async ({ reference, holder, origin }: BlueprintRequest): Promise<Blueprint> => {
    const { namespace = "", spec } = holder;
    const blueprints = ensure(this.#blueprints, namespace, () => new Blueprints(() => this.#clientFor(namespace)));
    const { path = "" } = reference;
    if (this.#allowsLocal && isAbsolute(path)) return located(origin, () => blueprints.fromFolder(path));
    const git = reference.git ?? spec.source?.git;
    if (isAbsolute(path)) throw fault(`this is a path on the controller's disk; ${LOCAL_HINT}`, origin);
    if (!git) throw fault(`the controller has no files at hand; give spec.source.git, or blueprint.git`, origin);
    const directory = posix.join(directoryPrefix(git.directory), path);
    if (/^\.\.(?:\/|$)/.test(directory))
      throw fault("this path leads out of the repository in spec.source.git", origin);
    const secrets = git.secretRef && (await this.#cache.secretsOf(namespace));
    const remote = placed(origin, () => this.#remote(git.repo));
    try {
      return blueprints.fromGit(
        withSecret(remote, namespace, git.secretRef?.name, secrets),
        { ref: git.ref, directory },
        origin,
      );
    } catch (error) {
      throw new Unavailable(place(error, origin).problems);
    }
  };

  async remotesFor(clusters: readonly Cluster[]): Promise<RemoteFor> {
    const namespaces = new Set(
      clusters.flatMap(({ spec, namespace = "" }) => (spec.repository?.secretRef ? namespace : [])),
    );
    const secrets = new Map(
      await Promise.all(Array.from(namespaces, async (each) => [each, await this.#cache.secretsOf(each)] as const)),
    );
    return ({ spec: { repository }, namespace = "", origin }) => {
      if (!repository) throw fault("the Cluster has no spec.repository; add one");
      return placed(within(origin, "spec", "repository"), () =>
        withSecret(this.#remote(repository.url), namespace, repository.secretRef?.name, secrets.get(namespace)),
      );
    };
  }

  readonly kubeConfigFor: KubeConfigFor = async ({ secretRef }, { namespace = "" }) => {
    if (!secretRef) return undefined;
    const data = (await this.#cache.secretsOf(namespace))(secretRef.name);
    const keys = secretRef.key ? [secretRef.key] : KUBECONFIG_KEYS;
    const text = keys.map((key) => data[key]).find(Boolean);
    if (!text) throw fault(`the Secret ${secretRef.name} has no key ${keys.join(" or ")}`);
    return untrustedKubeConfig(text);
  };

  /** Removes the blueprints' folders. */
  async close(): Promise<void> {
    this.markBlueprintsUnused();
    await this.refreshBlueprints();
  }

  markBlueprintsUnused(): void {
    for (const each of this.#blueprints.values()) each.markUnused();
  }

  /** True if a blueprint may now be different. */
  async refreshBlueprints(): Promise<boolean> {
    return (await Promise.all(Array.from(this.#blueprints.values(), (each) => each.refresh()))).includes(true);
  }

  #remote(url: string): Remote {
    const remote = remoteOf(url, "/");
    if (remote.host === "" && !this.#allowsLocal)
      throw fault(`this repository is on the controller's disk; ${LOCAL_HINT}`);
    return { ...remote, tenant: this.#tenant };
  }
}

/** The keys are those that Flux uses. */
function withSecret(remote: Remote, namespace: string, name: string | undefined, secrets: Secrets | undefined): Remote {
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
