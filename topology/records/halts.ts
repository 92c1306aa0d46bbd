import * as z from "zod";
import { compareText, groupBy, memoize } from "../../support/collections.ts";
import { type Cluster, namesOfCluster } from "../schema/resources.ts";
import type { Content, Tree } from "./history.ts";
import { parseStored } from "./record.ts";
import { readStateFiles, stateContents } from "./state.ts";

const HALTS_FORMAT = 1;

const haltSchema = z.object({
  /** The Topology, as `ownerOf` names it. */
  owner: z.string(),
  workload: z.string(),
  wave: z.string(),
  /** The cluster on which the change failed, and what its record there said. */
  cluster: z.string(),
  digest: z.string(),
  previousDigest: z.string(),
  change: z.number().optional(),
  writtenAt: z.iso.datetime(),
  haltedAt: z.iso.datetime(),
  /** The digest of the workload's source at the time. */
  source: z.string(),
  /** What a few other clusters were to get. They tell whether the change is still wanted once the failed one is out of sight. */
  witnesses: z.record(z.string(), z.string()),
  /** A person has let the rollout go on. */
  isResumed: z.boolean(),
});

const fileSchema = z.object({ format: z.literal(HALTS_FORMAT), halts: z.array(haltSchema) });

/** A failure on one cluster that has halted a rollout. */
export type Halt = z.infer<typeof haltSchema>;

/** A change to one cluster's halts. It says no more than it must, so it still applies after another run has written. */
export interface HaltUpdate {
  readonly put: readonly Halt[];
  /** The ids of halts that are over. */
  readonly drop: readonly string[];
}

/** Every run that sees the same failure gives it the same id. */
export function haltId({ workload, cluster, writtenAt }: Pick<Halt, "workload" | "cluster" | "writtenAt">): string {
  return `${workload} ${cluster} ${writtenAt}`;
}

/** Copies of one halt become one, which is resumed if any of them is. */
export function mergeHalts(halts: readonly Halt[]): Halt[] {
  return Array.from(
    groupBy(halts, haltId).values(),
    (copies) => copies.find(({ isResumed }) => isResumed) ?? (copies[0] as Halt),
  );
}

export function updatedHalts(halts: readonly Halt[], { put, drop }: HaltUpdate): Halt[] {
  const dropped = new Set(drop);
  return mergeHalts([...halts, ...put])
    .filter((each) => !dropped.has(haltId(each)))
    .sort((a, b) => compareText(haltId(a), haltId(b)));
}

/** The halts that are kept for a cluster, on the state branch of its repository. */
export async function readHalts(state: Tree, cluster: Cluster): Promise<readonly Halt[]> {
  const lists = await readStateFiles(state, "halts", namesOfCluster(cluster), parseHalts);
  return lists.length === 1 ? (lists[0] as readonly Halt[]) : lists.flat();
}

/** Every cluster of a first wave has the same file, and they all get the same list. */
const parseHalts = memoize((text: string): readonly Halt[] => parseStored(fileSchema, HALTS_FORMAT, text).halts, 8);

/** The files of the state branch that keep exactly these halts for a cluster. */
export function haltsContents(cluster: Cluster, halts: readonly Halt[]): Map<string, Content> {
  return stateContents(
    "halts",
    namesOfCluster(cluster),
    halts.length > 0 ? { format: HALTS_FORMAT, halts } : undefined,
  );
}
