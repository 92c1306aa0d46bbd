import { digest } from "../../support/digest.ts";
import { kindOfId } from "../merge/documents.ts";
import type { Published } from "../records/published.ts";
import { UNPUBLISHED } from "../records/published.ts";
import { DEPLOYMENT } from "../stamping/output.ts";
import type { Ownership, WorkloadObjects } from "../stamping/ownership.ts";
import { maskingFor } from "./masking.ts";
import type { Action, Removal, Subject } from "./proposal.ts";

/** What a change takes off the cluster; undefined if it takes nothing. */
export async function removalOf(
  { cluster, workload, action }: Subject & { readonly action: Action },
  { before, after }: WorkloadObjects,
  { remaining }: Ownership,
  published: Published,
): Promise<Removal | undefined> {
  if (!after) return undefined;
  // A new Margo id is asked for by name. What counts is whether the components stay.
  const counted = before.filter((id) => kindOfId(id) !== DEPLOYMENT);
  const objects = counted.filter((id) => !remaining.has(id));
  if (action !== "remove" && objects.length === 0) return undefined;
  const present = published.workloads.get(workload) ?? UNPUBLISHED;
  const masking = maskingFor(present.record, undefined);
  return {
    id: digest([cluster, workload, present.recordBlob, action, ...objects].join("\n"), 16),
    isWhole: action === "remove" || after.length === 0,
    objects: objects.map((id) => masking.place({ id, field: "" }, true).id),
    kinds: [...new Set(objects.map(kindOfId))],
    total: counted.length,
  };
}
