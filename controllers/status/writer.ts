import pLimit from "p-limit";
import type { Logger } from "pino";
import { withoutUndefined } from "../../engine/authoring/documents.ts";
import { type Api, ApiError, resourcePath } from "../../engine/kubernetes/api.ts";
import { canonicalJson, type Fields } from "../../functions/yaml/value.ts";
import type { Clock } from "../../support/clock.ts";
import { problemsOf } from "../../support/problem.ts";
import { API_VERSION } from "../../topology/schema/common.ts";
import type { ApiCache, ApiResource } from "../api/api-cache.ts";
import { FINALIZER, pathOf, type StoredObject } from "../api/kinds.ts";
import type { TopologyStatus } from "./schema.ts";
import { conditionsOf, type Summary } from "./status.ts";

const CONCURRENCY = 8;

export interface StatusWriterOptions {
  readonly api: Api;
  readonly cache: ApiCache;
  readonly log: Logger;
  readonly clock: Clock;
  /** Is asked before each write. */
  readonly mayWrite: () => boolean;
}

/** Writes status, finalizers and events, and only where they differ from what the API server has. */
export class StatusWriter {
  readonly #api: Api;
  readonly #cache: ApiCache;
  readonly #log: Logger;
  readonly #clock: Clock;
  readonly #mayWrite: () => boolean;
  readonly #limit = pLimit(CONCURRENCY);
  /** What a write returned, until the watch has caught up with the object that it was made on. */
  readonly #written = new WeakMap<StoredObject, StoredObject>();

  constructor({ api, cache, log, clock, mayWrite }: StatusWriterOptions) {
    this.#clock = clock;
    this.#api = api;
    this.#cache = cache;
    this.#log = log;
    this.#mayWrite = mayWrite;
  }

  /** `object` is the object as it was judged. */
  setStatus(object: ApiResource, summary: Summary, details: object): Promise<void> | undefined {
    const stored = this.#latest(object);
    if (!stored) return undefined;
    const { report: _, ...old } = stored.status ?? {};
    const judged = { ...stored, metadata: object.stored.metadata };
    const status = withoutUndefined({ ...details, ...conditionsOf(summary, judged, this.#clock()) }) as Fields;
    if (canonicalJson(status) === canonicalJson(old)) return undefined;
    const cleared = Object.fromEntries(Object.keys(old).map((key) => [key, null]));
    return this.#patch(
      object,
      "/status",
      { metadata: { uid: stored.metadata.uid }, status: { ...cleared, ...status } },
      async () => {
        const [before] = (old as TopologyStatus).conditions ?? [];
        if (object.kind === "Topology" && before?.reason !== summary.reason) await this.#announce(stored, summary);
      },
    );
  }

  /** A Topology's status as it was last written, without its conditions. */
  statusOf(object: ApiResource): TopologyStatus {
    const {
      observedGeneration: _,
      conditions: __,
      ...details
    } = (this.#latest(object)?.status ?? {}) as TopologyStatus;
    return details;
  }

  setFinalizer(object: ApiResource, isWanted: boolean): Promise<void> | undefined {
    const { finalizers = [], resourceVersion } = this.#latest(object)?.metadata ?? {};
    if (!resourceVersion || finalizers.includes(FINALIZER) === isWanted) return undefined;
    const next = isWanted ? [...finalizers, FINALIZER] : finalizers.filter((each) => each !== FINALIZER);
    return this.#patch(object, "", { metadata: { finalizers: next, resourceVersion } });
  }

  #latest({ kind, stored: { metadata } }: ApiResource): StoredObject | undefined {
    const watched = this.#cache.find(kind, metadata.namespace, metadata.name)?.stored;
    return watched?.metadata.uid === metadata.uid ? (this.#written.get(watched) ?? watched) : undefined;
  }

  /** A write that fails is not repeated here: the difference remains, so the next pass makes it again. */
  #patch(
    { kind, stored: { metadata } }: ApiResource,
    subresource: string,
    body: unknown,
    after?: () => Promise<void>,
  ): Promise<void> {
    const { namespace, name } = metadata;
    return this.#limit(async () => {
      if (!this.#mayWrite()) return;
      const watched = this.#cache.find(kind, namespace, name)?.stored;
      try {
        const result = await this.#api.call<StoredObject>(pathOf(kind, namespace, name) + subresource, {
          method: "PATCH",
          body,
        });
        if (watched) this.#written.set(watched, result);
        await after?.();
      } catch (error) {
        const isRace = error instanceof ApiError && (error.status === 404 || error.status === 409);
        if (!isRace)
          this.#log.warn(
            { kind, namespace, name, cause: problemsOf(error)[0]?.message },
            "cannot write to the API server",
          );
      }
    });
  }

  async #announce(
    { metadata: { name, namespace, uid } }: StoredObject,
    { phase, reason, message }: Summary,
  ): Promise<void> {
    this.#log.info({ namespace, name, reason, message }, "a Topology changed state");
    const now = new Date(this.#clock()).toISOString();
    const body = {
      metadata: { generateName: `${name.slice(0, 50)}-` },
      involvedObject: { apiVersion: API_VERSION, kind: "Topology", name, namespace, uid },
      type: phase === "stalled" || reason === "GitFailed" ? "Warning" : "Normal",
      reason,
      message: message.slice(0, 1000),
      source: { component: "topovar" },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    await this.#api.call(resourcePath("v1", "events", namespace), { method: "POST", body });
  }
}
