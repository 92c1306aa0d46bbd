import { distinctSorted, groupBy } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { count, listSome } from "../../support/wording.ts";
import type { TopologySpec } from "../schema/topology.ts";
import { type Proposal, type Removal, removalIn, type Subject } from "../survey/proposal.ts";
import type { Scope } from "../survey/scope.ts";
import type { ClusterSurvey } from "../survey/survey.ts";
import { stop, type Verdicts } from "./verdict.ts";

const APPROVAL_LENGTH = 12;
const PROTECTED_KINDS = [
  "Namespace",
  "PersistentVolume",
  "PersistentVolumeClaim",
  "StatefulSet",
  "CustomResourceDefinition",
];

interface GuardOptions {
  readonly scope: Scope;
  readonly surveys: readonly ClusterSurvey[];
  readonly policy: TopologySpec["removal"];
  /** The ids of the proposals that undo an unfinished rollout. */
  readonly rollbacks: ReadonlySet<string>;
  readonly approvals: { readonly removals: readonly string[] };
}

export interface HeldRemoval extends Subject {
  readonly reason: string;
  readonly objects: readonly string[];
}

export interface HeldRemovalSet {
  /** What approves exactly these. */
  readonly digest: string;
  readonly removals: readonly HeldRemoval[];
}

/** Judges all of one Topology's removals together, and holds those that need an approval which they lack. */
export function guardRemovals(
  proposals: readonly Proposal[],
  verdicts: Verdicts,
  options: GuardOptions,
): HeldRemovalSet | undefined {
  const { scope, surveys } = options;
  const removing = proposals.filter(removalIn);
  const going = removing.filter((each) => verdicts.goes(each) && scope.hasCluster(each.cluster));
  // Those that are frozen or held count too, and so does each cluster that the run cannot see.
  const unseen = scope.unseenClusters + surveys.filter(({ problems }) => problems.length > 0).length;
  const wholeVariants = removing.filter((each) => removalIn(each)?.isWhole).length + unseen;
  const guarded = going.flatMap((proposal) => {
    const removal = removalIn(proposal);
    const reason = removal && reasonToHold(proposal, removal, wholeVariants, options);
    return reason ? { proposal, removal, reason } : [];
  });
  if (guarded.length === 0) return undefined;

  const ids = guarded.map(({ removal }) => removal.id);
  const approval = approvalOf(ids, options);
  for (const { proposal, reason } of guarded) {
    if (approval) verdicts.annotate(proposal, { approval });
    else verdicts.set(proposal, stop("held", `${reason}, which needs approval`));
  }
  if (approval) return undefined;
  const removals = guarded.map(({ proposal: { cluster, workload, topology }, removal: { objects }, reason }) => {
    return { cluster, workload, topology, reason, objects };
  });
  return { digest: digestOf(ids), removals };
}

function reasonToHold(
  { id, cluster }: Proposal,
  { objects, kinds, isWhole, isReinstall, emptiedFiles, total }: Removal,
  wholeVariants: number,
  { scope, policy = {}, rollbacks }: GuardOptions,
): string | undefined {
  const { maxVariants = 0, maxPercent = 10, protectedKinds = PROTECTED_KINDS } = policy;
  if (isWhole && wholeVariants > maxVariants) return "the whole workload would be removed";
  if (isReinstall) return "the application would be uninstalled, and installed again under a new Margo id";
  const guarded = kinds.filter((kind) => protectedKinds.includes(kind));
  if (guarded.length > 0) return `a ${listSome(guarded)} would be removed`;
  // A rollback takes away only what the unfinished change brought.
  if (rollbacks.has(id)) return undefined;
  const share = `${objects.length} of ${count(total, "resource")} would be removed`;
  if (!isWhole && objects.length * 100 > total * maxPercent) return `${share}, more than ${maxPercent}%`;
  if (emptiedFiles.length > 0) return `every resource in ${listSome(emptiedFiles)} would be removed`;
  return scope.hasUnseenWorkloads(cluster) ? `${share}, and may be moving to a workload outside this run` : undefined;
}

/** What an approval has already removed is logged under it. With what is left, that must be the very set it named. */
function approvalOf(pending: readonly string[], { approvals, surveys }: GuardOptions): string | undefined {
  const logged = groupBy(
    surveys.flatMap(({ removals }) => removals),
    ({ approval }) => approval,
  );
  // The digest that a run prints is those of its Topologies, end to end.
  const given = approvals.removals.flatMap((each) => each.match(new RegExp(`[0-9a-f]{${APPROVAL_LENGTH}}`, "g")) ?? []);
  return given.find((each) => each === digestOf([...pending, ...(logged.get(each) ?? []).map(({ id }) => id)]));
}

function digestOf(ids: readonly string[]): string {
  return digest(distinctSorted(ids).join(), APPROVAL_LENGTH);
}
