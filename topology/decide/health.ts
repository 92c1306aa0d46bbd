import { problemsOf } from "../../support/problem.ts";
import { type Difference, differences, overlap } from "../merge/differences.ts";
import { documentsOf } from "../merge/documents.ts";
import { editedPaths, lastPublication, type Published, readBases, readManifests } from "../records/published.ts";
import type { Publication } from "../records/record.ts";

/** What a cluster says of itself. */
export interface Observation {
  readonly commit: string;
  readonly healthy: boolean;
  /** Since when, in milliseconds; undefined if it does not say. */
  readonly since: number | undefined;
}

/** A cluster's health on one change. A cluster without one is unknown. */
export type Health = Omit<Observation, "commit">;

/** Whether the tree that a cluster reports holds the change that `stamp` marks. */
export async function holdsChange(reported: Published, stamp: Publication): Promise<boolean> {
  const found = lastPublication(reported, stamp.workload);
  // The time tells this change from an earlier one to the same content.
  if (found?.digest !== stamp.digest || found.writtenAt !== stamp.writtenAt) return false;
  const present = reported.workloads.get(stamp.workload);
  if (!present?.record || editedPaths(present).length === 0) return true;
  try {
    const { tree } = reported;
    const { files, previousFiles = {} } = present.record;
    const rendered = documentsOf(await readBases(tree, stamp.workload, files));
    const changes = differences(documentsOf(await readBases(tree, stamp.workload, previousFiles)), rendered);
    const edits = differences(rendered, documentsOf(await readManifests(tree, present)));
    return !changes.some((change) => edits.some((edit) => overrides(edit, change)));
  } catch (error) {
    return problemsOf(error).length === 0;
  }
}

/** An edit inside a resource that the change added leaves the change standing. */
function overrides(edit: Difference, change: Difference): boolean {
  return edit.id === change.id && (edit.field === "" || (change.field !== "" && overlap(edit.field, change.field)));
}
