import { isDeepStrictEqual } from "node:util";
import type { Address } from "../../repositories/destinations/destination.ts";
import { type StateChange, writeStateBranch } from "../../repositories/destinations/state-branch.ts";
import type { Problem } from "../../support/problem.ts";
import type { Decision } from "../../topology/decide/decide.ts";
import { haltsContents, readHalts, updatedHalts } from "../../topology/records/halts.ts";
import type { Content } from "../../topology/records/history.ts";
import { readSoaks, soaksContents } from "../../topology/records/soaks.ts";
import { readSpentRemovals, spentRemovalsContents } from "../../topology/records/spent-removals.ts";
import { stateWriteProblems } from "../../topology/records/state.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { Run } from "./run.ts";
import type { BranchSurvey } from "./survey.ts";

/** The branch's clusters whose halts or soaks must change. The state branch is never a repository's first, so it waits for output. */
export function clustersWithNewState(
  { branch, tips }: BranchSurvey,
  { haltUpdates, soakUpdates }: Decision,
): Cluster[] {
  if (haltUpdates.size + soakUpdates.size === 0 || !tips.branch) return [];
  return branch.clusters.filter(({ name }) => haltUpdates.has(name) || soakUpdates.has(name));
}

export function recordRollouts(
  run: Run,
  address: Address,
  clusters: readonly Cluster[],
  decision: Decision,
): Promise<Problem[]> {
  return writeState(run, address, "Record the halts and soaks of rollouts", async (state) => {
    const contents: [string, Content][] = [];
    for (const cluster of clusters) {
      const [update, soaks] = [decision.haltUpdates.get(cluster.name), decision.soakUpdates.get(cluster.name)];
      const before = await readHalts(state, cluster);
      const after = update ? updatedHalts(before, update) : before;
      if (!isDeepStrictEqual(before, after)) contents.push(...haltsContents(cluster, after));
      const changes = soaks && Object.fromEntries(soaks.map(({ workload, soak }) => [workload, soak]));
      if (changes) contents.push(...soaksContents(cluster, await readSoaks(state, cluster), changes));
    }
    return contents;
  });
}

/** `spent` has the ids of the approved removals that have just been pushed. */
export function recordSpentRemovals(
  run: Run,
  address: Address,
  spent: readonly [Cluster, readonly string[]][],
): Promise<Problem[]> {
  return writeState(run, address, "Record the removals that have used their approval", async (state) => {
    const contents: [string, Content][] = [];
    for (const [cluster, ids] of spent)
      contents.push(...spentRemovalsContents(cluster, [...(await readSpentRemovals(state, cluster)), ...ids]));
    return contents;
  });
}

/** Returns why it could not write. */
function writeState(
  { destination, clock }: Run,
  address: Address,
  subject: string,
  contentsOn: StateChange["contentsOn"],
): Promise<Problem[]> {
  return writeStateBranch(destination, address, { subject, clock, contentsOn }).then(() => [], stateWriteProblems);
}
