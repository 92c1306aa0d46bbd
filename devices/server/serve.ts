import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { GitDestination } from "../../repositories/destinations/git.ts";
import { GitClient, type GitOptions } from "../../repositories/git/client.ts";
import { GitRunner } from "../../repositories/git/git.ts";
import type { Environment } from "../../support/runner.ts";
import { serial } from "../../support/timing.ts";
import { listSome } from "../../support/wording.ts";
import type { IdentityFiles } from "../margo/identity.ts";
import { claimStateFolder } from "../margo/state-folder.ts";
import { ServedFleet } from "./fleet.ts";
import type { Inventory, InventorySource } from "./inventory.ts";
import { Listener } from "./listener.ts";
import { formatAdvice } from "./next-manifest.ts";
import { RateLimit } from "./rate-limit.ts";
import { answerFor } from "./routes.ts";

export interface ServeOptions extends IdentityFiles, GitOptions {
  readonly listen: string;
  readonly state?: string | undefined;
  /** The seconds between polls of each repository; 60 by default. */
  readonly interval?: number | undefined;
  /** The requests that each device may make in a second. */
  readonly rateLimit: number;
}

/** Where the Clusters come from, and with what their repositories are reached. */
export interface ServeSetup {
  readonly inventory: InventorySource;
  readonly gitEnvironment: Environment;
  readonly log: Logger;
}

/** How often the certificates and the inventory are looked at. */
const RELOAD_MS = 2000;
const TIDY_MS = 30_000;
const FLUSH_MS = 10_000;

/** Answers Margo's device API until the signal. It rejects only for a bad start; every outage is waited out. */
export async function serve(
  options: ServeOptions,
  { inventory, gitEnvironment, log }: ServeSetup,
  signal: AbortSignal,
): Promise<void> {
  const state = await claimStateFolder(options.state, "serve");
  const runner = new GitRunner();
  const git = new GitClient(runner, { ...options, cache: options.cache ?? join(state, "cache") }, gitEnvironment);
  const fleet = new ServedFleet(state, new GitDestination(git), log);
  const listener = new Listener(options, answerFor(fleet, new RateLimit(options.rateLimit), log));
  const readInventory = async (): Promise<void> => {
    const next = await inventory();
    if (!next) return;
    fleet.setInventory(next);
    log.info({ clusters: next.clusters.length }, "read the inventory");
    warnOfFormats(next, log);
  };
  await readInventory();
  log.info({ address: await listener.listen(options.listen) }, "started");

  const intervalMs = (options.interval ?? 60) * 1000;
  const reloadCertificates = async (): Promise<void> =>
    void (listener.reload() && log.info("reloaded the certificates"));
  const repeat = (ms: number, failure: string, task: () => Promise<void>): NodeJS.Timeout =>
    setInterval(logged(task, failure, log), ms);
  const timers = [
    setInterval(() => fleet.poll(), intervalMs),
    repeat(Math.min(intervalMs, RELOAD_MS), "keeping the last good inventory", readInventory),
    repeat(Math.min(intervalMs, RELOAD_MS), "keeping the last good certificates", reloadCertificates),
    repeat(TIDY_MS, "cannot tidy the cache", () => git.cache.tidy(runner)),
  ];
  if (!signal.aborted) await once(signal, "abort");
  for (const timer of timers) clearInterval(timer);
  listener.close();
  await Promise.race([fleet.flush().then(() => git.close()), sleep(FLUSH_MS)]);
  runner.close();
  log.info("stopped");
}

/** A task whose failure is logged when it first occurs, and ends nothing. */
function logged(task: () => Promise<void>, failure: string, log: Logger): () => Promise<void> {
  let lastCause: string | undefined;
  return serial(async () => {
    const cause = await task().then(
      () => undefined,
      (error: Error) => error.message,
    );
    if (cause && cause !== lastCause) log.warn({ cause }, failure);
    lastCause = cause;
  });
}

/** A Cluster that says nothing of Margo is not expected to call. */
function warnOfFormats({ clusters }: Inventory, log: Logger): void {
  const others = clusters.filter((each) => each.spec.margo && formatAdvice(each));
  if (others[0])
    log.warn(
      { clusters: listSome(others.map(({ name }) => name)), cause: formatAdvice(others[0]) },
      "some Clusters cannot be served",
    );
}
