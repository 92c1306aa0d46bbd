import type { CustomKinds } from "../../functions/kubernetes/custom-kinds.ts";
import type { Workload } from "../fleet/layers.ts";
import { type Published, recordsIn } from "../records/published.ts";
import type { WorkloadRecord } from "../records/record.ts";
import { type Cluster, ownerOf } from "../schema/resources.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import { type StampResult, stampAll, validated, variantsIn } from "../stamping/cluster.ts";
import { borrowings } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import { customKindsIn } from "../stamping/validation.ts";
import type { BranchContext } from "./branch-context.ts";
import { type CompareOptions, type Comparison, compare, type Target } from "./compare.ts";
import { publishedDefinitions } from "./definitions.ts";
import { checkFinalTree } from "./final-tree.ts";
import { applyHolds, conflictPolicyOf } from "./holds.ts";
import { warnIfLeftOut } from "./kustomizations.ts";
import { checkInherited, ownershipErrors } from "./owners.ts";
import { isChange, type Proposal, proposalBase, type Subject } from "./proposal.ts";
import { renamesIn, withMovedFiles, withRename } from "./renames.ts";
import type { Scope } from "./scope.ts";

export interface SurveyOptions extends CompareOptions {
  readonly scope: Scope;
  /** In place of each Topology's own. */
  readonly onConflict: ConflictPolicy | undefined;
}

/**
 * Stamps a cluster's variants, compares them with its folder, and checks the tree that the changes would leave. A
 * workload with a new name is compared as if its files had been moved already; `real` is the folder as it is.
 */
export async function propose(
  cluster: Cluster,
  real: Published,
  branch: BranchContext,
  options: SurveyOptions,
): Promise<Proposal[]> {
  const { scope } = options;
  const renames =
    scope.purpose === "retire" ? [] : renamesIn(scope.assignments.byCluster.get(cluster.name) ?? [], real);
  const given = await stampAll(cluster, scope.assignedTo(cluster), scope.fleet.findObject, scope.takeTurn);
  const customKinds = customKindsIn(variantsIn(given), await publishedDefinitions(variantsIn(given), real));
  const stamped = (await validated(given, customKinds)).map((each) => {
    const problems = each.variant ? ownershipErrors(each.workload, renames, real, scope) : [];
    return problems.length > 0 ? { ...each, variant: undefined, problems } : each;
  });
  const renaming = renames.filter(({ to }) => stamped.some(({ variant }) => variant?.workload === to));
  const published = renaming.reduce(withRename, real);

  // Output that waits for its new name is wanted, even while the rename cannot be made.
  const removerOf = (record: WorkloadRecord): string | undefined =>
    renames.some(({ from }) => from === record.workload) ? undefined : scope.removerOf(cluster.name, record);
  const { comparisons, borrowed } = await compareAll(cluster, { stamped, published, removerOf, customKinds }, options);
  const withWarnings = (proposals: readonly Proposal[]): Promise<Proposal[]> =>
    Promise.all(proposals.map((each) => warnIfLeftOut(each, real)));
  const compared = comparisons.map(({ proposal }) => proposal);
  if (!compared.some(isChange)) return withWarnings(compared);

  const reverts = await branch.revertsOf(cluster, real);
  const spentRemovals = await branch.spentRemovalsOf(cluster);
  const checked = await checkFinalTree(
    comparisons,
    { published, reverts, spentRemovals },
    { cluster, borrowed, variants: variantsIn(stamped) },
  );
  const proposals = checked.map((each) => {
    const proposal = checkInherited(each, checked, stamped, published);
    const rename = renaming.find(({ to }) => to === proposal.workload);
    return rename ? withMovedFiles(proposal, rename, real) : proposal;
  });
  return applyHolds(await withWarnings(proposals), { published: real, reverts }, options);
}

interface Wanted {
  readonly stamped: readonly StampResult[];
  readonly published: Published;
  readonly customKinds: CustomKinds;
  readonly removerOf: (record: WorkloadRecord) => string | undefined;
}

/** Compares each workload that the run wants on the cluster, or wants gone, with what is published of it. */
async function compareAll(
  cluster: Cluster,
  { stamped, published, removerOf, customKinds }: Wanted,
  options: SurveyOptions,
): Promise<{ comparisons: Comparison[]; borrowed: ReadonlyMap<string, readonly string[]> }> {
  const variants = variantsIn(stamped);
  const records = recordsIn(published);
  const untouched = records.filter(
    (record) => !removerOf(record) && !variants.some(({ workload }) => workload === record.workload),
  );
  const borrowed = borrowings(variants, records, untouched);
  const compareWith = (subject: Subject, variant: Variant | undefined): Promise<Comparison> => {
    const target: Target = {
      ...subject,
      variant,
      customKinds,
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

export function subjectOf(cluster: Cluster, { name, topology }: Workload): Subject {
  return { cluster: cluster.name, workload: name, topology: ownerOf(topology) };
}
