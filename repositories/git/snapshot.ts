import { memoize, once } from "../../support/collections.ts";
import { fault } from "../../support/problem.ts";
import { FOLDERS, type Tree } from "../../topology/records/published.ts";
import type { ObjectReader, TreeEntry } from "./object-reader.ts";

/** One commit of a repository. Only the folders that Topovar writes in are ever read. */
export class Snapshot {
  readonly commit: string | undefined;
  readonly #objects: ObjectReader;
  /** Many clusters may share the folders above their own. */
  readonly #folder = memoize((prefix: string) => this.#readFolder(prefix));

  constructor(objects: ObjectReader, commit: string | undefined) {
    this.#objects = objects;
    this.commit = commit;
  }

  /** `prefix` is the cluster's folder: empty, or ending in a slash. */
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

  readonly message = once(async (): Promise<string> => {
    const text = this.commit ? (await this.#objects.read(this.commit)).toString() : "";
    return text.slice(text.indexOf("\n\n") + 2);
  });

  async #readFolder(prefix: string): Promise<ReadonlyMap<string, TreeEntry>> {
    const [, parent, name] = /^(.*?)([^/]+)\/$/.exec(prefix) ?? [];
    const entry = name === undefined ? undefined : (await this.#folder(parent ?? "")).get(name);
    if (entry && entry.kind !== "tree")
      throw fault(`${prefix.slice(0, -1)} is not a folder in the repository; choose another directory`);
    const id = prefix === "" && this.commit ? await this.#objects.rootOf(this.commit) : entry?.id;
    return new Map((id ? await this.#objects.readTree(id) : []).map((each) => [each.name, each]));
  }
}
