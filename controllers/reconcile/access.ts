import { isAbsolute, posix } from "node:path";
import { type KubeConfigFor, untrustedKubeConfig } from "../../engine/health/sources.ts";
import { Blueprints, located } from "../../engine/load/blueprints.ts";
import type { RemoteFor } from "../../engine/load/branches.ts";
import { createRuntime, type Runtime } from "../../functions/pipeline/runtime.ts";
import type { GitClient } from "../../repositories/git/client.ts";
import { ensure } from "../../support/collections.ts";
import { fault, type Origin, place, placed } from "../../support/problem.ts";
import type { Blueprint } from "../../topology/fleet/blueprint.ts";
import type { BlueprintRequest } from "../../topology/fleet/layers.ts";
import { directoryPrefix } from "../../topology/schema/common.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { Unavailable } from "../../topology/stamping/assign.ts";
import type { Sources } from "../../topology/stamping/compiled-workload.ts";
import type { ApiCache } from "../api/api-cache.ts";
import { allowedRemote, LOCAL_HINT, type Reach, remotesFor, type Secrets, withSecret } from "./remotes.ts";
import { turnTaker } from "./turns.ts";

const KUBECONFIG_KEYS = ["value", "value.yaml", "kubeconfig"];

/** What one namespace's resources may reach. A Secret is always taken from the namespace of the resource that names it. */
export class Access implements Sources {
  readonly takeTurn = turnTaker();
  readonly #cache: ApiCache;
  readonly #reach: Reach;
  readonly #clientFor: (namespace: string) => GitClient;
  /** By the namespace that names them, so that none can read from the cache what another's credentials fetched. */
  readonly #blueprints = new Map<string, Blueprints>();
  readonly #builtIn = createRuntime({});

  constructor(tenant: string, cache: ApiCache, allowsLocal: boolean, clientFor: (namespace: string) => GitClient) {
    this.#cache = cache;
    this.#reach = { tenant, allowsLocal };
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
    const { path = "", oci } = reference;
    if (oci)
      return blueprints.fromRegistry(
        oci.ref,
        origin,
        await this.#registrySecret(namespace, oci.secretRef?.name, origin),
      );
    if (this.#reach.allowsLocal && isAbsolute(path)) return located(origin, () => blueprints.fromFolder(path));
    const git = reference.git ?? spec.source?.git;
    if (isAbsolute(path)) throw fault(`this is a path on the controller's disk; ${LOCAL_HINT}`, origin);
    if (!git) throw fault(`the controller has no files at hand; give spec.source.git, or blueprint.git`, origin);
    const directory = posix.join(directoryPrefix(git.directory), path);
    if (/^\.\.(?:\/|$)/.test(directory))
      throw fault("this path leads out of the repository in spec.source.git", origin);
    const secrets = git.secretRef && (await this.#cache.secretsOf(namespace));
    const remote = placed(origin, () => allowedRemote(git.repo, this.#reach));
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

  remotesFor(clusters: readonly Cluster[]): Promise<RemoteFor> {
    return remotesFor(clusters, this.#cache, this.#reach);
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

  /** Without a Secret it has no keys, so that the controller's own Docker login is never used. */
  async #registrySecret(namespace: string, name: string | undefined, origin: Origin): Promise<ReturnType<Secrets>> {
    try {
      return name ? (await this.#cache.secretsOf(namespace))(name) : {};
    } catch (error) {
      throw new Unavailable(place(error, origin).problems);
    }
  }
}
