import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Logger } from "pino";
import { type Api, ApiError, resourcePath } from "../../engine/kubernetes/api.ts";
import { problemsOf } from "../../support/problem.ts";
import { pause } from "../../support/timing.ts";

const API_VERSION = "coordination.k8s.io/v1";

interface Lease {
  readonly metadata: { readonly name: string; readonly resourceVersion?: string };
  readonly spec: {
    readonly holderIdentity?: string;
    readonly leaseDurationSeconds?: number;
    readonly acquireTime?: string;
    readonly renewTime?: string;
    readonly leaseTransitions?: number;
  };
}

export interface Election {
  readonly api: Api;
  readonly log: Logger;
  readonly name: string;
  /** The Lease is kept in the first of these that exists. */
  readonly namespaces: readonly string[];
  readonly seconds: number;
}

/** Leader election as client-go does it. No two machines' clocks are ever compared. */
export class Elector {
  readonly #election: Election;
  readonly #identity = `${hostname()}_${randomUUID()}`;
  #namespaces: readonly string[];
  #renewedAt = -Infinity;
  #seen = { version: "", at: 0 };

  constructor(election: Election) {
    this.#election = election;
    this.#namespaces = election.namespaces;
  }

  /** It turns false well before any other replica may take over, even if this process was stalled. */
  get isLeader(): boolean {
    return performance.now() - this.#renewedAt < (this.#election.seconds * 1000 * 2) / 3;
  }

  /** Takes part until the signal, calling `onRound` after each try. */
  async campaign(signal: AbortSignal, onRound: () => void): Promise<void> {
    const { log, seconds } = this.#election;
    while (!signal.aborted) {
      await this.#tryToHold().catch((error) => {
        if (error instanceof ApiError && error.status === 404 && this.#namespaces.length > 1)
          this.#namespaces = this.#namespaces.slice(1);
        else if (!(error instanceof ApiError && error.status === 409))
          log.warn({ cause: problemsOf(error)[0]?.message }, "cannot hold the lease");
      });
      onRound();
      await pause((seconds * 1000) / 7.5, signal);
    }
  }

  /** Lets the next replica start at once. */
  async resign(): Promise<void> {
    this.#renewedAt = -Infinity;
    const lease = await this.#read().catch(() => undefined);
    if (lease?.spec.holderIdentity === this.#identity)
      await this.#write(lease, { ...lease.spec, holderIdentity: "" }).catch(() => {});
  }

  async #tryToHold(): Promise<void> {
    const startedAt = performance.now();
    const lease = await this.#read();
    const { holderIdentity, leaseDurationSeconds = 0, acquireTime, leaseTransitions = -1 } = lease?.spec ?? {};
    const version = lease?.metadata.resourceVersion ?? "";
    if (version !== this.#seen.version) this.#seen = { version, at: performance.now() };
    const isOurs = holderIdentity === this.#identity;
    if (!isOurs) this.#renewedAt = -Infinity;
    if (holderIdentity && !isOurs && performance.now() - this.#seen.at < leaseDurationSeconds * 1000) return;
    // The API wants microseconds.
    const now = new Date().toISOString().replace("Z", "000Z");
    await this.#write(lease, {
      holderIdentity: this.#identity,
      leaseDurationSeconds: Math.ceil(this.#election.seconds),
      acquireTime: isOurs ? acquireTime : now,
      renewTime: now,
      leaseTransitions: isOurs ? leaseTransitions : leaseTransitions + 1,
    });
    this.#renewedAt = startedAt;
  }

  #read(): Promise<Lease | undefined> {
    return this.#election.api.find<Lease>(this.#path(this.#election.name), { signal: this.#deadline() });
  }

  /** The old version goes with it, so of two replicas that try at once, one is refused. */
  #write(old: Lease | undefined, spec: Lease["spec"]): Promise<unknown> {
    const { api, name } = this.#election;
    const body = { apiVersion: API_VERSION, kind: "Lease", metadata: old?.metadata ?? { name }, spec };
    return api.call(this.#path(old && name), { method: old ? "PUT" : "POST", body, signal: this.#deadline() });
  }

  #path(name: string | undefined): string {
    return resourcePath(API_VERSION, "leases", this.#namespaces[0], name);
  }

  #deadline(): AbortSignal {
    return AbortSignal.timeout(Math.ceil((this.#election.seconds * 1000) / 3));
  }
}
