import { digest } from "../../support/digest.ts";
import { count, listSome } from "../../support/wording.ts";
import type { LoggedRemoval } from "../records/record.ts";
import type { TopologySpec } from "../schema/topology.ts";
import type { Proposal, Removal } from "../survey/proposal.ts";

export const APPROVAL_LENGTH = 12;
const PROTECTED_KINDS = ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"];

export interface Guarding {
  readonly policy: TopologySpec["removal"];
  /** How many more whole variants might be going where this run cannot see. */
  readonly unseen: number;
  readonly hasUnseenWorkloads: (cluster: string) => boolean;
  /** Those that take a cluster back to where it was: only protected kinds hold them. */
  readonly rollbacks: ReadonlySet<Proposal>;
  readonly approvals: ReadonlySet<string>;
  /** The removals that the surveyed repositories have logged. */
  readonly logged: readonly LoggedRemoval[];
}

export interface Guarded {
  /** The removals that need approval, and why each does. */
  readonly reasons: ReadonlyMap<Proposal, string>;
  readonly digest: string;
  readonly isApproved: boolean;
}

/** Judges all of one Topology's pending removals together. */
export function guard(
  proposals: readonly Proposal[],
  { policy = {}, unseen, hasUnseenWorkloads, rollbacks, approvals, logged }: Guarding,
): Guarded {
  const { maxVariants = 0, maxPercent = 10, protectedKinds = PROTECTED_KINDS } = policy;
  const whole = proposals.filter((each) => each.removal?.isWhole && !rollbacks.has(each)).length;
  const reasonFor = (proposal: Proposal, { objects, kinds, isWhole, total }: Removal): string | undefined => {
    const guarded = kinds.filter((kind) => protectedKinds.includes(kind));
    const isRollback = rollbacks.has(proposal);
    if (isWhole && !isRollback && whole + unseen > maxVariants) return "the whole workload would be removed";
    if (guarded.length > 0) return `a ${listSome(guarded)} would be removed`;
    if (isWhole || isRollback) return undefined;
    const share = `${objects.length} of ${count(total, "resource")} would be removed`;
    if (objects.length * 100 > total * maxPercent) return `${share}, more than ${maxPercent}%`;
    return hasUnseenWorkloads(proposal.cluster)
      ? `${share}, and may be moving to a workload outside this run`
      : undefined;
  };
  const reasons = new Map<Proposal, string>();
  for (const proposal of proposals) {
    const reason = proposal.removal && reasonFor(proposal, proposal.removal);
    if (reason) reasons.set(proposal, reason);
  }
  const pending = Array.from(reasons.keys(), ({ removal }) => removal?.id ?? "");
  // What an approval has already removed is logged under it. With what is left, that must be the very set it named.
  const approval = [...approvals].find(
    (given) =>
      given === digestOf([...pending, ...logged.flatMap(({ id, approval }) => (approval === given ? id : []))]),
  );
  return { reasons, digest: approval ?? digestOf(pending), isApproved: approval !== undefined };
}

function digestOf(ids: readonly string[]): string {
  return digest([...new Set(ids)].sort().join(), APPROVAL_LENGTH);
}

/** The digest of a run is those of its Topologies, end to end. */
export function splitApprovals(digests: readonly string[]): Set<string> {
  return new Set(digests.flatMap((each) => each.match(new RegExp(`[0-9a-f]{${APPROVAL_LENGTH}}`, "g")) ?? []));
}
