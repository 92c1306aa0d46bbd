import type { IncomingMessage, ServerResponse } from "node:http";
import { pause } from "../../support/timing.ts";
import type { Admitted } from "./fleet.ts";

/** How long a caller waits for git, before it is answered from what is known. */
const PATIENCE_MS = 10_000;

/** One request of a client that has been admitted. */
export interface Call extends Admitted {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** Reads the client's repositories, at most once for each call. False if they could not be read in time. */
  readonly catchUp: () => Promise<boolean>;
}

export function syncPatiently({ group, client }: Admitted): Promise<boolean> {
  const done = new AbortController();
  const synced = group.sync().then(() => client.isCaughtUp);
  return Promise.race([synced, pause(PATIENCE_MS, done.signal).then(() => false)]).finally(() => done.abort());
}

/** Looks for something that another replica may have recorded since this one last read the repositories. */
export async function lookUp<T>({ catchUp }: Call, find: () => T): Promise<T> {
  return find() || catchUp().then(find);
}
