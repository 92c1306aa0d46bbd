import { blobId, digest } from "../../support/digest.ts";
import { FOLDERS, RECORDS } from "../../topology/fleet/repository.ts";
import type { Commit, History, Tree } from "../../topology/records/history.ts";
import { type Address, type Destination, type NewCommit, stateAddress, type Tips } from "./destination.ts";

/** Repositories that exist only in this process. */
export class MemoryDestination implements Destination {
  readonly #blobs = new Map<string, string>();
  readonly #commits = new Map<string, MemoryCommit>();
  readonly #tips = new Map<string, string>();

  read<T>(address: Address, work: (history: History) => Promise<T>, known = this.tips(address)): Promise<T> {
    const find = async (id: string): Promise<Commit | undefined> => this.#commits.get(id);
    return work({
      tip: this.#commits.get(known.branch ?? ""),
      state: this.#commits.get(known.state ?? ""),
      find,
      ancestor: find,
    });
  }

  tips(address: Address): Tips {
    return { branch: this.#tips.get(address.key), state: this.#tips.get(stateAddress(address).key) };
  }

  store(text: string, blob: string): void {
    this.#blobs.set(blob, text);
  }

  async drain(): Promise<void> {}

  async write(address: Address, { parent, message, contents }: NewCommit): Promise<string | undefined> {
    if (this.#tips.get(address.key) !== parent) return undefined;
    const files = new Map(this.#commits.get(parent ?? "")?.files);
    for (const [path, content] of contents()) {
      if (content) files.set(path, "blob" in content ? content.blob : this.#storeText(content.text));
      else files.delete(path);
    }
    const id = digest(`commit ${this.#commits.size}`, 40);
    this.#commits.set(id, new MemoryCommit({ id, parents: parent ? [parent] : [], message }, files, this.#blobs));
    this.#tips.set(address.key, id);
    return id;
  }

  #storeText(text: string): string {
    const blob = blobId(text);
    this.store(text, blob);
    return blob;
  }
}

class MemoryCommit implements Commit {
  readonly id: string;
  readonly parents: readonly string[];
  readonly message: string;
  /** The blob of each path, from the repository's root. */
  readonly files: ReadonlyMap<string, string>;
  readonly #blobs: ReadonlyMap<string, string>;

  constructor(
    { id, parents, message }: Pick<Commit, "id" | "parents" | "message">,
    files: ReadonlyMap<string, string>,
    blobs: ReadonlyMap<string, string>,
  ) {
    this.id = id;
    this.parents = parents;
    this.message = message;
    this.files = files;
    this.#blobs = blobs;
  }

  async recordFolders(since?: Commit): Promise<string[]> {
    const other = (since as MemoryCommit | undefined)?.files ?? new Map<string, string>();
    const differing = [...this.files.keys(), ...other.keys()].filter(
      (path) => this.files.get(path) !== other.get(path),
    );
    return [
      ...new Set(differing.flatMap((path) => (path.includes(RECORDS) ? path.slice(0, path.indexOf(RECORDS)) : []))),
    ];
  }

  async tree(prefix: string): Promise<Tree> {
    const files = new Map<string, string>();
    for (const [path, blob] of this.files)
      if (FOLDERS.some((folder) => path.startsWith(`${prefix}${folder}/`))) files.set(path.slice(prefix.length), blob);
    return { files, read: async (blob) => Buffer.from(this.#blobs.get(blob) as string) };
  }
}
