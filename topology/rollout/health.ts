import { problemsOf } from "../../functions/problem.ts";
import { differences } from "../merge/differences.ts";
import { documentsOf } from "../merge/documents.ts";
import { editedPaths, lastStamp, type Published, readBases, readManifests } from "../publishing/published.ts";
import type { Stamp } from "../publishing/record.ts";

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
export async function holdsChange(reported: Published, stamp: Stamp): Promise<boolean> {
  const found = lastStamp(reported, stamp.workload);
  // The time tells this change from an earlier one to the same content.
  if (found?.digest !== stamp.digest || found.writtenAt !== stamp.writtenAt) return false;
  const present = reported.workloads.get(stamp.workload);
  if (!present?.record || editedPaths(present).length === 0) return true;
  try {
    const { tree } = reported;
    const { files, previousFiles = {} } = present.record;
    const previous = documentsOf(await readBases(tree, stamp.workload, previousFiles));
    const changedFrom = (now: Map<string, string>) =>
      differences(previous, documentsOf(now)).map(({ id, field }) => `${id} ${field}`);
    const stillChanged = changedFrom(await readManifests(tree, present));
    const overlaps = (a: string, b: string): boolean =>
      a === b || (b.startsWith(a) && (a.endsWith(" ") || /[.[]/.test(b.charAt(a.length))));
    const changed = changedFrom(await readBases(tree, stamp.workload, files));
    return changed.every((field) => stillChanged.some((other) => overlaps(field, other) || overlaps(other, field)));
  } catch (error) {
    return problemsOf(error).length === 0;
  }
}
