import * as z from "zod";
import { DEPLOYMENT_ID, readDeployment } from "../../functions/margo/published.ts";
import { decodeText } from "../../functions/yaml/parse.ts";
import { contentDigest } from "../../support/digest.ts";
import { parseJson } from "../../support/http.ts";
import { fault } from "../../support/problem.ts";
import type { Commit, History, Tree } from "../../topology/records/history.ts";
import { MAX_DEPLOYMENT_BYTES } from "./api.ts";

/** A file in `margo/`, whether Topovar or a person wrote it. */
export interface PublishedDeployment {
  readonly id: string;
  /** The file's name, without its ending. */
  readonly workload: string;
  readonly blob: string;
  /** The file's exact bytes, which `digest` is of. */
  readonly text: string;
  readonly digest: string;
  /** It is in the format `v1-rc3`. */
  readonly isCurrent: boolean;
}

const DEPLOYMENT_FILE = /^margo\/(.+)\.ya?ml$/i;
const RECORD_FILE = /^\.topovar\/[^/]+\/record$/;
/** How far back an empty folder is searched for its last files. */
const MAX_ANCESTORS = 1000;
const recordSchema = z.object({ cluster: z.string() });

/**
 * Every deployment in a cluster's folder. A device removes what it is not given, so this throws if a single one cannot
 * be read. Those among the `known` are not parsed again.
 */
export async function deploymentsIn(
  tree: Tree,
  known: readonly PublishedDeployment[] = [],
): Promise<PublishedDeployment[]> {
  const deployments: PublishedDeployment[] = [];
  for (const [file, blob] of [...tree.files].sort()) {
    const workload = DEPLOYMENT_FILE.exec(file)?.[1];
    if (!blob && /^margo(?:\/|$)/.test(file))
      throw fault("this is a link or a submodule; put files in its place", { file });
    if (workload === undefined) continue;
    const same = known.find((each) => each.blob === blob && each.workload === workload);
    const deployment = same ?? { ...parse(await tree.read(blob), file), workload, blob };
    const twin = deployments.find(({ id }) => id === deployment.id);
    if (twin) throw fault(`${twin.workload} has the same id; give each deployment its own`, { file });
    deployments.push(deployment);
  }
  return deployments;
}

function parse(bytes: Uint8Array, file: string): Omit<PublishedDeployment, "workload" | "blob"> {
  if (bytes.length > MAX_DEPLOYMENT_BYTES)
    throw fault(`a deployment may be at most ${MAX_DEPLOYMENT_BYTES >> 20} MiB`, { file });
  const { id = "", isCurrent } = readDeployment(decodeText(bytes, file), file);
  if (!DEPLOYMENT_ID.test(id)) throw fault("this deployment needs a UUID as its id", { file });
  return { id, isCurrent, text: Buffer.from(bytes).toString(), digest: contentDigest(bytes) };
}

/** The clusters that the folder's records say that it was published for. */
export async function recordedClusters({ files, read }: Tree): Promise<string[]> {
  const blobs = [...files].flatMap(([path, blob]) => (blob && RECORD_FILE.test(path) ? blob : []));
  const records = await Promise.all(blobs.map(async (blob) => parseJson(Buffer.from(await read(blob)))));
  return [...new Set(records.flatMap((record) => recordSchema.safeParse(record).data?.cluster ?? []))];
}

/**
 * Whether a folder that is empty now was emptied on purpose, as a revert of its first commit does. Only then is a device
 * to run nothing. A wrong directory, a history that was replaced and a folder that has moved all look empty too.
 */
export async function wasEmptied({ tip, ancestor }: History, prefix: string): Promise<boolean> {
  const hasFiles = async (commit: Commit, folder: string): Promise<boolean> =>
    (await commit.tree(folder)).files.size > 0;
  for (let [commit, distance] = [tip, 1]; commit?.parents[0] && distance <= MAX_ANCESTORS; distance++) {
    const parent = await ancestor(commit.parents[0], distance);
    if (parent && (await hasFiles(parent, prefix))) {
      for (const other of await commit.recordFolders(parent)) if (!(await hasFiles(parent, other))) return false;
      return true;
    }
    commit = parent;
  }
  return false;
}
