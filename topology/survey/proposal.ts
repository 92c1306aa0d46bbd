import type { Note } from "../../functions/pipeline/call.ts";
import type { Problem } from "../../support/problem.ts";
import { editedPaths, lastPublication, type Published } from "../records/published.ts";
import type { Publication, WorkloadRecord } from "../records/record.ts";
import type { FieldChange } from "../secrets/masking.ts";
import type { Variant } from "../stamping/stamp.ts";

export type Action = "add" | "change" | "remove";

/** One workload on one cluster. */
export interface Subject {
  readonly cluster: string;
  readonly workload: string;
  /** The Topology, as `ownerOf` names it. */
  readonly topology: string;
}

/** Objects that would leave the cluster. */
export interface Removal {
  /** It names this removal from this very record, so an approval can never cover a later one. */
  readonly id: string;
  readonly isWhole: boolean;
  /** The Margo deployment gets a new id, so a device uninstalls it and installs it anew. */
  readonly isReinstall: boolean;
  /** The blueprint's files that lose every resource in them. */
  readonly emptiedFiles: readonly string[];
  /** As they may be shown. */
  readonly objects: readonly string[];
  readonly kinds: readonly string[];
  /** How many objects the variant has now. */
  readonly total: number;
}

/** A record, less what is known only when it is written. It has a time if its output is already published. */
export type RecordDraft = Omit<WorkloadRecord, "writtenAt" | "writtenBy"> & { readonly writtenAt?: string };

/** A path's new blob, or null where the file goes. */
export type FileEdit = readonly [path: string, blob: string | null];

export interface ProposalBase extends Subject {
  /** The same in every run, and unique within one. */
  readonly id: string;
  /** The last change that the repository records. */
  readonly published: Publication | undefined;
  /** The paths that people have changed. */
  readonly handEdits: readonly string[];
  readonly warnings: readonly Problem[];
  readonly effects: readonly Note[];
}

/** What is wanted is not known: the render failed, or the repository cannot be read. */
export interface Unrendered extends ProposalBase {
  readonly kind: "unrendered";
  readonly problems: readonly Problem[];
  /** It failed because of what the fleet says. */
  readonly isBadInput: boolean;
}

/** The repository has what is wanted. */
export interface Current extends ProposalBase {
  readonly kind: "current";
  /** A person's kustomization keeps a part of its last change from being applied. */
  readonly isChangeLeftOut?: boolean;
  /** Of the wanted render, or `ABSENT`. */
  readonly digest: string;
}

interface Differing extends ProposalBase {
  /** Of the wanted render, or `ABSENT`. */
  readonly digest: string;
  readonly removal?: Removal | undefined;
  /** Listed only for a plan. */
  readonly changes?: readonly FieldChange[] | undefined;
}

/** What is wanted cannot be written: `failed` needs a fix, and `held` a person's decision. */
export interface Blocked extends Differing {
  readonly kind: "blocked";
  /** Undefined if the render is published, and the trouble lies in a hand edit alone. */
  readonly action: Action | undefined;
  readonly state: "failed" | "held";
  readonly problems: readonly Problem[];
}

interface Ready extends Differing {
  readonly edits: readonly FileEdit[];
  /** Workloads that must be in the same commit, since objects move between them. */
  readonly boundTo: readonly string[];
}

export interface Write extends Ready {
  readonly kind: "write";
  readonly action: "add" | "change";
  readonly record: RecordDraft;
  /** Where the blueprint came from, for the commit's message. */
  readonly blueprint: string;
  /** The name that the workload is published under, if this change renames it. */
  readonly formerName?: string;
}

export interface Remove extends Ready {
  readonly kind: "remove";
  readonly action: "remove";
}

/** A change that is ready to be committed, if the guard and the waves allow it. */
export type Pending = Write | Remove;

/** What a run would do with one workload on one cluster. It is plain JSON, and holds no file's text. */
export type Proposal = Unrendered | Current | Blocked | Pending;

export function proposalBase(
  subject: Subject,
  published: Published | undefined,
  variant?: Pick<Variant, "warnings" | "effects">,
): ProposalBase {
  const { cluster, workload, topology } = subject;
  const present = published?.workloads.get(workload);
  return {
    id: `${cluster}/${workload}`,
    cluster,
    workload,
    topology,
    published: published && lastPublication(published, workload),
    handEdits: present?.record ? editedPaths(present) : [],
    warnings: variant?.warnings ?? [],
    effects: variant?.effects ?? [],
  };
}

/** The proposal, stopped for these reasons. One that is already stopped keeps its first reasons. */
export function blocked(proposal: Proposal, state: Blocked["state"], problems: readonly Problem[]): Proposal {
  if (!isPending(proposal) || problems.length === 0) return proposal;
  const { id, cluster, workload, topology, published, handEdits, warnings, effects, action, digest, removal, changes } =
    proposal;
  const base = { id, cluster, workload, topology, published, handEdits, warnings, effects };
  return { ...base, kind: "blocked", action, digest, removal, changes, state, problems };
}

export function isPending(proposal: Proposal): proposal is Pending {
  return proposal.kind === "write" || proposal.kind === "remove";
}

/** Whether the proposal would change something, blocked or not. */
export function isChange(proposal: Proposal): proposal is Pending | (Blocked & { readonly action: Action }) {
  return proposal.kind === "blocked" ? proposal.action !== undefined : isPending(proposal);
}

/** Undefined if it is not known. */
export function wantedDigest(proposal: Proposal): string | undefined {
  return proposal.kind === "unrendered" ? undefined : proposal.digest;
}

/** Whether the wanted render is the one that is published. */
export function isPublished(proposal: Proposal): boolean {
  return proposal.published !== undefined && proposal.published.digest === wantedDigest(proposal);
}

export function removalIn(proposal: Proposal): Removal | undefined {
  return isChange(proposal) ? proposal.removal : undefined;
}
