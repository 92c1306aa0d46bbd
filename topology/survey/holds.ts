import { type Problem, problem, within } from "../../support/problem.ts";
import { prefixOf } from "../fleet/repository.ts";
import { type Published, recordsIn } from "../records/published.ts";
import type { Publication } from "../records/record.ts";
import type { Revert } from "../records/reverts.ts";
import { type Cluster, isSameOwner, owns } from "../schema/resources.ts";
import type { ConflictPolicy } from "../schema/topology.ts";
import type { BranchContext } from "./branch-context.ts";
import { danglingReferences, leftOut } from "./kustomizations.ts";
import { blocked, isPending, isPublished, type Pending, type Proposal } from "./proposal.ts";
import type { SurveyOptions } from "./propose.ts";
import type { Scope } from "./scope.ts";

/** A cluster's folder: what it holds now, and what people have taken back. */
export interface Folder {
  readonly published: Published;
  readonly reverts: readonly Revert[];
  /** The ids of approved removals that have been made there, even if the branch no longer shows it. */
  readonly spentRemovals: readonly string[];
}

/** Holds the changes that would undo or break what people have done in the repository, outside the workload's files. */
export async function applyHolds(
  proposals: readonly Proposal[],
  { published, reverts }: Omit<Folder, "spentRemovals">,
  options: SurveyOptions,
): Promise<Proposal[]> {
  const hold = async (proposal: Proposal): Promise<Proposal> => {
    if (!isPending(proposal)) return proposal;
    const reverted = conflictPolicyOf(proposal.topology, options) === "take-new" ? [] : revertOf(proposal, reverts);
    const dangling = await danglingReferences(proposal.edits, published.tree);
    return blocked(proposal, "held", [
      ...reverted,
      ...(dangling.length > 0 ? dangling : await leftOut(proposal, published)),
    ]);
  };
  return Promise.all(proposals.map(hold));
}

export function conflictPolicyOf(topology: string, { onConflict, scope }: SurveyOptions): ConflictPolicy {
  return onConflict ?? scope.topologyNamed(topology)?.spec.onConflict ?? "hold";
}

function revertOf(proposal: Pending, reverts: readonly Revert[]): Problem[] {
  const revert = reverts.find(({ publication }) => bringsBack(proposal, publication));
  if (!revert || isPublished(proposal)) return [];
  return [
    problem(
      `a person reverted this change (commit ${revert.commit.slice(0, 7)}); change the source, or pass --on-conflict take-new`,
    ),
  ];
}

/**
 * A change to the source comes back with any render of that source, whatever has become of the cluster's facts. A change
 * to the facts alone comes back only with the very same render.
 */
function bringsBack(proposal: Pending, reverted: Publication): boolean {
  const { workload, digest, published } = proposal;
  if (proposal.kind === "remove") return reverted.workload === workload && reverted.digest === digest;
  if (reverted.workload !== workload && reverted.workload !== proposal.formerName) return false;
  const hasSameLayers = (other: Pick<Publication, "layers"> | undefined): boolean =>
    other?.layers?.join() === reverted.layers?.join();
  return reverted.digest === digest || (hasSameLayers(proposal.record) && !hasSameLayers(published));
}

/** Starting afresh in a new folder would drop the hand edits and immutable values, and leave the old output behind. */
export async function changedDirectory(
  cluster: Cluster,
  published: Published,
  branch: BranchContext,
  { fleet, narrowing }: Scope,
): Promise<Problem[]> {
  if (recordsIn(published).length > 0) return [];
  const old = (await branch.outputOf(cluster)).find(
    ({ record }) =>
      fleet.topologies.some((each) => owns(each, record.owner)) ||
      narrowing.topology?.some((name) => isSameOwner(name, record.owner)),
  );
  if (!old) return [];
  const [from, to] = [old.prefix, prefixOf(cluster)].map((prefix) =>
    prefix === "" ? "the repository's root" : prefix,
  );
  const message = `this cluster's output is in ${from}; move kubernetes/, margo/ and .topovar/ from there to ${to} with git mv, and point the cluster's agent there`;
  return [problem(message, within(cluster.origin, "spec", "repository", "directory"))];
}
