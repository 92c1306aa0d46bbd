import type { IncomingMessage, ServerResponse } from "node:http";
import { pause } from "../../support/timing.ts";
import type { Admitted } from "./fleet.ts";

/** How long a caller waits for git, before it is answered from what is known. */
const PATIENCE_MS = 10_000;

/** One request of a client that has been admitted. */
export interface Call extends Admitted {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** Reads the client's repositories, at most once for each call. */
  readonly catchUp: () => Promise<void>;
}

export function syncPatiently({ group }: Admitted): Promise<void> {
  const done = new AbortController();
  return Promise.race([group.sync(), pause(PATIENCE_MS, done.signal)]).finally(() => done.abort());
}

/** Looks for something that another replica may have recorded since this one last read the repositories. */
export async function lookUp<T>({ catchUp }: Call, find: () => T): Promise<T> {
  return find() || catchUp().then(find);
}
