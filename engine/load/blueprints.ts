import { realpathSync, rmSync, statSync } from "node:fs";
import { posix } from "node:path";
import { readPackageFiles } from "../../functions/pipeline/package-files.ts";
import { checkOut, isIdOf, resolveRef } from "../../repositories/git/checkout.ts";
import type { GitClient } from "../../repositories/git/client.ts";
import type { Remote } from "../../repositories/git/remote.ts";
import { ensure } from "../../support/collections.ts";
import { fault, type Origin, type Problem, place, Unreachable } from "../../support/problem.ts";
import { type Blueprint, type BlueprintPlace, readBlueprint } from "../../topology/fleet/blueprint.ts";
import { directoryPrefix } from "../../topology/schema/common.ts";
import type { GitSource } from "../../topology/schema/layer.ts";
import { describeOciReference, type OciReference, parseOciReference } from "../../topology/schema/oci.ts";
import { Unavailable } from "../../topology/stamping/assign.ts";
import type { Locate } from "./files.ts";

/** A branch, tag or commit of one repository or registry, and the blueprints that have been read from it. */
interface Revision {
  /** Asks what it names now. */
  readonly resolve: () => Promise<string>;
  /** The commit or digest that it named when it was first read. */
  readonly id: Promise<string>;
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
    const revision = this.#revision([remote.url, ref, remote.credentials], async (known) =>
      known && isIdOf(known, ref) ? known : resolveRef(this.#client(), remote, ref),
    );
    const prefix = directoryPrefix(directory);
    return this.#load(revision, prefix, origin, async (commit) => {
      const url = `${remote.url}/${prefix}`.replace(/\/$/, "");
      // Messages join paths to the root, which would spoil the two slashes of a scheme.
      const root = posix.normalize(url.replace(/^\w+:\/\//, ""));
      return { root, directory: await checkOut(this.#client(), remote, commit, prefix), source: `${url}@${commit}` };
    });
  }

  /** `secret` has the keys of the Secret that gives access. Without one, the user's own Docker login does. */
  async fromRegistry(ref: string, origin: Origin, secret?: Readonly<Record<string, string>>): Promise<Blueprint> {
    const [{ ApplicationPackage }, { DOCKER_ACCESS, secretAccess }] = await Promise.all([
      import("../../repositories/oci/application.ts"),
      import("../../repositories/oci/credentials.ts"),
    ]);
    const reference = parseOciReference(ref) as OciReference;
    const { cache } = this.#client();
    const application = new ApplicationPackage(
      reference,
      secret ? secretAccess(secret) : DOCKER_ACCESS,
      cache.directory,
    );
    const revision = this.#revision(["oci", reference, secret], () => application.resolve());
    return this.#load(revision, "", origin, async (digest) => {
      const directory = cache.temporaryFolder();
      await application.pull(digest, directory);
      const source = `oci://${describeOciReference({ ...reference, digest })}`;
      return { root: `${reference.host}/${reference.repository}`, directory, source };
    });
  }

  /** `lookUp` is given what the revision named before, if it has been read. */
  #revision(key: readonly unknown[], lookUp: (known: string | undefined) => Promise<string>): Revision {
    const revision = ensure(this.#revisions, JSON.stringify(key), (): Revision => {
      const id = lookUp(undefined);
      const resolve = async (): Promise<string> => lookUp(await id.catch(() => undefined));
      return { resolve, id, blueprints: new Map(), folders: [], isUsed: true, hasTransientFault: false };
    });
    revision.isUsed = true;
    return revision;
  }

  #load(
    revision: Revision,
    prefix: string,
    origin: Origin,
    fetch: (id: string) => Promise<BlueprintPlace>,
  ): Promise<Blueprint> {
    const load = async (): Promise<Blueprint> => {
      const place = await fetch(await revision.id);
      revision.folders.push(place.directory);
      return readFolder(place);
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
    const isStale = async ({ id, resolve, hasTransientFault }: Revision): Promise<boolean> => {
      const [old, now] = await Promise.all([id, resolve()].map((each) => each.catch(() => undefined)));
      // While a remote is down, what was read last still stands.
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
