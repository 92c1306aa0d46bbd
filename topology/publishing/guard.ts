import { digest } from "../../functions/digest.ts";
import { count, listSome } from "../../functions/wording.ts";
import { kindOfId } from "../merge/documents.ts";
import type { TopologySpec } from "../schema/topology.ts";
import type { Proposal, Removal } from "./proposal.ts";
import type { LoggedRemoval } from "./record.ts";

export const APPROVAL_LENGTH = 12;
const PROTECTED_KINDS = ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"];

export interface Guarding {
  readonly policy: TopologySpec["removal"];
  /** How many more whole variants might be going where this run cannot see. */
  readonly unseen: number;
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
  { policy = {}, unseen, rollbacks, approvals, logged }: Guarding,
): Guarded {
  const { maxVariants = 0, maxPercent = 10, protectedKinds = PROTECTED_KINDS } = policy;
  const whole = proposals.filter((each) => each.removal?.isWhole && !rollbacks.has(each)).length;
  const reasonFor = ({ objects, isWhole, total }: Removal, isRollback: boolean): string | undefined => {
    const kinds = [...new Set(objects.map(kindOfId))].filter((kind) => protectedKinds.includes(kind));
    if (isWhole && !isRollback && whole + unseen > maxVariants) return "the whole workload would be removed";
    if (kinds.length > 0) return `a ${listSome(kinds)} would be removed`;
    const isTooMany = !isWhole && !isRollback && objects.length * 100 > total * maxPercent;
    return isTooMany
      ? `${objects.length} of ${count(total, "resource")} would be removed, more than ${maxPercent}%`
      : undefined;
  };
  const reasons = new Map<Proposal, string>();
  for (const proposal of proposals) {
    const reason = proposal.removal && reasonFor(proposal.removal, rollbacks.has(proposal));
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
