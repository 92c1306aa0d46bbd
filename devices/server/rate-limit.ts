import { ensure } from "../../support/collections.ts";

/** A client may use this many seconds' worth of requests at once. */
const BURST_SECONDS = 10;

/** Gives each client a token bucket. */
export class RateLimit {
  readonly #perSecond: number;
  readonly #buckets = new WeakMap<object, { tokens: number; at: number }>();

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  /** Whether the client may make another request. A gateway has a share for each of its children. */
  allows(client: object, shares: number): boolean {
    const [rate, now] = [this.#perSecond * shares, performance.now()];
    const bucket = ensure(this.#buckets, client, () => ({ tokens: rate * BURST_SECONDS, at: now }));
    bucket.tokens = Math.min(rate * BURST_SECONDS, bucket.tokens + ((now - bucket.at) / 1000) * rate);
    bucket.at = now;
    if (bucket.tokens < 1) return false;
    bucket.tokens--;
    return true;
  }
}
