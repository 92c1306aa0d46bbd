import { NO_TIPS, type Tips } from "../../repositories/destinations/destination.ts";
import { type Problem, problemsOf } from "../../support/problem.ts";
import type { History } from "../../topology/records/history.ts";
import type { RevertMark } from "../../topology/records/reverts.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { BranchContext } from "../../topology/survey/branch-context.ts";
import { isPending, type Proposal } from "../../topology/survey/proposal.ts";
import { type ClusterSurvey, surveyCluster, unreadableCluster } from "../../topology/survey/survey.ts";
import type { Branch } from "../load/branches.ts";
import type { Run } from "./run.ts";

/** All that a run keeps of one branch. */
export interface BranchSurvey {
  readonly branch: Branch;
  readonly tips: Tips;
  /** In the order of the branch's clusters. */
  readonly clusters: readonly ClusterSurvey[];
  /** For the next commit to pass on. */
  readonly revertMarks: readonly RevertMark[];
  /** Why it could not be read. */
  readonly problems: readonly Problem[];
}

/** Stamps the branch's clusters, and compares them with what it holds. It never throws for a bad repository. */
export async function surveyBranch(run: Run, branch: Branch, known?: Tips): Promise<BranchSurvey> {
  if (!branch.address) {
    // A Cluster that names no repository has no output, so that is a problem only if it is to get some.
    const isInUse = branch.clusters.some((each) => each.spec.repository || run.scope.assignedTo(each).length > 0);
    return unreadableBranch(run, branch, isInUse ? branch.problems : []);
  }
  const work = async (history: History): Promise<BranchSurvey> => {
    const context = new BranchContext(history, branch.clusters);
    const clusters = await Promise.all(
      branch.clusters.map((cluster) => run.stamping(() => surveyFolder(run, cluster, context))),
    );
    const revertMarks = clusters.some(({ proposals }) => proposals.some(isPending)) ? await context.openMarks() : [];
    return { branch, tips: { branch: history.tip?.id, state: history.state?.id }, clusters, revertMarks, problems: [] };
  };
  return run.destination
    .read(branch.address, work, known)
    .catch((error) => unreadableBranch(run, branch, problemsOf(error)));
}

export function unreadableBranch({ scope }: Run, branch: Branch, problems: readonly Problem[]): BranchSurvey {
  const clusters = branch.clusters.map((cluster) => unreadableCluster(cluster, problems, scope));
  return { branch, tips: NO_TIPS, clusters, revertMarks: [], problems };
}

export function proposalsOf({ clusters }: BranchSurvey): Proposal[] {
  return clusters.flatMap(({ proposals }) => proposals);
}

async function surveyFolder(run: Run, cluster: Cluster, context: BranchContext): Promise<ClusterSurvey> {
  try {
    const survey = await surveyCluster(cluster, context, run.surveyOptions);
    await run.destination.drain();
    return survey;
  } catch (error) {
    return unreadableCluster(cluster, problemsOf(error), run.scope);
  }
}
