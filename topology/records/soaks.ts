import * as z from "zod";
import { type Cluster, namesOfCluster } from "../schema/resources.ts";
import type { Content, Tree } from "./history.ts";
import { parseStored } from "./record.ts";
import { readStateFiles, stateContents } from "./state.ts";

// Some agents cannot say since when they have been healthy. For those, the state branch keeps the first time that
// Topovar saw it, and forgets that when it sees otherwise.

const SOAKS_FORMAT = 1;
const soakSchema = z.object({
  /** Of the record that the cluster was healthy on. */
  writtenAt: z.iso.datetime(),
  since: z.iso.datetime(),
});
const fileSchema = z.object({ format: z.literal(SOAKS_FORMAT), soaks: z.record(z.string(), soakSchema) });

export type Soak = z.infer<typeof soakSchema>;
/** By the workload's name. */
export type Soaks = Readonly<Record<string, Soak>>;

export async function readSoaks(state: Tree, cluster: Cluster): Promise<Soaks> {
  const parse = (text: string): Soaks => parseStored(fileSchema, SOAKS_FORMAT, text).soaks;
  return Object.assign({}, ...(await readStateFiles(state, "soaks", namesOfCluster(cluster), parse)));
}

/** In `changes`, undefined ends a soak. */
export function soaksContents(
  cluster: Cluster,
  old: Soaks,
  changes: Readonly<Record<string, Soak | undefined>>,
): Map<string, Content> {
  return stateContents("soaks", namesOfCluster(cluster), { format: SOAKS_FORMAT, soaks: { ...old, ...changes } });
}
