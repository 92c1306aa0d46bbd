import { setTimeout as sleep } from "node:timers/promises";

/** Waits, or less if the signal comes first. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/** Runs work that computes for a while, when it is the caller's turn. */
export type TakeTurn = <T>(work: () => T | Promise<T>) => T | Promise<T>;

/** For a process that works for one caller. */
export const AT_ONCE: TakeTurn = (work) => work();

/** Runs an action once a burst of requests has gone quiet, or has gone on for too long. */
export class Debouncer {
  readonly #action: () => void;
  readonly #quietMs: number;
  readonly #maxDelayMs: number;
  #timer: NodeJS.Timeout | undefined;
  #firstAt = 0;

  constructor(action: () => void, quietMs: number, maxDelayMs: number) {
    this.#action = action;
    this.#quietMs = quietMs;
    this.#maxDelayMs = maxDelayMs;
  }

  request(): void {
    if (!this.#timer) this.#firstAt = performance.now();
    clearTimeout(this.#timer);
    const delay = Math.min(this.#quietMs, this.#firstAt + this.#maxDelayMs - performance.now());
    this.#timer = setTimeout(
      () => {
        this.#timer = undefined;
        this.#action();
      },
      Math.max(0, delay),
    ).unref();
  }
}

/** Makes a task run one at a time. Each call resolves with the first run that starts after it, which others may share. */
export function serial(task: () => Promise<void>): () => Promise<void> {
  let last: Promise<void> = Promise.resolve();
  let next: Promise<void> | undefined;
  const start = (): Promise<void> => {
    next = undefined;
    return task();
  };
  return () => {
    next ??= last.then(start, start);
    last = next;
    return next;
  };
}
