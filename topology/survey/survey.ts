import { digest } from "../../support/digest.ts";
import { type Problem, problem } from "../../support/problem.ts";
import { kindOfId } from "../merge/documents.ts";
import { editedPaths, lastPublication, type Published, UNPUBLISHED, unownedObjects } from "../records/published.ts";
import type { LoggedRemoval, Publication, WorkloadRecord } from "../records/record.ts";
import type { Topology } from "../schema/resources.ts";
import { isSameOwner, ownerOf, owns } from "../schema/resources.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import type { StampResult } from "../stamping/cluster.ts";
import { DEPLOYMENT, KUBERNETES } from "../stamping/output.ts";
import { borrowings, resolveOwnership, type WorkloadObjects } from "../stamping/ownership.ts";
import { type Comparing, type Comparison, compare } from "./compare.ts";
import { Masking } from "./masking.ts";
import { obstructed, type Proposal, type Removal } from "./proposal.ts";

/** All that a run keeps of one cluster. */
export interface ClusterSurvey {
  readonly cluster: string;
  readonly proposals: readonly Proposal[];
  readonly removals: readonly LoggedRemoval[];
  /** How many files `kubernetes/` holds. */
  readonly kubernetesFiles: number;
  /** Why the cluster's folder could not be read. */
  readonly problems?: readonly Problem[] | undefined;
}

export interface Surveying extends Comparing {
  /** The Topologies in this run. Only their output may change. */
  readonly topologies: readonly Topology[];
  readonly onConflict: ConflictPolicy | undefined;
  /** The Topology that this run removes a published workload for; undefined if it stays. */
  readonly removerOf: (cluster: string, stamp: Publication) => string | undefined;
  readonly isCluster: (name: string) => boolean;
}

/** Compares a cluster's variants with its repository, and checks the tree that the changes would leave. */
export async function surveyCluster(
  cluster: string,
  stamped: readonly StampResult[],
  published: Published,
  surveying: Surveying,
): Promise<ClusterSurvey> {
  const records = [...published.workloads.values()].flatMap(({ record }) => record ?? []);
  const vetted = stamped.map((each) => ({
    ...each,
    problems: each.variant ? ownershipErrors(cluster, each, published, surveying) : each.problems,
  }));
  const good = vetted.flatMap(({ variant, problems }) => (variant && problems.length === 0 ? variant : []));
  const isSharedFolder = ({ cluster: other }: WorkloadRecord): boolean =>
    other !== cluster && surveying.isCluster(other);
  const leaving = records.filter(
    (record) => !isSharedFolder(record) && surveying.removerOf(cluster, record) !== undefined,
  );
  const kept = records.filter(
    (record) => !leaving.includes(record) && !good.some(({ workload }) => workload === record.workload),
  );
  const borrowed = borrowings(good, records, kept);

  const wishFor = (workload: string, topology: string) => {
    const spec = surveying.topologies.find((each) => ownerOf(each) === topology)?.spec;
    return {
      cluster,
      workload,
      topology,
      borrowed: borrowed.get(workload) ?? [],
      onConflict: conflictPolicyOf(topology, surveying),
      hasRollout: spec?.rollout !== undefined,
    };
  };
  const comparisons = await Promise.all([
    ...vetted.map(
      ({ workload: { name, topology }, variant, problems, isBadInput }): Comparison | Promise<Comparison> =>
        variant && problems.length === 0
          ? compare({ ...wishFor(name, ownerOf(topology)), variant }, published, surveying)
          : {
              proposal: failedProposal(
                { cluster, workload: name, topology: ownerOf(topology), isBadInput },
                problems,
                published,
              ),
            },
    ),
    ...leaving.map((record) =>
      compare(
        { ...wishFor(record.workload, surveying.removerOf(cluster, record) as string), variant: undefined },
        published,
        surveying,
      ),
    ),
  ]);

  const isChanging = comparisons.some(({ after }) => after);
  const proposals = isChanging
    ? settle(
        withoutDuplicates(
          comparisons,
          await unownedObjects(
            published,
            stamped.map(({ workload }) => workload.name),
          ),
          records,
        ),
        records,
        borrowed,
        published,
      )
    : comparisons.map(({ proposal }) => proposal);
  return {
    cluster,
    proposals: [...proposals, ...alreadyRemoved(cluster, published, surveying)],
    removals: published.removals,
    kubernetesFiles: [...published.tree.files.keys()].filter((path) => path.startsWith(KUBERNETES)).length,
  };
}

export function conflictPolicyOf(topology: string, { onConflict, topologies }: Surveying): ConflictPolicy {
  return onConflict ?? topologies.find((each) => ownerOf(each) === topology)?.spec.onConflict ?? "hold";
}

export function failedProposal(
  names: Pick<Proposal, "cluster" | "workload" | "topology" | "isBadInput">,
  problems: readonly Problem[],
  published?: Published,
): Proposal {
  const present = published?.workloads.get(names.workload) ?? UNPUBLISHED;
  return {
    ...names,
    action: "none",
    desired: undefined,
    published: published && lastPublication(published, names.workload),
    obstacle: { state: "failed", problems },
    warnings: [],
    handEdits: present.record ? editedPaths(present) : [],
  };
}

