import { createInterface } from "node:readline";
import type { Logger } from "pino";
import { type Api, ApiError } from "../../engine/kubernetes/api.ts";
import { backoffMs } from "../../support/backoff.ts";
import { Fault, fault, type Problem, problemsOf } from "../../support/problem.ts";
import { pause } from "../../support/timing.ts";
import { keyOf, type StoredObject } from "./kinds.ts";

const PAGE_SIZE = "500";
const MAX_BACKOFF_MS = 10_000;
const SHORTEST_WATCH_MS = 1000;

export interface WatchOptions {
  readonly api: Api;
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** The server ends each watch after this long. One that outlasts it has gone silent. */
  readonly watchSeconds: number;
}

export interface InformerEvents {
  readonly onChange: (old: StoredObject | undefined, now: StoredObject | undefined) => void;
  readonly onSynced: () => void;
}

interface Page {
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
  readonly items: readonly StoredObject[];
}

/**
 * A copy of one collection that follows the API server. client-node's informer is not used: it stops for good after
 * an error, never notices a silent connection, and does not page its lists.
 */
export class Informer {
  readonly items = new Map<string, StoredObject>();
  /** Resolves when the first list has been tried, whether or not it came. */
  readonly tried: Promise<void>;
  /** Why the copy may be out of date. Empty while it follows. */
  problems: readonly Problem[] = [{ message: "the API server has not been read yet" }];
  readonly #path: string;
  readonly #query: Readonly<Record<string, string>>;
  readonly #options: WatchOptions;
  readonly #events: InformerEvents;
  readonly #closing = new AbortController();

  constructor(
    path: string,
    options: WatchOptions,
    events: InformerEvents,
    query: Readonly<Record<string, string>> = {},
  ) {
    this.#path = path;
    this.#query = query;
    this.#options = { ...options, signal: this.#closing.signal };
    if (options.signal.aborted) this.close();
    options.signal.addEventListener("abort", () => this.close(), { signal: this.#closing.signal });
    this.#events = events;
    this.tried = new Promise((resolve) => this.#follow(resolve));
  }

  close(): void {
    this.#closing.abort();
  }

  async #follow(onTried: () => void): Promise<void> {
    const { signal, log } = this.#options;
    for (let failures = 0; !signal.aborted; ) {
      try {
        let version = await this.#list();
        this.problems = [];
        this.#events.onSynced();
        onTried();
        while (!signal.aborted) {
          const rested = pause(SHORTEST_WATCH_MS, signal);
          version = await this.#watch(version);
          failures = 0;
          await rested;
        }
      } catch (error) {
        this.problems = problemsOf(error);
        onTried();
        const isExpired = error instanceof ApiError && error.status === 410;
        if (!signal.aborted)
          log[isExpired ? "info" : "warn"]({ path: this.#path, cause: this.problems[0]?.message }, "listing again");
        await pause(backoffMs(failures++, MAX_BACKOFF_MS), signal);
      }
    }
  }

  /** Nothing changes until the last page is in: part of a list must never pass for the whole. */
  async #list(): Promise<string> {
    const listed = new Map<string, StoredObject>();
    let page: Page | undefined;
    do {
      const query = new URLSearchParams({ ...this.#query, limit: PAGE_SIZE, continue: page?.metadata.continue ?? "" });
      page = await this.#options.api.call<Page>(`${this.#path}?${query}`);
      if (!Array.isArray(page?.items) || !page.metadata?.resourceVersion) throw new ApiError(502, "this is not a list");
      for (const item of page.items) listed.set(keyOf(item.metadata), item);
    } while (page.metadata.continue);
    for (const key of [...this.items.keys()]) if (!listed.has(key)) this.#store(key, undefined);
    for (const [key, item] of listed) this.#store(key, item);
    return page.metadata.resourceVersion;
  }

  async #watch(from: string): Promise<string> {
    const { api, signal, watchSeconds } = this.#options;
    const query = new URLSearchParams({
      ...this.#query,
      watch: "1",
      allowWatchBookmarks: "true",
      resourceVersion: from,
      timeoutSeconds: String(Math.ceil(watchSeconds)),
    });
    const silence = new AbortController();
    const abort = (): void => silence.abort();
    const timer = setTimeout(abort, watchSeconds * 1250 + 2000);
    signal.addEventListener("abort", abort);
    let version = from;
    try {
      const response = await api.open(`${this.#path}?${query}`, { signal: silence.signal });
      // An error that comes after the loop has ended is of no interest, but must not go unhandled.
      const lines = createInterface({ input: response }).on("error", () => {});
      response.on("close", () => lines.close());
      for await (const line of lines) {
        const { type, object } = JSON.parse(line);
        if (type === "ERROR") throw new ApiError(object.code, object.message);
        if (type !== "BOOKMARK") this.#store(keyOf(object.metadata), type === "DELETED" ? undefined : object);
        version = object.metadata.resourceVersion;
      }
      if (!response.complete) throw new Error("the connection broke");
      return version;
    } catch (error) {
      abort();
      throw error instanceof Fault ? error : fault(`the watch broke off (${(error as Error).message})`);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    }
  }

  #store(key: string, item: StoredObject | undefined): void {
    const old = this.items.get(key);
    if (old?.metadata.resourceVersion === item?.metadata.resourceVersion) return;
    if (item) {
      // These are the bulk of an object, and nothing here reads them.
      Reflect.deleteProperty(item.metadata, "managedFields");
      Reflect.deleteProperty(item.metadata.annotations ?? {}, "kubectl.kubernetes.io/last-applied-configuration");
      this.items.set(key, item);
    } else this.items.delete(key);
    this.#events.onChange(old, item);
  }
}
