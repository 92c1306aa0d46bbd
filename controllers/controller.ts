import { once, setMaxListeners } from "node:events";
import { join } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node";
import type { Logger } from "pino";
import { Api } from "../engine/kubernetes/api.ts";
import { GitDestination } from "../repositories/destinations/git.ts";
import { defaultCacheDirectory } from "../repositories/git/cache.ts";
import { GitClient, type GitOptions } from "../repositories/git/client.ts";
import { GitRunner } from "../repositories/git/git.ts";
import { isolatedEnvironment } from "../repositories/git/remote.ts";
import { ensure } from "../support/collections.ts";
import { jsonLog } from "../support/log.ts";
import { ApiCache } from "./api/api-cache.ts";
import { kubeConfigOf } from "./api/kubeconfig.ts";
import { Elector } from "./api/lease.ts";
import { Leader } from "./leader.ts";
import { createMetrics } from "./metrics.ts";
import { serve } from "./server.ts";
import { StatusWriter } from "./status/writer.ts";

/** Durations are in seconds. */
export interface ControllerOptions extends GitOptions {
  readonly kubeconfig?: string | undefined;
  readonly namespace?: string | undefined;
  readonly inventoryNamespace?: string | undefined;
  readonly allowLocalRepositories?: boolean | undefined;
  readonly interval?: number | undefined;
  readonly healthInterval?: number | undefined;
  readonly removalGrace?: number | undefined;
  readonly watchTimeout?: number | undefined;
  readonly listen?: string | undefined;
  readonly leaderElection?: boolean | undefined;
  readonly leaseNamespace?: string | undefined;
  readonly leaseDuration?: number | undefined;
}

const DEFAULT_ADDRESS = "127.0.0.1:8080";
const TIDY_MS = 30_000;

/** Runs until the signal. It rejects only for a bad start, or a bug that is no one namespace's; every outage is waited out. */
export async function runController(options: ControllerOptions, signal: AbortSignal): Promise<void> {
  const { namespace, inventoryNamespace: inventory, allowLocalRepositories: allowsLocal = false } = options;
  const log = jsonLog();
  const config = await kubeConfigOf(options.kubeconfig);
  const api = new Api(config);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const elector = options.leaderElection === false ? undefined : electorFor(options, config, api, log);
  const isLeader = (): boolean => !stopping.signal.aborted && (elector?.isLeader ?? true);
  let leader: Leader | undefined;

  const metrics = createMetrics({ isLeader, reports: () => leader?.reports ?? [] });
  const server = await serve(options.listen ?? DEFAULT_ADDRESS, () => cache.isSynced, metrics.registry).catch(
    (error) => {
      if (options.listen) throw error;
      log.warn(
        { address: DEFAULT_ADDRESS },
        "the address is taken, so probes and metrics are not served; pass --listen",
      );
    },
  );
  const runner = new GitRunner();
  const clients = new Map<string, GitClient>();
  const clientAt = (folder: string): GitClient =>
    ensure(
      clients,
      folder,
      () =>
        new GitClient(
          runner,
          { ...options, cache: join(options.cache ?? defaultCacheDirectory(), "controller", folder) },
          isolatedEnvironment(allowsLocal),
        ),
    );
  const destination = new GitDestination(Object.assign(clientAt("clusters"), { mayPush: isLeader }));
  const watched = namespace ? [...new Set([namespace, inventory ?? namespace])] : [undefined];
  const cache = new ApiCache(
    { api, log, signal: stopping.signal, watchSeconds: options.watchTimeout ?? 60 },
    watched,
    (change) => leader?.notice(change),
  );

  const release = (owner: string): void => {
    const folder = join("blueprints", owner);
    const client = clients.get(folder);
    clients.delete(folder);
    cache.release(owner);
    clientAt("clusters").forgetTenant(owner);
    client?.discard().catch((error) => log.warn({ namespace: owner, cause: String(error) }, "cannot remove a cache"));
  };

  const followLease = (): void => {
    if (isLeader() === (leader !== undefined)) return;
    log.info(leader ? "no longer leading" : "leading");
    if (leader) runner.interrupt();
    leader?.close();
    leader = isLeader()
      ? new Leader({
          cache,
          destination,
          clock: Date.now,
          log,
          metrics,
          inventory,
          namespace,
          allowsLocal,
          release,
          writer: new StatusWriter({ api, cache, log, clock: Date.now, mayWrite: isLeader }),
          blueprintClientFor: (owner) => clientAt(join("blueprints", owner)),
          intervalMs: (options.interval ?? 300) * 1000,
          healthIntervalMs: (options.healthInterval ?? 15) * 1000,
          removalGraceMs: (options.removalGrace ?? 10) * 1000,
          onBug: (error) => stopping.abort({ bug: error }),
        })
      : undefined;
  };
  log.info({ address: server?.address, namespace }, "started");
  const campaign = elector?.campaign(stopping.signal, followLease) ?? followLease();
  const tidying = setInterval(
    () => Promise.allSettled(Array.from(clients.values(), ({ cache }) => cache.tidy(runner))),
    TIDY_MS,
  );

  if (signal.aborted) stopping.abort();
  signal.addEventListener("abort", () => stopping.abort());
  if (!stopping.signal.aborted) await once(stopping.signal, "abort");
  clearInterval(tidying);
  followLease();
  await campaign;
  await elector?.resign();
  server?.close();
  for (const client of clients.values()) await client.close();
  runner.close();
  log.info("stopped");
  if (stopping.signal.reason?.bug) throw stopping.signal.reason.bug;
}

function electorFor(
  { namespace, leaseNamespace, leaseDuration = 15 }: ControllerOptions,
  config: KubeConfig,
  api: Api,
  log: Logger,
): Elector {
  const own = config.getContextObject(config.getCurrentContext())?.namespace;
  const namespaces = leaseNamespace ? [leaseNamespace] : [own ?? "topovar-system", namespace ?? "default"];
  return new Elector({
    api,
    log,
    name: namespace ? `topovar-${namespace}` : "topovar",
    namespaces,
    seconds: leaseDuration,
  });
}
