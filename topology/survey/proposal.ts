import type { Problem } from "../../support/problem.ts";
import type { Publication, WorkloadRecord } from "../records/record.ts";

export type Action = "add" | "change" | "remove" | "none";

/** Why a variant stays as it is: `failed` wants a fix, `held` a person's decision. */
export interface Obstacle {
  readonly state: "failed" | "held";
  readonly problems: readonly Problem[];
}

/** Objects that would leave the cluster. */
export interface Removal {
  /** It names this removal from this very record, so an approval can never cover a later one. */
  readonly id: string;
  readonly isWhole: boolean;
  /** As they may be shown. */
  readonly objects: readonly string[];
  readonly kinds: readonly string[];
  /** How many objects the variant has now. */
  readonly total: number;
}

/** A field's change as it may be shown; with an empty `field`, a resource that comes or goes. */
export interface FieldChange {
  readonly resource: string;
  readonly field: string;
  readonly before?: string | undefined;
  readonly after?: string | undefined;
}

/** A record, less what is known only when it is written. */
export type Draft = Omit<WorkloadRecord, "writtenAt" | "writtenBy"> & { readonly writtenAt?: string };

/** What a run would do with one workload on one cluster. It holds no file's text. */
export interface Proposal {
  readonly cluster: string;
  readonly workload: string;
  /** The Topology, as `ownerOf` names it. */
  readonly topology: string;
  readonly action: Action;
  /** The digest of the wanted render; empty if none is wanted, undefined if that is not known. */
  readonly desired: string | undefined;
  readonly published?: Publication | undefined;
  readonly obstacle?: Obstacle | undefined;
  /** It failed because of what the fleet says. */
  readonly isBadInput?: boolean | undefined;
  readonly warnings: readonly Problem[];
  readonly handEdits: readonly string[];
  /** The new blob of each path that changes, or undefined where it goes. */
  readonly edits?: ReadonlyMap<string, string | undefined> | undefined;
  readonly record?: Draft | undefined;
  readonly source?: string | undefined;
  readonly removal?: Removal | undefined;
  /** Workloads that must be in the same commit, since objects move between them. */
  readonly boundTo?: readonly string[] | undefined;
  /** The commit that had made this change, and that a person reverted. */
  readonly reverted?: string | undefined;
  readonly changes?: readonly FieldChange[] | undefined;
}

export function obstructed(proposal: Proposal, state: Obstacle["state"], problems: readonly Problem[]): Proposal {
  return { ...proposal, obstacle: proposal.obstacle ?? { state, problems }, edits: undefined, record: undefined };
}

export function isPending({ action, obstacle }: Proposal): boolean {
  return action !== "none" && !obstacle;
}

/** What is published there is what is wanted. */
export function isCurrent({ published, desired }: Proposal): boolean {
  return published !== undefined && published.digest === desired;
}
