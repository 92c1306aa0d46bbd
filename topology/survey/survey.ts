import type { Problem } from "../../support/problem.ts";
import type { Workload } from "../fleet/layers.ts";
import { prefixOf } from "../fleet/repository.ts";
import type { Halt } from "../records/halts.ts";
import type { Published } from "../records/published.ts";
import { lastPublication, recordsIn } from "../records/published.ts";
import type { LoggedRemoval, WorkloadRecord } from "../records/record.ts";
import { ABSENT } from "../records/record.ts";
import type { Cluster } from "../schema/resources.ts";
import { ownerOf } from "../schema/resources.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import type { StampResult } from "../stamping/cluster.ts";
import { stampAll } from "../stamping/cluster.ts";
import { KUBERNETES } from "../stamping/output.ts";
import { borrowings } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import type { BranchContext } from "./branch-context.ts";
import type { CompareOptions, Comparison, Target } from "./compare.ts";
import { compare } from "./compare.ts";
import { checkFinalTree } from "./final-tree.ts";
import type { Folder } from "./holds.ts";
import { applyHolds, changedDirectory, conflictPolicyOf } from "./holds.ts";
import { checkInherited, leftByRetirement, ownershipErrors, requireOwnFolder } from "./owners.ts";
import type { Proposal, Subject } from "./proposal.ts";
import { blocked, isChange, proposalBase } from "./proposal.ts";
import { renamesIn, withMovedFiles, withRename } from "./renames.ts";
import type { Scope } from "./scope.ts";

/** All that a run keeps of one cluster. */
export interface ClusterSurvey {
  readonly cluster: string;
  readonly proposals: readonly Proposal[];
  readonly isReadable: boolean;
  readonly removals: readonly LoggedRemoval[];
  readonly halts: readonly Halt[];
  /** The time of the latest change to any workload there. */
  readonly lastWrittenAt: string | undefined;
  /** How many files `kubernetes/` holds. */
  readonly kubernetesFiles: number;
  /** Why the run cannot tell all that the cluster's folder holds. */
  readonly problems: readonly Problem[];
  readonly warnings: readonly Problem[];
}

export interface SurveyOptions extends CompareOptions {
  readonly scope: Scope;
  /** In place of each Topology's own. */
  readonly onConflict: ConflictPolicy | undefined;
}

/** Stamps a cluster's variants, compares them with its folder, and checks the tree that the changes would leave. */
export async function surveyCluster(
  cluster: Cluster,
  branch: BranchContext,
  options: SurveyOptions,
): Promise<ClusterSurvey> {
  const { scope } = options;
  const real = await branch.publishedIn(prefixOf(cluster));
  requireOwnFolder(cluster, real, scope);
  const renames =
    scope.purpose === "retire" ? [] : renamesIn(scope.assignments.byCluster.get(cluster.name) ?? [], real);
  const stamped = (await stampAll(cluster, scope.assignedTo(cluster), scope.fleet.findObject)).map((each) => {
    const problems = each.variant ? ownershipErrors(each.workload, renames, real, scope) : [];
    return problems.length > 0 ? { ...each, variant: undefined, problems } : each;
  });
  const renaming = renames.filter(({ to }) => stamped.some(({ variant }) => variant?.workload === to));
  const published = renaming.reduce(withRename, real);

  // Output that waits for its new name is wanted, even while the rename cannot be made.
  const removerOf = (record: WorkloadRecord): string | undefined =>
    renames.some(({ from }) => from === record.workload) ? undefined : scope.removerOf(cluster.name, record);
  const { comparisons, borrowed } = await compareAll(cluster, { stamped, published, removerOf }, options);
  let proposals = comparisons.map(({ proposal }) => proposal);
  if (proposals.some(isChange)) {
    const folder: Folder = { published, reverts: await branch.revertsIn(prefixOf(cluster), real) };
    const checked = (await checkFinalTree(comparisons, folder, borrowed)).map((proposal) => {
      const rename = renaming.find(({ to }) => to === proposal.workload);
      return rename ? withMovedFiles(proposal, rename, real) : proposal;
    });
    proposals = await applyHolds(
      checked.map((each) => checkInherited(each, checked, stamped, published)),
      { ...folder, published: real },
      options,
    );
  }
  const moved = await changedDirectory(cluster, real, branch, scope);
  const isMoveHeld = moved.length > 0 && !options.takeOver;
  if (isMoveHeld) proposals = proposals.map((each) => blocked(each, "held", moved));
  return {
    cluster: cluster.name,
    proposals: [...proposals, ...alreadyRemoved(cluster, real, scope)],
    isReadable: true,
    removals: real.removals,
    halts: scope.topologies.some(({ spec }) => spec.rollout) ? await branch.haltsOf(cluster) : [],
    lastWrittenAt: [...recordsIn(real), ...real.removals]
      .map(({ writtenAt }) => writtenAt)
      .sort()
      .at(-1),
    kubernetesFiles: [...real.tree.files.keys()].filter((path) => path.startsWith(KUBERNETES)).length,
    problems: [...unreadableRecords(real, proposals, scope), ...(isMoveHeld && proposals.length === 0 ? moved : [])],
    warnings: [...(isMoveHeld ? [] : moved), ...leftByRetirement(real, scope)],
  };
}

/** The survey of a cluster whose folder cannot be read. */
export function unreadableCluster(cluster: Cluster, problems: readonly Problem[], scope: Scope): ClusterSurvey {
  const proposals = scope.assignedTo(cluster).map(({ workload }): Proposal => {
    return {
      ...proposalBase(subjectOf(cluster, workload), undefined),
      kind: "unrendered",
      problems,
      isBadInput: false,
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

interface Wanted {
  readonly stamped: readonly StampResult[];
  readonly published: Published;
  readonly removerOf: (record: WorkloadRecord) => string | undefined;
}

/** Compares each workload that the run wants on the cluster, or wants gone, with what is published of it. */
async function compareAll(
  cluster: Cluster,
  { stamped, published, removerOf }: Wanted,
  options: SurveyOptions,
): Promise<{ comparisons: Comparison[]; borrowed: ReadonlyMap<string, readonly string[]> }> {
  const variants = stamped.flatMap(({ variant }) => variant ?? []);
  const records = recordsIn(published);
  const untouched = records.filter(
    (record) => !removerOf(record) && !variants.some(({ workload }) => workload === record.workload),
  );
  const borrowed = borrowings(variants, records, untouched);
  const compareWith = (subject: Subject, variant: Variant | undefined): Promise<Comparison> => {
    const target: Target = {
      ...subject,
      variant,
      borrowed: borrowed.get(subject.workload) ?? [],
      onConflict: conflictPolicyOf(subject.topology, options),
      hasRollout: options.scope.topologyNamed(subject.topology)?.spec.rollout !== undefined,
    };
    return compare(target, published, options);
  };
  const wanted = stamped.map(({ workload, variant, problems, isBadInput }): Comparison | Promise<Comparison> => {
    const subject = subjectOf(cluster, workload);
    if (variant) return compareWith(subject, variant);
    return { proposal: { ...proposalBase(subject, published), kind: "unrendered", problems, isBadInput } };
  });
  const unwanted = records.flatMap((record) => {
    const topology = removerOf(record);
    return topology ? compareWith({ cluster: cluster.name, workload: record.workload, topology }, undefined) : [];
  });
  return { comparisons: await Promise.all([...wanted, ...unwanted]), borrowed };
}

function subjectOf(cluster: Cluster, { name, topology }: Workload): Subject {
  return { cluster: cluster.name, workload: name, topology: ownerOf(topology) };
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
