/** A cluster's folder at one commit. */
export interface Tree {
  /** The blob id of each file in `FOLDERS`; an empty one for a link or a submodule. */
  readonly files: ReadonlyMap<string, string>;
  readonly read: (blob: string) => Promise<Uint8Array>;
}

/** A file's new content: a stored blob, some text, or nothing. */
export type Content = { readonly blob: string } | { readonly text: string } | undefined;

/** One commit of a cluster's repository. Its files are read only when they are asked for. */
export interface Commit {
  readonly id: string;
  readonly parents: readonly string[];
  readonly message: string;
  /** A cluster's folder. `prefix` is empty for the root, or else ends in a slash. */
  tree(prefix: string): Promise<Tree>;
  /** The prefix of each folder that has a `.topovar/`. With `since`, only those where that differs from the other commit's. */
  recordFolders(since?: Commit): Promise<string[]>;
}

/** A branch as it is now, and the way to its other commits. */
export interface History {
  /** Undefined if the branch does not exist yet. */
  readonly tip: Commit | undefined;
  /** The tip of the repository's state branch, if it has one. */
  readonly state: Commit | undefined;
  /** Undefined if the repository does not have that commit. */
  find(id: string): Promise<Commit | undefined>;
  /** The same for a commit that lies `distance` commits behind the tip, and whose own ancestors may be asked for next. */
  ancestor(id: string, distance: number): Promise<Commit | undefined>;
}

/** The history of a repository that has no commits. */
export const NO_HISTORY: History = {
  tip: undefined,
  state: undefined,
  find: async () => undefined,
  ancestor: async () => undefined,
};

/** A folder at a commit. Without a commit it is empty. */
export async function treeAt(commit: Commit | undefined, prefix: string): Promise<Tree> {
  return commit ? commit.tree(prefix) : { files: new Map(), read: async () => new Uint8Array() };
}
