import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Address, type NewCommit, stateAddress } from "../../repositories/destinations/destination.ts";
import { fault } from "../../support/problem.ts";
import type { Decision } from "../../topology/decide/decide.ts";
import { type HaltUpdate, haltsContents, readHalts, STATE_BRANCH, updatedHalts } from "../../topology/records/halts.ts";
import { type Content, type History, treeAt } from "../../topology/records/history.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { afterLostRace } from "./races.ts";
import type { Run } from "./run.ts";
import type { BranchSurvey } from "./survey.ts";
/** The branch's clusters whose halts must change. The state branch is never a repository's first, so it waits for output. */
export function haltUpdatesIn({ branch, tips }: BranchSurvey, { haltUpdates }: Decision): [Cluster, HaltUpdate][] {
  if (haltUpdates.size === 0 || !tips.branch) return [];
  return branch.clusters.flatMap((cluster) => {
    const update = haltUpdates.get(cluster.name);
    return update ? [[cluster, update]] : [];
  });
}

/** Writes the updates to the repository's state branch, on top of whatever other runs have written there. */
export async function recordHalts(
  { destination, clock }: Run,
  address: Address,
  updates: readonly [Cluster, HaltUpdate][],
): Promise<void> {
  if (address.branch === dirname(STATE_BRANCH))
    throw fault(
      `git cannot have a branch ${STATE_BRANCH} beside the branch ${address.branch}; publish to another branch`,
    );
  const state = stateAddress(address);
  const nextCommit = async ({ tip }: History): Promise<NewCommit | undefined> => {
    const tree = await treeAt(tip, "");
    const contents: [string, Content][] = [];
    for (const [cluster, update] of updates) {
      const before = await readHalts(tree, cluster);
      const after = updatedHalts(before, update);
      if (!isDeepStrictEqual(before, after)) contents.push(...haltsContents(cluster, after));
    }
    if (contents.length === 0) return undefined;
    return { parent: tip?.id, time: clock(), message: "Record the halts of rollouts\n", contents: () => contents };
  };
  for (let race = 0; ; race++) {
    const commit = await destination.read(state, nextCommit);
    if (!commit || (await destination.write(state, commit))) return;
    await afterLostRace(race);
  }
}
