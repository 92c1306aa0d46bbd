import type { Tips } from "../../repositories/destinations/destination.ts";
import { Damaged } from "../../repositories/git/cache.ts";
import type { Problem } from "../../support/problem.ts";
import { problemsOf } from "../../support/problem.ts";
import { prefixOf } from "../../topology/fleet/repository.ts";
import type { History } from "../../topology/records/history.ts";
import { publishedAt } from "../../topology/records/history.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import { isChange } from "../../topology/survey/proposal.ts";
import { holdReverted, revertedBy } from "../../topology/survey/reverts.ts";
import type { ClusterSurvey } from "../../topology/survey/survey.ts";
import { surveyCluster, unreadableCluster } from "../../topology/survey/survey.ts";
import type { Branch } from "../load/branches.ts";
import type { Run } from "./run.ts";

/** All that a run keeps of one branch. */
export interface BranchSurvey {
  readonly branch: Branch;
  readonly tips: Tips;
  /** In the order of the branch's clusters. */
  readonly clusters: readonly ClusterSurvey[];
  /** The commits that people have reverted, for the next commit to pass on. */
  readonly reverted: readonly string[];
  /** Why it could not be read. */
  readonly problems: readonly Problem[];
}

/** Stamps the branch's clusters, and compares them with what it holds. It never throws for a bad repository. */
export async function surveyBranch(run: Run, branch: Branch, known?: Tips): Promise<BranchSurvey> {
  if (!branch.address) return unreadableBranch(run, branch, branch.problems);
  const work = async (history: History): Promise<BranchSurvey> => {
    const reverted = new Set<string>();
    const clusters = await Promise.all(
      branch.clusters.map((cluster) => run.stamping(() => surveyFolder(run, cluster, history, reverted))),
    );
    return { branch, tips: { branch: history.tip?.id }, clusters, reverted: [...reverted], problems: [] };
  };
  return run.destination
    .read(branch.address, work, known)
    .catch((error) => unreadableBranch(run, branch, problemsOf(error)));
}

export function unreadableBranch({ scope }: Run, branch: Branch, problems: readonly Problem[]): BranchSurvey {
  const clusters = branch.clusters.map((cluster) => unreadableCluster(cluster, problems, scope));
  return { branch, tips: { branch: undefined }, clusters, reverted: [], problems };
}

export function proposalsOf({ clusters }: BranchSurvey): Proposal[] {
  return clusters.flatMap(({ proposals }) => proposals);
}

async function surveyFolder(
  run: Run,
  cluster: Cluster,
  history: History,
  reverted: Set<string>,
): Promise<ClusterSurvey> {
  try {
    const published = await publishedAt(history.tip, prefixOf(cluster));
    let survey = await surveyCluster(cluster, published, run.surveyOptions);
    for (const id of survey.proposals.some(isChange) ? revertedBy(history.tip?.message ?? "") : []) {
      const held = holdReverted(
        survey,
        id,
        await publishedAt(await history.find(id), prefixOf(cluster)),
        run.surveyOptions,
      );
      if (held.proposals.some((each, index) => each !== survey.proposals[index])) reverted.add(id);
      survey = held;
    }
    await run.destination.drain();
    return survey;
  } catch (error) {
    if (error instanceof Damaged) throw error;
    return unreadableCluster(cluster, problemsOf(error), run.scope);
  }
}
