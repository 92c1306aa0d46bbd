import { memoize } from "../../support/collections.ts";
import { fault } from "../../support/problem.ts";
import { FOLDERS, RECORDS } from "../../topology/fleet/repository.ts";
import type { Commit, Tree } from "../../topology/records/history.ts";
import type { ObjectReader, TreeEntry } from "./object-reader.ts";

/** A commit in the cache. Only the folders that Topovar writes in are ever read. */
export class GitCommit implements Commit {
  readonly id: string;
  readonly parents: readonly string[];
  readonly message: string;
  readonly #root: string;
  readonly #objects: ObjectReader;
  /** Many clusters may share the folders above their own. */
  readonly #folder = memoize((prefix: string) => this.#readFolder(prefix));

  /** `content` is the commit object, as git stores it. */
  constructor(objects: ObjectReader, id: string, content: Buffer) {
    const [headers = "", message = ""] = content.toString().split(/\n\n(.*)/s);
    this.id = id;
    this.parents = headers.match(/(?<=^parent )\w+/gm) ?? [];
    this.message = message;
    this.#root = headers.slice("tree ".length, headers.indexOf("\n"));
    this.#objects = objects;
  }

  async tree(prefix: string): Promise<Tree> {
    const files = new Map<string, string>();
    const visit = async ({ name, id, kind }: TreeEntry, parent: string): Promise<void> => {
      if (kind !== "tree") files.set(parent + name, kind === "file" ? id : "");
      else await Promise.all((await this.#objects.readTree(id)).map((each) => visit(each, `${parent}${name}/`)));
    };
    const top = await this.#folder(prefix);
    await Promise.all(FOLDERS.flatMap((name) => top.get(name) ?? []).map((each) => visit(each, "")));
    return { files, read: (blob) => this.#objects.read(blob) };
  }

  async recordFolders(since?: Commit): Promise<string[]> {
    const foldersIn = async (tree: string | undefined): Promise<Map<string, string>> =>
      new Map(
        (tree ? await this.#objects.readTree(tree) : []).flatMap(({ name, id, kind }) =>
          kind === "tree" ? [[`${name}/`, id]] : [],
        ),
      );
    const search = async (prefix: string, tree: string | undefined, other: string | undefined): Promise<string[]> => {
      if (tree === other) return [];
      const [ours, theirs] = await Promise.all([foldersIn(tree), foldersIn(other)]);
      const names = [...new Set([...ours.keys(), ...theirs.keys()])];
      // Another cluster cannot lie in a cluster's output, which is the bulk of a repository.
      const inner = names.includes(RECORDS) ? names.filter((name) => !FOLDERS.includes(name.slice(0, -1))) : names;
      const found = await Promise.all(inner.map((name) => search(prefix + name, ours.get(name), theirs.get(name))));
      return [...(ours.get(RECORDS) === theirs.get(RECORDS) ? [] : [prefix]), ...found.flat()];
    };
    return search("", this.#root, since && (await this.#objects.rootOf(since.id)));
  }

  async #readFolder(prefix: string): Promise<ReadonlyMap<string, TreeEntry>> {
    const [, parent, name] = /^(.*?)([^/]+)\/$/.exec(prefix) ?? [];
    const entry = name === undefined ? undefined : (await this.#folder(parent ?? "")).get(name);
    if (entry && entry.kind !== "tree")
      throw fault(`${prefix.slice(0, -1)} is not a folder in the repository; choose another directory`);
    const id = prefix === "" ? this.#root : entry?.id;
    return new Map((id ? await this.#objects.readTree(id) : []).map((each) => [each.name, each]));
  }
}
