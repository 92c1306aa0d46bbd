import { setTimeout as sleep } from "node:timers/promises";

/** Waits, or less if the signal comes first. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/** Doubles from half a second with each failure. The jitter keeps many that failed together from retrying together. */
export function backoffMs(failures: number, mostMs: number): number {
  return Math.min(mostMs, 250 * 2 ** failures) * (0.75 + Math.random() / 4);
}

/** Runs an action once a burst of requests has gone quiet, or has gone on for too long. */
export class Debouncer {
  readonly #action: () => void;
  readonly #quietMs: number;
  readonly #longestMs: number;
  #timer: NodeJS.Timeout | undefined;
  #firstAt = 0;

  constructor(action: () => void, quietMs: number, longestMs: number) {
    this.#action = action;
    this.#quietMs = quietMs;
    this.#longestMs = longestMs;
  }

  request(): void {
    if (!this.#timer) this.#firstAt = performance.now();
    clearTimeout(this.#timer);
    const delay = Math.min(this.#quietMs, this.#firstAt + this.#longestMs - performance.now());
    this.#timer = setTimeout(
      () => {
        this.#timer = undefined;
        this.#action();
      },
      Math.max(0, delay),
    ).unref();
  }
}

/** Makes a task run one at a time. Calls that come while it runs are served by one more run. */
export function serial(task: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let isWanted = false;
  const drain = async (): Promise<void> => {
    while (isWanted) {
      isWanted = false;
      await task();
    }
  };
  return () => {
    isWanted = true;
    running ??= drain().finally(() => {
      running = undefined;
    });
    return running;
  };
}