/** Why this workload may not write where it would. */
function ownershipErrors(
  cluster: string,
  { workload }: StampResult,
  published: Published,
  { topologies, isCluster }: Surveying,
): readonly Problem[] {
  const { record, problems } = published.workloads.get(workload.name) ?? UNPUBLISHED;
  if (!record) return problems;
  if (record.cluster !== cluster && isCluster(record.cluster)) {
    return [
      problem(
        `this repository folder holds the output of cluster ${record.cluster}; give each cluster its own`,
        workload.origin,
      ),
    ];
  }
  if (topologies.some((topology) => owns(topology, record.owner))) return [];
  const ways = `include that Topology in the run, list it in spec.formerNames, or rename the workload`;
  return [
    problem(`the published workload "${workload.name}" belongs to Topology ${record.owner}; ${ways}`, workload.origin),
  ];
}

/** Sync agents refuse a tree that holds one object twice. */
function withoutDuplicates(
  comparisons: readonly Comparison[],
  unowned: ReadonlyMap<string, string>,
  records: readonly WorkloadRecord[],
): readonly Comparison[] {
  if (unowned.size === 0) return comparisons;
  return comparisons.map((comparison) => {
    const {
      proposal,
      before = records.find(({ workload }) => workload === proposal.workload)?.objects,
      after = [],
    } = comparison;
    const problems = after.flatMap((id) => {
      const file = unowned.get(id);
      return file && !before?.includes(id)
        ? problem(`${id} is already in this file, which no Topology owns; remove it here or from the blueprint`, {
            file,
          })
        : [];
    });
    return problems.length > 0 ? { ...comparison, proposal: obstructed(proposal, "failed", problems) } : comparison;
  });
}

function settle(
  comparisons: readonly Comparison[],
  records: readonly WorkloadRecord[],
  borrowed: ReadonlyMap<string, readonly string[]>,
  published: Published,
): Proposal[] {
  const claims = new Map<string, WorkloadObjects>(
    records.map(({ workload, owner, objects, borrowed = [] }) => [
      workload,
      { workload, topology: owner, before: objects, after: undefined, borrowed },
    ]),
  );
  for (const { proposal, before, after } of comparisons) {
    const { workload, topology } = proposal;
    const old = claims.get(workload);
    const needs = after ? (borrowed.get(workload) ?? []) : (old?.borrowed ?? []);
    claims.set(workload, { workload, topology, before: before ?? old?.before ?? [], after, borrowed: needs });
  }
  const { clashes, bonds, remaining } = resolveOwnership([...claims.values()]);
  const unrendered = comparisons.flatMap(({ proposal }) => (proposal.desired === undefined ? proposal : []));

  return comparisons.map(({ proposal, after }) => {
    const { workload, topology } = proposal;
    const clash = clashes.get(workload);
    const { before } = claims.get(workload) as WorkloadObjects;
    const removal = after && removalOf(proposal, { before, after }, remaining, published);
    // What a failed workload would hold is not known: it may be the new home of what is going.
    const heirs = removal ? unrendered.filter((each) => isSameOwner(each.topology, topology)) : [];
    const boundTo = [...(bonds.get(workload) ?? []), ...heirs.map((each) => each.workload)];
    const settled = { ...proposal, boundTo, removal };
    return clash ? obstructed(settled, "failed", [problem(clash)]) : settled;
  });
}

function removalOf(
  { cluster, workload, action }: Proposal,
  { before, after }: { readonly before: readonly string[]; readonly after: readonly string[] },
  remaining: { has: (id: string) => boolean },
  published: Published,
): Removal | undefined {
  // A new Margo id is asked for by name. What counts is whether the components stay.
  const counted = before.filter((id) => !id.startsWith(`${DEPLOYMENT}/`));
  const objects = counted.filter((id) => !remaining.has(id));
  if (action !== "remove" && objects.length === 0) return undefined;
  const present = published.workloads.get(workload);
  const masking = new Masking(present?.record?.sensitiveFields);
  return {
    id: digest([cluster, workload, present?.recordBlob, action, ...objects].join("\n"), 16),
    isWhole: action === "remove" || after.length === 0,
    objects: objects.map((id) => masking.place({ id, field: "" }, true).id),
    kinds: [...new Set(objects.map(kindOfId))],
    total: counted.length,
  };
}

/** While a removal rolls out, the clusters that it has reached are the ones whose health opens the next wave. */
function alreadyRemoved(cluster: string, published: Published, { removerOf, topologies }: Surveying): Proposal[] {
  return published.removals.flatMap((removal): Proposal[] => {
    const topology =
      removal.rollout && removal === lastPublication(published, removal.workload)
        ? removerOf(cluster, removal)
        : undefined;
    if (!topology || !topologies.some((each) => each.spec.rollout && ownerOf(each) === topology)) return [];
    return [
      {
        cluster,
        workload: removal.workload,
        topology,
        action: "none",
        desired: "",
        published: removal,
        warnings: [],
        handEdits: [],
      },
    ];
  });
}
