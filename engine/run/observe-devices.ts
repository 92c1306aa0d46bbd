import { problemsOf } from "../../support/problem.ts";
import { hasMargoHealth } from "../../topology/fleet/devices.ts";
import { prefixOf } from "../../topology/fleet/repository.ts";
import { readDevice } from "../../topology/records/devices.ts";
import { type History, type Tree, treeAt } from "../../topology/records/history.ts";
import { publishedAt } from "../../topology/records/published.ts";
import type { Publication } from "../../topology/records/record.ts";
import { type Cluster, namesOfCluster } from "../../topology/schema/resources.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import { describeDevice, deviceHealth } from "../health/margo.ts";
import { type Observed, UNREADABLE } from "./observed.ts";
import type { Run } from "./run.ts";
import type { BranchSurvey } from "./survey.ts";

/**
 * Adds what the branch's Margo devices have reported, as the survey found it on the state branch. `needed` has each
 * cluster's proposals whose health is asked for. A status also describes the devices whose health no rollout reads.
 */
export async function observeDevices(
  { destination, command, scope }: Run,
  { branch: { address }, tips }: BranchSurvey,
  needed: ReadonlyMap<Cluster, readonly Proposal[]>,
  observed: Observed,
): Promise<void> {
  const proposalsOf = (cluster: Cluster): readonly Proposal[] => (hasMargoHealth(cluster) && needed.get(cluster)) || [];
  const isShown = ({ name }: Cluster): boolean => command === "status" && scope.hasCluster(name);
  const clusters = tips.state ? [...needed.keys()].filter((each) => isShown(each) || proposalsOf(each).length > 0) : [];
  const fail = (cluster: Cluster, error: unknown): void => {
    observed.problems.set(cluster.name, problemsOf(error));
    for (const { id } of proposalsOf(cluster)) observed.health.set(id, UNREADABLE);
  };
  const observeDevice = async (cluster: Cluster, { tip }: History, state: Tree): Promise<void> => {
    const device = await readDevice(state, namesOfCluster(cluster));
    if (!device) return;
    const published = await publishedAt(tip, prefixOf(cluster));
    for (const { id, published: change } of proposalsOf(cluster))
      observed.health.set(id, await deviceHealth(device, published, change as Publication));
    if (isShown(cluster)) observed.devices.set(cluster.name, describeDevice(cluster, device, published));
  };
  const observeAll = async (history: History): Promise<void> => {
    const state = await treeAt(history.state, "");
    await Promise.all(clusters.map((each) => observeDevice(each, history, state).catch((error) => fail(each, error))));
  };
  if (!address || clusters.length === 0) return;
  await destination.read(address, observeAll, tips).catch((error) => {
    for (const cluster of clusters) fail(cluster, error);
  });
}
