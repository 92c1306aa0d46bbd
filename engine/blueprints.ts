import { realpathSync, rmSync, statSync } from "node:fs";
import { posix } from "node:path";
import { ensure } from "../functions/collections.ts";
import { readPackageFiles } from "../functions/pipeline/package-files.ts";
import { fault, type Origin, place } from "../functions/problem.ts";
import { Damaged } from "../repositories/cache.ts";
import { checkOut, resolveRef } from "../repositories/checkout.ts";
import { type GitClient, Unreachable } from "../repositories/client.ts";
import type { Remote } from "../repositories/remote.ts";
import { Unavailable } from "../topology/assign.ts";
import { type Blueprint, readBlueprint } from "../topology/blueprint.ts";
import { directoryPrefix } from "../topology/schema/common.ts";
import type { GitSource } from "../topology/schema/layer.ts";
import type { Locate } from "./load.ts";

/** Loads each blueprint once, however many workloads use it. */
export class Blueprints {
  readonly #client: () => GitClient;
  readonly #commits = new Map<string, Promise<string>>();
  readonly #loaded = new Map<string, Promise<Blueprint>>();
  /** For each ref that has been read, a way to ask whether it has moved. */
  readonly #watched = new Map<string, () => Promise<boolean>>();
  readonly #used = new Set<string>();

  constructor(client: () => GitClient) {
    this.#client = client;
  }

  /** `source` is how commits name it: a path as the fleet wrote it, which says nothing of this machine. */
  async fromFolder(root: string, locate: Locate = (path) => path, source = root): Promise<Blueprint> {
    if (!statSync(locate(root), { throwIfNoEntry: false })?.isDirectory()) throw fault(`there is no folder ${root}`);
    const directory = realpathSync(locate(root));
    return ensure(this.#loaded, directory, async () =>
      readBlueprint(readPackageFiles(directory, root), { root, directory, source }),
    );
  }

  fromGit(
    remote: Remote,
    { ref, directory }: Pick<GitSource, "ref" | "directory">,
    origin: Origin,
  ): Promise<Blueprint> {
    return located(origin, async () => {
      const commit = await this.#commitOf(remote, ref);
      const prefix = directoryPrefix(directory);
      const root = `${remote.url}/${prefix}`.replace(/\/$/, "");
      this.#used.add(`${root}@${commit}`);
      return ensure(this.#loaded, `${root}@${commit}`, async () => {
        const folder = await checkOut(this.#client(), remote, commit, prefix);
        // Messages join paths to this, which would spoil the two slashes of a scheme.
        const shown = posix.normalize(root.replace(/^\w+:\/\//, ""));
        return readBlueprint(readPackageFiles(folder, shown), {
          root: shown,
          directory: folder,
          source: `${root}@${commit}`,
        });
      });
    });
  }

  /** Looks at every branch and tag again, and forgets what failed. True if a blueprint may have changed. */
  async refresh(): Promise<boolean> {
    const moved = await Promise.all(Array.from(this.#watched.values(), (hasMoved) => hasMoved()));
    let hadFailure = false;
    for (const [key, loading] of this.#loaded) {
      const blueprint = await loading.catch((error) => {
        hadFailure ||= error instanceof Unreachable || error instanceof Damaged;
        return undefined;
      });
      if (blueprint && (this.#used.has(key) || this.#used.size === 0)) continue;
      this.#loaded.delete(key);
      if (blueprint && key !== blueprint.directory) rmSync(blueprint.directory, { recursive: true, force: true });
    }
    if (moved.includes(true)) this.#used.clear();
    return hadFailure || moved.includes(true);
  }

  #commitOf(remote: Remote, ref: string | undefined): Promise<string> {
    const key = JSON.stringify([remote.url, ref, remote.credentials]);
    return ensure(this.#commits, key, () => {
      const first = resolveRef(this.#client(), remote, ref);
      this.#watched.set(key, async () => {
        const [old, now] = await Promise.all(
          [first, resolveRef(this.#client(), remote, ref)].map((each) => each.catch(() => undefined)),
        );
        // While a remote is down, the commit that was read last still stands.
        if (old === now || now === undefined) return false;
        this.#commits.delete(key);
        this.#watched.delete(key);
        return true;
      });
      return first;
    });
  }
}

/** Gives a failure its place, and tells a remote that is down from a mistake in the fleet. */
export async function located(origin: Origin, load: () => Promise<Blueprint>): Promise<Blueprint> {
  try {
    return await load();
  } catch (error) {
    const placed = place(error, origin);
    throw error instanceof Unreachable || error instanceof Damaged ? new Unavailable(placed.problems) : placed;
  }
}
