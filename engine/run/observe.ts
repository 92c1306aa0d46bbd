import { partition } from "../../support/collections.ts";
import { fault, problemsOf, within } from "../../support/problem.ts";
import { healthOf, holdsChange, type Observation, type Unknown } from "../../topology/decide/health.ts";
import { hasMargoHealth } from "../../topology/fleet/devices.ts";
import { prefixOf } from "../../topology/fleet/repository.ts";
import type { History } from "../../topology/records/history.ts";
import { publishedAt } from "../../topology/records/published.ts";
import type { Publication, WorkloadRecord } from "../../topology/records/record.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import { observeDevices } from "./observe-devices.ts";
import { type Observed, UNREADABLE } from "./observed.ts";
import type { Run } from "./run.ts";
import type { BranchSurvey } from "./survey.ts";

/** Finds each cluster's health on what is published for the proposals that `isNeeded` picks. */
export async function observe(
  run: Run,
  surveys: readonly BranchSurvey[],
  isNeeded: (proposal: Proposal) => boolean,
): Promise<Observed> {
  const observed: Observed = { health: new Map(), problems: new Map(), devices: new Map() };
  const setUnknown = (proposals: readonly Proposal[], unknown: Unknown): void => {
    for (const { id } of proposals) observed.health.set(id, unknown);
  };
  const observeCluster = async (
    survey: BranchSurvey,
    cluster: Cluster,
    proposals: readonly Proposal[],
  ): Promise<void> => {
    try {
      const observation = await run.healthSource(cluster);
      if (!observation) return;
      if (!("commit" in observation)) return setUnknown(proposals, observation);
      const commit = wholeCommitId(observation, survey.tips.branch, cluster);
      const [leftOut, applied] = partition(
        proposals,
        (each) => each.kind === "current" && each.isChangeLeftOut === true,
      );
      setUnknown(leftOut, { reason: "a kustomization in its repository leaves out a file that this change touched" });
      // The usual case needs no reading: the cluster runs the tip, and nobody has edited the workload there.
      const [plain, others] = partition(
        applied,
        (each) => commit === survey.tips.branch && each.handEdits.length === 0,
      );
      setUnknown(others, {
        reason:
          commit === survey.tips.branch
            ? "a hand edit overrides this change"
            : "the commit that it reports does not hold this change",
      });
      for (const { id, published } of [...plain, ...(await heldBy(run, survey, { cluster, commit }, others))])
        observed.health.set(id, healthOf(observation, (published as Partial<WorkloadRecord>).objects ?? []));
    } catch (error) {
      setUnknown(proposals, UNREADABLE);
      observed.problems.set(cluster.name, problemsOf(error));
    }
  };
  await Promise.all(
    surveys.flatMap((survey) => {
      const needed = new Map(
        survey.branch.clusters.map((cluster, index) => [
          cluster,
          survey.clusters[index]?.proposals.filter((each) => each.published && isNeeded(each)) ?? [],
        ]),
      );
      const asked = [...needed].filter(([cluster, proposals]) => proposals.length > 0 && !hasMargoHealth(cluster));
      return [
        observeDevices(run, survey, needed, observed),
        ...asked.map(([cluster, proposals]) => observeCluster(survey, cluster, proposals)),
      ];
    }),
  );
  return observed;
}

/** A site may report `main@sha1:…`, or the start of the tip's id. */
function wholeCommitId({ commit }: Observation, tip: string | undefined, cluster: Cluster): string {
  const reported = commit.toLowerCase().replace(/^.*:/, "");
  if (reported.length >= 7 && tip?.startsWith(reported)) return tip;
  if (/^[0-9a-f]{40}$/.test(reported)) return reported;
  throw fault(
    "the reported commit is not a whole commit id, so it counts for nothing",
    within(cluster.origin, "status"),
  );
}

/** The proposals whose published change is in the commit that the cluster runs. */
async function heldBy(
  { destination, checkedReports }: Run,
  { branch: { address }, tips }: BranchSurvey,
  { cluster, commit }: { readonly cluster: Cluster; readonly commit: string },
  proposals: readonly Proposal[],
): Promise<Proposal[]> {
  const unchecked = proposals.filter((each) => checkedReports.get(each)?.commit !== commit);
  const check = async (history: History): Promise<void> => {
    const found = await history.find(commit);
    if (!found) throw fault(`the repository does not have the reported commit ${commit}`);
    const reported = await publishedAt(found, prefixOf(cluster));
    for (const each of unchecked)
      checkedReports.set(each, { commit, holds: await holdsChange(reported, each.published as Publication) });
  };
  if (address && unchecked.length > 0) await destination.read(address, check, tips);
  return proposals.filter((each) => checkedReports.get(each)?.holds);
}
