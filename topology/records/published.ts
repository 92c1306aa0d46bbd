import { MASK } from "../../functions/validation/rules.ts";
import { decodeText } from "../../functions/yaml/parse.ts";
import { ensure } from "../../support/collections.ts";
import { Fault, fault, type Problem, problemsOf } from "../../support/problem.ts";
import { KUBERNETES } from "../fleet/repository.ts";
import { documentsOf, isManifest, objectIdsIn } from "../merge/documents.ts";
import { type Commit, type Tree, treeAt } from "./history.ts";
import {
  ABSENT,
  basePath,
  type LoggedRemoval,
  type Publication,
  parseRecord,
  parseRemovals,
  REMOVALS_LOG,
  recordPath,
  type WorkloadRecord,
} from "./record.ts";

/** What a cluster's repository holds of one workload. */
export interface PublishedWorkload {
  readonly record: WorkloadRecord | undefined;
  /** The record's own blob id, which is different each time it is written. */
  readonly recordBlob: string | undefined;
  /** Why the record cannot be read. */
  readonly problems: readonly Problem[];
  /** The blob of each file where its output goes, whoever wrote it. */
  readonly files: ReadonlyMap<string, string>;
  readonly bases: readonly string[];
}

export interface Published {
  readonly tree: Tree;
  readonly workloads: ReadonlyMap<string, PublishedWorkload>;
  readonly removals: readonly LoggedRemoval[];
}

export const UNPUBLISHED: PublishedWorkload = {
  record: undefined,
  recordBlob: undefined,
  problems: [],
  files: new Map(),
  bases: [],
};

export async function publishedAt(commit: Commit | undefined, prefix: string): Promise<Published> {
  return readPublished(await treeAt(commit, prefix));
}

export async function readPublished(tree: Tree): Promise<Published> {
  const found = new Map<string, { files: Map<string, string>; bases: string[]; recordBlob?: string }>();
  for (const [path, blob] of tree.files) {
    const [, output, margo, own, file] =
      /^(?:kubernetes\/([^/]+)\/|margo\/([^/]+)\.yaml$|\.topovar\/([^/]+)\/(.*))/.exec(path) ?? [];
    const name = output ?? margo ?? own;
    if (name === undefined) continue;
    const workload = ensure(found, name, () => ({ files: new Map(), bases: [] }));
    if (own === undefined) workload.files.set(path, blob);
    else if (file === "record") workload.recordBlob = blob;
    else if (file?.endsWith(".base")) workload.bases.push(path);
  }
  const workloads = await Promise.all(
    Array.from(found, async ([name, { files, bases, recordBlob }]): Promise<[string, PublishedWorkload]> => {
      try {
        const record = recordBlob === undefined ? undefined : await readRecord(tree, name);
        return [name, { files, bases, recordBlob, record, problems: [] }];
      } catch (error) {
        return [name, { files, bases, recordBlob, record: undefined, problems: problemsOf(error) }];
      }
    }),
  );
  const removals = tree.files.has(REMOVALS_LOG) ? parseRemovals(await readFile(tree, REMOVALS_LOG)) : [];
  return { tree, workloads: new Map(workloads), removals };
}

async function readRecord(tree: Tree, workload: string): Promise<WorkloadRecord> {
  const record = parseRecord(await readFile(tree, recordPath(workload)), workload);
  if (!record.objects.some((id) => id.includes(MASK))) return record;
  return { ...record, objects: objectIdsIn(workload, documentsOf(await readBases(tree, workload, record.files))) };
}

export function recordsIn({ workloads }: Published): WorkloadRecord[] {
  return [...workloads.values()].flatMap(({ record }) => record ?? []);
}

/** The workload's last change: its record, or the entry that its removal left. */
export function lastPublication({ workloads, removals }: Published, workload: string): Publication | undefined {
  return (
    workloads.get(workload)?.record ?? removals.findLast((each) => each.workload === workload && each.digest === ABSENT)
  );
}

/** The manifests that people have changed, deleted or added since Topovar wrote the workload. */
export function editedPaths({ record, files }: PublishedWorkload): string[] {
  const rendered = record?.files ?? {};
  const deleted = Object.keys(rendered).filter((path) => !files.has(path));
  return [...files]
    .flatMap(([path, blob]) => (blob !== rendered[path] && isManifest(path) ? path : []))
    .concat(deleted);
}

export async function readManifests(
  tree: Tree,
  { files }: PublishedWorkload,
  among: { has: (path: string) => boolean } = files,
): Promise<Map<string, string>> {
  const paths = [...files.keys()].filter((path) => isManifest(path) && among.has(path));
  return new Map(await Promise.all(paths.map(async (path) => [path, await readFile(tree, path)] as const)));
}

/** The file of each object that people keep in `kubernetes/`, outside every workload's folder. */
export async function unownedObjects(
  { tree, workloads }: Published,
  coming: readonly string[],
): Promise<Map<string, string>> {
  const objects = new Map<string, string>();
  for (const [path, blob] of tree.files) {
    if (!blob || !path.startsWith(KUBERNETES) || !isManifest(path)) continue;
    const folder = path.split("/")[1] ?? "";
    if (workloads.get(folder)?.recordBlob || coming.includes(folder)) continue;
    const bytes = await tree.read(blob);
    try {
      for (const { id } of documentsOf([[path, decodeText(bytes, path)]])) objects.set(id, path);
    } catch (error) {
      // What else people keep there is their own affair.
      if (!(error instanceof Fault)) throw error;
    }
  }
  return objects;
}

/** A render as it was before anyone edited it. */
export async function readBases(
  tree: Tree,
  workload: string,
  files: Readonly<Record<string, string>>,
): Promise<Map<string, string>> {
  const read = async ([path, blob]: [string, string]): Promise<[string, string]> => {
    const file = basePath(workload, blob);
    if (tree.files.get(file) !== blob && tree.files.get(path) !== blob) {
      throw fault("this merge base is missing or changed; restore it from the repository's history", { file });
    }
    return [path, decodeText(await tree.read(blob), path)];
  };
  return new Map(await Promise.all(Object.entries(files).map(read)));
}

async function readFile({ files, read }: Tree, path: string): Promise<string> {
  const blob = files.get(path);
  if (!blob) throw fault("this is a link or a submodule; make it a file", { file: path });
  return decodeText(await read(blob), path);
}
