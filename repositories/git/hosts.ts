import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { ensure } from "../../support/collections.ts";
import type { ProgramResult } from "../../support/runner.ts";
import type { Remote } from "./remote.ts";

const DEFAULT_CONCURRENCY = 8;
const FIRST_DELAY_MS = 400;
/** After this many transient faults in a row the host is down, and waiting for each repository would only add up. */
const FAULTS_WHEN_DOWN = 24;

const RATE_LIMITED = /(?:error:|HTTP) 429|too many requests|rate limit/i;
const TIMED_OUT = /^timed out after/;
const TRANSIENT =
  /(?:error:|HTTP) (?:408|5\d\d)|timed out|connection (?:reset|refused|closed)|(?:failed to|couldn't) connect|temporary failure|empty reply|early EOF|hung up|unexpected disconnect|RPC failed; curl|recv failure|kex_exchange|cannot lock ref|interrupted|unable to handle this request due to load|server is busy/i;

/** A call that takes longer than this is waiting and not working, so it no longer keeps other tenants from the host. */
const HANGING_MS = 3000;

interface Host {
  readonly slots: LimitFunction;
  readonly lanes: Map<string | undefined, Lane>;
}

/** One tenant's calls to one host. Each lane has only as many in the host's queue as there are slots, so tenants take turns. */
interface Lane {
  readonly limit: LimitFunction;
  /** The repositories whose last call timed out. They share half of the lane, and leave the rest to those that answer. */
  readonly hanging: Set<string>;
  readonly hangingLimit: LimitFunction;
  faults: number;
  /** Hosts limit the rate of each account, so one tenant's limit is not another's. */
  pausedUntil: number;
}

/** Paces the calls to each git host, and knows which failures are worth another try. */
export class Hosts {
  readonly #hosts = new Map<string, Host>();
  readonly #concurrency: number | undefined;

  constructor(concurrency: number | undefined) {
    this.#concurrency = concurrency;
  }

  run(remote: Remote, call: () => Promise<ProgramResult>): Promise<ProgramResult> {
    const [host, lane] = this.#laneOf(remote);
    const inLane = (): Promise<ProgramResult> =>
      lane.limit(async () => {
        while (performance.now() < lane.pausedUntil) await sleep(lane.pausedUntil - performance.now());
        const result = await (remote.tenant === undefined ? call() : inSharedSlot(host.slots, call));
        lane.faults = !result.isOk && attemptsFor(result) > 1 ? lane.faults + 1 : 0;
        if (TIMED_OUT.test(result.stderr)) lane.hanging.add(remote.url);
        else lane.hanging.delete(remote.url);
        return result;
      });
    return lane.hanging.has(remote.url) ? lane.hangingLimit(inLane) : inLane();
  }

  /** Waits, and says yes, if a failed `attempt` (from 1) deserves another. A rate limit makes the whole lane wait. */
  async shouldRetry(remote: Remote, result: ProgramResult, attempt: number): Promise<boolean> {
    const [, lane] = this.#laneOf(remote);
    const isRateLimited = RATE_LIMITED.test(result.stderr);
    if (attempt >= attemptsFor(result) || (lane.faults > FAULTS_WHEN_DOWN && !isRateLimited)) return false;
    const delay = FIRST_DELAY_MS * 2 ** (attempt - 1) * (0.75 + Math.random() / 2);
    if (isRateLimited) lane.pausedUntil = Math.max(lane.pausedUntil, performance.now() + 2 * delay);
    await sleep(delay);
    return true;
  }

  /** Drops the calls that a tenant has waiting, and all that is known of it. */
  forget(tenant: string): void {
    for (const { lanes } of this.#hosts.values()) {
      lanes.get(tenant)?.limit.clearQueue();
      lanes.get(tenant)?.hangingLimit.clearQueue();
      lanes.delete(tenant);
    }
  }

  #laneOf({ host: name, tenant }: Remote): [Host, Lane] {
    const concurrency = this.#concurrency ?? (name === "" ? availableParallelism() * 2 : DEFAULT_CONCURRENCY);
    const host = ensure(this.#hosts, name, () => ({ slots: pLimit(concurrency), lanes: new Map() }));
    const lane = (): Lane => ({
      limit: pLimit(concurrency),
      hanging: new Set(),
      hangingLimit: pLimit(Math.ceil(concurrency / 2)),
      faults: 0,
      pausedUntil: 0,
    });
    return [host, ensure(host.lanes, tenant, lane)];
  }
}

function inSharedSlot(slots: LimitFunction, call: () => Promise<ProgramResult>): Promise<ProgramResult> {
  return new Promise((resolve, reject) => {
    slots(
      () =>
        new Promise<void>((release) => {
          const timer = setTimeout(release, HANGING_MS);
          call()
            .then(resolve, reject)
            .finally(() => {
              clearTimeout(timer);
              release();
            });
        }),
    );
  });
}

function attemptsFor({ stderr }: ProgramResult): number {
  if (RATE_LIMITED.test(stderr)) return 8;
  if (TIMED_OUT.test(stderr)) return 2;
  return TRANSIENT.test(stderr) ? 4 : 1;
}
