import type { Logger } from "pino";
import type { InventorySource } from "../devices/server/inventory.ts";
import { Api } from "../engine/kubernetes/api.ts";
import { describeProblem, Fault } from "../support/problem.ts";
import { ApiCache } from "./api/api-cache.ts";
import { kubeConfigOf } from "./api/kubeconfig.ts";
import { remotesFor } from "./reconcile/remotes.ts";

export interface ApiInventoryOptions {
  readonly kubeconfig?: string | undefined;
  readonly namespace?: string | undefined;
  readonly allowLocalRepositories?: boolean | undefined;
}

const WATCH_SECONDS = 60;

/** The Clusters of one namespace, with their Secrets, for `serve`. It resolves once the API server has been asked. */
export async function inventoryInApi(
  options: ApiInventoryOptions,
  log: Logger,
  signal: AbortSignal,
): Promise<InventorySource> {
  const config = await kubeConfigOf(options.kubeconfig);
  const namespace = options.namespace ?? config.getContextObject(config.getCurrentContext())?.namespace ?? "default";
  let hasChanged = true;
  const notice = ({ of }: { of: string }): void => {
    hasChanged ||= of !== "report";
  };
  const cache = new ApiCache({ api: new Api(config), log, signal, watchSeconds: WATCH_SECONDS }, [namespace], notice, [
    "Cluster",
  ]);
  await cache.tried;
  return async () => {
    if (!cache.isSynced) throw new Fault(cache.problems);
    if (!hasChanged) return undefined;
    hasChanged = false;
    const objects = cache.in(namespace);
    for (const { problems } of objects)
      if (problems[0]) log.warn({ cause: describeProblem(problems[0]) }, "an invalid Cluster is left out");
    const clusters = objects.flatMap(({ resource }) => (resource?.kind === "Cluster" ? resource : []));
    return {
      clusters,
      remoteFor: await remotesFor(clusters, cache, { allowsLocal: options.allowLocalRepositories === true }),
    };
  };
}
