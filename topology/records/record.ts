import * as z from "zod";
import { digest } from "../../support/digest.ts";
import { fault } from "../../support/problem.ts";
import { kubernetesFolder, margoFile, RECORDS } from "../fleet/repository.ts";

export const REMOVALS_LOG = `${RECORDS}removals.log`;
export const FORMAT = 1;
/** Enough to outlast any rollout, and any CI job that could be run again. */
export const MAX_LOGGED = 200;

const blobs = z.record(z.string(), z.string().regex(/^[0-9a-f]{40}$/));

/** Who last changed a workload's output on a cluster, and from what to what. */
const publicationSchema = z.object({
  format: z.literal(FORMAT),
  workload: z.string(),
  owner: z.string(),
  /** Of the render, before any hand edit is merged in. Empty once the workload is removed. */
  digest: z.string(),
  previousDigest: z.string(),
  writtenAt: z.iso.datetime(),
  writtenBy: z.enum(["cli", "controller"]),
  /** The digests of the blueprint and the layers that the output came from. A whole removal has none. */
  layers: z.array(z.string()).optional(),
  /** `partial` if other clusters were still waiting for this change. Only a rollout writes this field and those below. */
  rollout: z.enum(["partial", "complete", "rollback"]).optional(),
  /** The digest of the workload's source. */
  source: z.string().optional(),
  /** The same on all clusters that get one change, and higher for a later one. A rollback has that of what it undoes. */
  change: z.number().optional(),
  /** Some of the other clusters that were to get the change, each with the digest that it was to have. */
  awaitedBy: z.record(z.string(), z.string()).optional(),
  /** No earlier wave had tried the change, so this cluster did. */
  isStandIn: z.boolean().optional(),
});

const recordSchema = publicationSchema.extend({
  cluster: z.string(),
  /** The blob of each rendered file. A copy of each is kept as its merge base. */
  files: blobs,
  /** During rollouts, the same for the render before: it tells whether a person has undone the change. */
  previousFiles: blobs.optional(),
  /** An id that a secret has gone into is masked here, and is read from the merge bases. */
  objects: z.array(z.string()),
  /** Hashes of the fields that the API server does not let change. */
  fixedFields: z.record(z.string(), z.string()).optional(),
  /** The digest of each Namespace among the objects. */
  namespaces: z.record(z.string(), z.string()).optional(),
  /** Namespaces that it renders too, but that another workload publishes. */
  borrowed: z.array(z.string()).optional(),
  margoId: z.string().optional(),
  /** As JSON; for a sensitive input, `sha256:` and the hash of the salt and that. */
  immutable: z.record(z.string(), z.string()).optional(),
  /** A short hash of each input's value, so that one which is marked immutable later can be compared at once. */
  inputDigests: z.record(z.string(), z.string()).optional(),
  salt: z.string().optional(),
  sensitiveInputs: z.array(z.string()).optional(),
  /** Each is an object's id and a field that a secret has gone into. */
  sensitiveFields: z.array(z.string()).optional(),
});

/** A removal that has been made: of a whole workload if its digest is empty, or else of some resources. */
const removalSchema = publicationSchema.extend({
  cluster: z.string().optional(),
  id: z.string(),
  approval: z.string().optional(),
});

export type Publication = z.infer<typeof publicationSchema>;
export type WorkloadRecord = z.infer<typeof recordSchema>;
export type LoggedRemoval = z.infer<typeof removalSchema>;
export type Writer = Publication["writtenBy"];
/** What a publication says of the rollout that it is part of. */
export type RolloutFacts = Pick<Publication, "rollout" | "source" | "change" | "awaitedBy" | "isStandIn">;

/** The digest of a workload that is not there. */
export const ABSENT = "";

/** A workload's times only rise, whatever the clocks of its writers say, so they order its changes. */
export function isLater(
  publication: Pick<Publication, "writtenAt">,
  other: Pick<Publication, "writtenAt"> | undefined,
): boolean {
  return !other || Date.parse(publication.writtenAt) > Date.parse(other.writtenAt);
}

export function recordsFolder(workload: string): string {
  return `${RECORDS}${workload}/`;
}

export function recordPath(workload: string): string {
  return `${recordsFolder(workload)}record`;
}

/** No sync agent reads a file with this ending, and git stores it once with the file that it equals. */
export function basePath(workload: string, blob: string): string {
  return `${recordsFolder(workload)}${blob}.base`;
}

export function renderDigest(files: Readonly<Record<string, string>>, borrowed: readonly string[]): string {
  const lines = Object.keys(files)
    .sort()
    .map((path) => `${files[path]} ${path}`);
  return digest([...lines, ...borrowed].join("\n"), 32);
}

export function parseRecord(text: string, workload: string): WorkloadRecord {
  const file = recordPath(workload);
  const record = parseStored(recordSchema, FORMAT, text, file);
  const isOwn = (path: string): boolean => path === margoFile(workload) || path.startsWith(kubernetesFolder(workload));
  if (record.workload !== workload || !Object.keys(record.files).every(isOwn)) throw damaged(file);
  return record;
}

export function printRecord(record: WorkloadRecord): string {
  return `${JSON.stringify(record, null, 2)}\n`;
}

export function parseRemovals(text: string): LoggedRemoval[] {
  return text
    .split("\n")
    .flatMap((line) => (line.trim() === "" ? [] : parseStored(removalSchema, FORMAT, line, REMOVALS_LOG)));
}

export function printRemovals(removals: readonly LoggedRemoval[]): string {
  return removals
    .slice(-MAX_LOGGED)
    .map((each) => `${JSON.stringify(each)}\n`)
    .join("");
}

/** Reads JSON that Topovar has stored in a repository. `format` is the latest that this release knows. */
export function parseStored<T>(schema: z.ZodType<T>, format: number, text: string, file?: string): T {
  let value: { format?: number } | null;
  try {
    value = JSON.parse(text);
  } catch {
    throw damaged(file);
  }
  if ((value?.format ?? 0) > format)
    throw fault("a newer Topovar wrote this; upgrade to read it", file ? { file } : undefined);
  const result = schema.safeParse(value);
  if (!result.success) throw damaged(file);
  return result.data;
}

function damaged(file: string | undefined): Error {
  return fault("this file is damaged; restore it from the repository's history", file ? { file } : undefined);
}
