import type { Content, History } from "../../topology/records/history.ts";
import { STATE_BRANCH } from "../../topology/records/state.ts";
import type { Remote } from "../git/remote.ts";

/** One branch of one repository. */
export interface Address {
  /** The same for every spelling of the branch's place. */
  readonly key: string;
  readonly remote: Remote;
  readonly branch: string;
}

/** Where a repository's branches stand. One that does not exist has no tip. */
export interface Tips {
  readonly branch: string | undefined;
  readonly state: string | undefined;
}

export const NO_TIPS: Tips = { branch: undefined, state: undefined };

/** The state branch of the same repository. */
export function stateAddress({ key, remote }: Address): Address {
  return { key: `${key} ${STATE_BRANCH}`, remote, branch: STATE_BRANCH };
}

export interface NewCommit {
  /** Where the branch must be for the commit to land; undefined if the branch must not exist yet. */
  readonly parent: string | undefined;
  readonly time: number;
  readonly message: string;
  /** Is called when it is the commit's turn, so that thousands are never text at once. */
  readonly contents: () => Iterable<readonly [path: string, content: Content]>;
}

/** Where a run publishes to. It reads a branch, and writes it if it has not moved. Failures are `Fault`s. */
export interface Destination {
  /** Runs `work` on the branch as it is now, or as it was at `known`. `work` may be run more than once. */
  read<T>(address: Address, work: (history: History) => Promise<T>, known?: Tips): Promise<T>;
  /** Keeps a blob for a later commit. */
  store(text: string, blob: string): void;
  /** Waits while too many stored blobs are still in memory. */
  drain(): Promise<void>;
  /** Gives the new commit's id, or undefined if the branch must be read again first. */
  write(address: Address, commit: NewCommit): Promise<string | undefined>;
}
