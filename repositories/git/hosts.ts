import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { ensure } from "../../support/collections.ts";
import type { GitResult } from "./git.ts";

const DEFAULT_CONCURRENCY = 8;
const FIRST_DELAY_MS = 400;
/** After this many transient faults in a row the host is down, and waiting for each repository would only add up. */
const FAULTS_WHEN_DOWN = 24;

const RATE_LIMITED = /(?:error:|HTTP) 429|too many requests|rate limit/i;
const TIMED_OUT = /^timed out after/;
const TRANSIENT =
  /(?:error:|HTTP) (?:408|5\d\d)|timed out|connection (?:reset|refused|closed)|(?:failed to|couldn't) connect|temporary failure|empty reply|early EOF|hung up|unexpected disconnect|RPC failed; curl|recv failure|kex_exchange|cannot lock ref|interrupted/i;

interface Host {
  readonly limit: LimitFunction;
  faults: number;
  pausedUntil: number;
}

/** Paces the calls to each git host, and knows which failures are worth another try. */
export class Hosts {
  readonly #hosts = new Map<string, Host>();
  readonly #concurrency: number | undefined;

  constructor(concurrency: number | undefined) {
    this.#concurrency = concurrency;
  }

  run(name: string, call: () => Promise<GitResult>): Promise<GitResult> {
    const host = this.#host(name);
    return host.limit(async () => {
      while (performance.now() < host.pausedUntil) await sleep(host.pausedUntil - performance.now());
      const result = await call();
      host.faults = !result.isOk && attemptsFor(result) > 1 ? host.faults + 1 : 0;
      return result;
    });
  }

  /** Waits, and says yes, if a failed `attempt` (from 1) deserves another. A rate limit makes the whole host wait. */
  async shouldRetry(name: string, result: GitResult, attempt: number): Promise<boolean> {
    const host = this.#host(name);
    const isRateLimited = RATE_LIMITED.test(result.stderr);
    if (attempt >= attemptsFor(result) || (host.faults > FAULTS_WHEN_DOWN && !isRateLimited)) return false;
    const delay = FIRST_DELAY_MS * 2 ** (attempt - 1) * (0.75 + Math.random() / 2);
    if (isRateLimited) host.pausedUntil = Math.max(host.pausedUntil, performance.now() + 2 * delay);
    await sleep(delay);
    return true;
  }

  #host(name: string): Host {
    const concurrency = this.#concurrency ?? (name === "" ? availableParallelism() * 2 : DEFAULT_CONCURRENCY);
    return ensure(this.#hosts, name, () => ({ limit: pLimit(concurrency), faults: 0, pausedUntil: 0 }));
  }
}

function attemptsFor({ stderr }: GitResult): number {
  if (RATE_LIMITED.test(stderr)) return 8;
  if (TIMED_OUT.test(stderr)) return 2;
  return TRANSIENT.test(stderr) ? 4 : 1;
}
