import * as z from "zod";
import { type Cluster, namesOfCluster } from "../schema/resources.ts";
import type { Content, Tree } from "./history.ts";
import { MAX_LOGGED, parseStored } from "./record.ts";
import { readStateFiles, stateContents } from "./state.ts";

// A force-push can put a branch back to before a removal, log and all. The removal would then look new, and an approval
// that still stands would make it again. So the state branch keeps the ids of approved removals too.

const SPENT_FORMAT = 1;
const fileSchema = z.object({ format: z.literal(SPENT_FORMAT), ids: z.array(z.string()) });

export async function readSpentRemovals(state: Tree, cluster: Cluster): Promise<string[]> {
  const parse = (text: string): string[] => parseStored(fileSchema, SPENT_FORMAT, text).ids;
  return (await readStateFiles(state, "removals", namesOfCluster(cluster), parse)).flat();
}

export function spentRemovalsContents(cluster: Cluster, ids: readonly string[]): Map<string, Content> {
  return stateContents("removals", namesOfCluster(cluster), { format: SPENT_FORMAT, ids: ids.slice(-MAX_LOGGED) });
}
