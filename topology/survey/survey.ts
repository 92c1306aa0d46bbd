import type { Problem } from "../../support/problem.ts";
import { KUBERNETES, prefixOf } from "../fleet/repository.ts";
import type { Halt } from "../records/halts.ts";
import { lastPublication, type Published, recordsIn } from "../records/published.ts";
import { ABSENT, type LoggedRemoval } from "../records/record.ts";
import type { Soaks } from "../records/soaks.ts";
import type { Cluster } from "../schema/resources.ts";
import type { BranchContext } from "./branch-context.ts";
import { changedDirectory } from "./holds.ts";
import { leftByRetirement, requireOwnFolder } from "./owners.ts";
import { blocked, type Proposal, proposalBase } from "./proposal.ts";
import { propose, type SurveyOptions, subjectOf } from "./propose.ts";
import type { Scope } from "./scope.ts";

/** All that a run keeps of one cluster. */
export interface ClusterSurvey {
  readonly cluster: string;
  readonly proposals: readonly Proposal[];
  readonly isReadable: boolean;
  readonly removals: readonly LoggedRemoval[];
  readonly halts: readonly Halt[];
  readonly soaks?: Soaks | undefined;
  /** The time of the latest change to any workload there. */
  readonly lastWrittenAt: string | undefined;
  /** How many files `kubernetes/` holds. */
  readonly kubernetesFiles: number;
  /** Why the run cannot tell all that the cluster's folder holds. */
  readonly problems: readonly Problem[];
  readonly warnings: readonly Problem[];
}

/** Reads a cluster's folder, and proposes a change for each of its workloads. */
export async function surveyCluster(
  cluster: Cluster,
  branch: BranchContext,
  options: SurveyOptions,
): Promise<ClusterSurvey> {
  const { scope, takeOver } = options;
  const published = await branch.publishedIn(prefixOf(cluster));
  requireOwnFolder(
    cluster,
    recordsIn(published).map((record) => record.cluster),
    scope,
  );
  const proposals = await propose(cluster, published, branch, options);
  const moved = await changedDirectory(cluster, published, branch, scope);
  const [moveHolds, moveWarnings] = takeOver ? [[], moved] : [moved, []];
  const hasRollout = scope.topologies.some(({ spec }) => spec.rollout);
  const times = [...recordsIn(published), ...published.removals].map(({ writtenAt }) => writtenAt);
  return {
    cluster: cluster.name,
    proposals: [
      ...proposals.map((each) => blocked(each, "held", moveHolds)),
      ...alreadyRemoved(cluster, published, scope),
    ],
    isReadable: true,
    removals: published.removals,
    halts: hasRollout ? await branch.haltsOf(cluster) : [],
    soaks: hasRollout ? await branch.soaksOf(cluster) : undefined,
    lastWrittenAt: times.sort().at(-1),
    kubernetesFiles: [...published.tree.files.keys()].filter((path) => path.startsWith(KUBERNETES)).length,
    // With nothing to hold, output in another folder would otherwise go unmentioned.
    problems: [...unreadableRecords(published, proposals, scope), ...(proposals.length === 0 ? moveHolds : [])],
    warnings: [...moveWarnings, ...leftByRetirement(published, scope)],
  };
}

/** The survey of a cluster whose folder cannot be read. */
export function unreadableCluster(cluster: Cluster, problems: readonly Problem[], scope: Scope): ClusterSurvey {
  const proposals = scope.assignedTo(cluster).map(({ workload }): Proposal => {
    return {
      kind: "unrendered",
      problems,
      isBadInput: false,
      ...proposalBase(subjectOf(cluster, workload), undefined),
    };
  });
  return {
    cluster: cluster.name,
    proposals,
    isReadable: false,
    removals: [],
    halts: [],
    lastWrittenAt: undefined,
    kubernetesFiles: 0,
    warnings: [],
    problems,
  };
}

/** A record that cannot be read may be of output that the run should remove, though the fleet wants nothing there. */
function unreadableRecords({ workloads }: Published, proposals: readonly Proposal[], scope: Scope): Problem[] {
  return [...workloads].flatMap(([name, { problems }]) =>
    problems.length > 0 && scope.hasWorkload(name) && !proposals.some(({ workload }) => workload === name)
      ? problems
      : [],
  );
}

/** While a removal rolls out, the clusters that it has reached are the ones whose health opens the next wave. */
function alreadyRemoved({ name: cluster }: Cluster, published: Published, scope: Scope): Proposal[] {
  return published.removals.flatMap((removal): Proposal[] => {
    const { workload, rollout } = removal;
    const topology = rollout && removal === lastPublication(published, workload) && scope.removerOf(cluster, removal);
    if (!topology || !scope.topologyNamed(topology)?.spec.rollout) return [];
    return [{ ...proposalBase({ cluster, workload, topology }, published), kind: "current", digest: ABSENT }];
  });
}
