import type { Problem } from "../../support/problem.ts";
import { problem } from "../../support/problem.ts";
import type { Workload } from "../fleet/layers.ts";
import type { Published } from "../records/published.ts";
import { lastPublication, recordsIn, UNPUBLISHED } from "../records/published.ts";
import type { LoggedRemoval, WorkloadRecord } from "../records/record.ts";
import { ABSENT } from "../records/record.ts";
import type { Cluster } from "../schema/resources.ts";
import { ownerOf, owns } from "../schema/resources.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import { stampAll } from "../stamping/cluster.ts";
import { KUBERNETES } from "../stamping/output.ts";
import { borrowings } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import type { CompareOptions, Comparison, Target } from "./compare.ts";
import { compare } from "./compare.ts";
import { checkFinalTree } from "./final-tree.ts";
import type { Proposal, Subject } from "./proposal.ts";
import { proposalBase } from "./proposal.ts";
import type { Scope } from "./scope.ts";

/** All that a run keeps of one cluster. */
export interface ClusterSurvey {
  readonly cluster: string;
  readonly proposals: readonly Proposal[];
  readonly removals: readonly LoggedRemoval[];
  /** How many files `kubernetes/` holds. */
  readonly kubernetesFiles: number;
  /** Why the run cannot tell all that the cluster's folder holds. */
  readonly problems: readonly Problem[];
}

export interface SurveyOptions extends CompareOptions {
  readonly scope: Scope;
  /** In place of each Topology's own. */
  readonly onConflict: ConflictPolicy | undefined;
}

/** Stamps a cluster's variants, compares them with its folder, and checks the tree that the changes would leave. */
export async function surveyCluster(
  cluster: Cluster,
  published: Published,
  options: SurveyOptions,
): Promise<ClusterSurvey> {
  const { scope } = options;
  const stamped = (await stampAll(cluster, scope.assignedTo(cluster), scope.fleet.findObject)).map((each) => {
    const problems = each.variant ? ownershipErrors(cluster, each.workload, published, scope) : [];
    return problems.length > 0 ? { ...each, variant: undefined, problems } : each;
  });
  const variants = stamped.flatMap(({ variant }) => variant ?? []);
  const records = recordsIn(published);
  const removerOf = (record: WorkloadRecord): string | undefined =>
    isOfAnotherCluster(record, cluster, scope) ? undefined : scope.removerOf(cluster.name, record);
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
      hasRollout: scope.topologyNamed(subject.topology)?.spec.rollout !== undefined,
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
  const proposals = await checkFinalTree(await Promise.all([...wanted, ...unwanted]), published, borrowed);
  return {
    cluster: cluster.name,
    proposals: [...proposals, ...alreadyRemoved(cluster, published, scope)],
    removals: published.removals,
    kubernetesFiles: [...published.tree.files.keys()].filter((path) => path.startsWith(KUBERNETES)).length,
    problems: [],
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
  return { cluster: cluster.name, proposals, removals: [], kubernetesFiles: 0, problems };
}

export function conflictPolicyOf(topology: string, { onConflict, scope }: SurveyOptions): ConflictPolicy {
  return onConflict ?? scope.topologyNamed(topology)?.spec.onConflict ?? "hold";
}

function subjectOf(cluster: Cluster, { name, topology }: Workload): Subject {
  return { cluster: cluster.name, workload: name, topology: ownerOf(topology) };
}

function isOfAnotherCluster(record: WorkloadRecord, cluster: Cluster, scope: Scope): boolean {
  return record.cluster !== cluster.name && scope.clusterNamed(record.cluster) !== undefined;
}

/** Why this workload may not write where it would. */
function ownershipErrors(cluster: Cluster, workload: Workload, published: Published, scope: Scope): readonly Problem[] {
  const { record, problems } = published.workloads.get(workload.name) ?? UNPUBLISHED;
  if (!record) return problems;
  if (isOfAnotherCluster(record, cluster, scope))
    return [
      problem(
        `this repository folder holds the output of cluster ${record.cluster}; give each cluster its own`,
        workload.origin,
      ),
    ];
  if (scope.topologies.some((topology) => owns(topology, record.owner))) return [];
  const ways = "include that Topology in the run, list it in spec.formerNames, or rename the workload";
  return [
    problem(`the published workload "${workload.name}" belongs to Topology ${record.owner}; ${ways}`, workload.origin),
  ];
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
