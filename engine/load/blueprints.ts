import { realpathSync, rmSync, statSync } from "node:fs";
import { posix } from "node:path";
import { readPackageFiles } from "../../functions/pipeline/package-files.ts";
import { checkOut, isIdOf, resolveRef } from "../../repositories/git/checkout.ts";
import type { GitClient } from "../../repositories/git/client.ts";
import type { Remote } from "../../repositories/git/remote.ts";
import { ensure } from "../../support/collections.ts";
import type { Problem } from "../../support/problem.ts";
import { fault, type Origin, place, Unreachable } from "../../support/problem.ts";
import type { BlueprintPlace } from "../../topology/fleet/blueprint.ts";
import { type Blueprint, readBlueprint } from "../../topology/fleet/blueprint.ts";
import { directoryPrefix } from "../../topology/schema/common.ts";
import type { GitSource } from "../../topology/schema/layer.ts";
import { Unavailable } from "../../topology/stamping/assign.ts";
import type { Locate } from "./files.ts";

/** A branch, tag or commit of one repository, and the blueprints that have been read from it. */
interface Revision {
  readonly resolve: () => Promise<string>;
  readonly commit: Promise<string>;
  readonly blueprints: Map<string, Promise<Blueprint>>;
  readonly folders: string[];
  isUsed: boolean;
  hasTransientFault: boolean;
}

/** Loads each blueprint once, however many workloads use it. */
export class Blueprints {
  readonly #client: () => GitClient;
  readonly #folders = new Map<string, Promise<Blueprint>>();
  readonly #revisions = new Map<string, Revision>();

  constructor(client: () => GitClient) {
    this.#client = client;
  }

  /** `source` is how commits name it: a path as the fleet wrote it, which says nothing of this machine. */
  async fromFolder(root: string, locate: Locate = (path) => path, source = root): Promise<Blueprint> {
    if (!statSync(locate(root), { throwIfNoEntry: false })?.isDirectory()) throw fault(`there is no folder ${root}`);
    const directory = realpathSync(locate(root));
    return ensure(this.#folders, directory, async () => readFolder({ root, directory, source }));
  }

  fromGit(
    remote: Remote,
    { ref, directory }: Pick<GitSource, "ref" | "directory">,
    origin: Origin,
  ): Promise<Blueprint> {
    const revision = ensure(this.#revisions, JSON.stringify([remote.url, ref, remote.credentials]), (): Revision => {
      const commit = resolveRef(this.#client(), remote, ref);
      const resolve = async (): Promise<string> => {
        const known = await commit.catch(() => "");
        return isIdOf(known, ref) ? known : resolveRef(this.#client(), remote, ref);
      };
      return { resolve, commit, blueprints: new Map(), folders: [], isUsed: true, hasTransientFault: false };
    });
    revision.isUsed = true;
    const prefix = directoryPrefix(directory);
    const load = async (): Promise<Blueprint> => {
      const commit = await revision.commit;
      const folder = await checkOut(this.#client(), remote, commit, prefix);
      revision.folders.push(folder);
      const url = `${remote.url}/${prefix}`.replace(/\/$/, "");
      // Messages join paths to the root, which would spoil the two slashes of a scheme.
      const root = posix.normalize(url.replace(/^\w+:\/\//, ""));
      return readFolder({ root, directory: folder, source: `${url}@${commit}` });
    };
    return located(origin, () => ensure(revision.blueprints, prefix, load)).catch((error) => {
      revision.hasTransientFault ||= error instanceof Unavailable;
      throw error;
    });
  }

  /** From here on, only what is asked for again counts as in use. */
  markUnused(): void {
    for (const revision of this.#revisions.values()) revision.isUsed = false;
  }

  /** Forgets what has moved, failed to arrive, or gone out of use. True if a blueprint in use may now be different. */
  async refresh(): Promise<boolean> {
    const hadFolders = this.#folders.size > 0;
    this.#folders.clear();
    const isStale = async ({ commit, resolve, hasTransientFault }: Revision): Promise<boolean> => {
      const [old, now] = await Promise.all([commit, resolve()].map((each) => each.catch(() => undefined)));
      // While a remote is down, the commit that was read last still stands.
      return hasTransientFault || (now !== undefined && now !== old);
    };
    const changed = await Promise.all(
      Array.from(this.#revisions, async ([key, revision]) => {
        const { isUsed } = revision;
        if (isUsed && !(await isStale(revision))) return false;
        this.#revisions.delete(key);
        for (const folder of revision.folders) rmSync(folder, { recursive: true, force: true });
        return isUsed;
      }),
    );
    return hadFolders || changed.includes(true);
  }
}

function readFolder(place: BlueprintPlace): Blueprint {
  const passedOver: Problem[] = [];
  const files = readPackageFiles(place.directory, place.root, (warning) => passedOver.push(warning));
  return readBlueprint(files, place, passedOver);
}

/** Gives a failure its place, and tells a remote that is down from a mistake in the fleet. */
export async function located(origin: Origin, load: () => Promise<Blueprint>): Promise<Blueprint> {
  try {
    return await load();
  } catch (error) {
    const placed = place(error, origin);
    throw error instanceof Unreachable ? new Unavailable(placed.problems) : placed;
  }
}
