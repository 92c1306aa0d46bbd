import { groupBy } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { kubernetesFolder } from "../fleet/repository.ts";
import { documentsOf, kindOfId, objectIdsIn } from "../merge/documents.ts";
import { type Published, readBases, UNPUBLISHED } from "../records/published.ts";
import { maskingFor } from "../secrets/masking.ts";
import { asComponentOf, isDeploymentId, type Ownership, type WorkloadObjects } from "../stamping/ownership.ts";
import type { Variant } from "../stamping/stamp.ts";
import type { Folder } from "./holds.ts";
import type { Blocked, Pending, Removal, Write } from "./proposal.ts";

/** What a change takes off the cluster; undefined if it takes nothing, as in a rename in which every object stays. */
export async function removalOf(
  proposal: Pending | Blocked,
  { before, after }: WorkloadObjects,
  ownership: Ownership,
  { published, reverts, spentRemovals, variant }: Folder & { readonly variant: Variant | undefined },
): Promise<Removal | undefined> {
  const { cluster, workload, action } = proposal;
  if (!after) return undefined;
  const gone = before.filter((id) => !stays(id, before, ownership));
  const isWhole = action === "remove" || after.length === 0;
  if (gone.length === 0 && (action !== "remove" || before.length > 0)) return undefined;

  // A deployment counts as its components. It is listed itself only where another id takes its place.
  const isReinstall = gone.some(isDeploymentId) && after.some(isDeploymentId);
  const objects = gone.filter((id) => isReinstall || !isDeploymentId(id));
  const present = published.workloads.get(workload) ?? UNPUBLISHED;
  const masking = await maskingFor(present.record, variant);
  // A revert brings the same record back, so the id also says which revert did.
  const revert = reverts.find(({ publication }) => publication.workload === workload);
  const parts = [cluster, workload, present.recordBlob, action, ...objects, ...(revert ? [revert.commit] : [])];
  return {
    id: unusedId(parts.join("\n"), [...spentRemovals, ...published.removals.map(({ id }) => id)]),
    isWhole,
    isReinstall,
    // A blocked change may be blocked because its merge bases cannot be read.
    emptiedFiles:
      isWhole || proposal.kind !== "write"
        ? []
        : await emptiedFiles(proposal, { gone, added: after.filter((id) => !before.includes(id)) }, published),
    objects: objects.map((id) => masking.id(id)),
    kinds: [...new Set(objects.map(kindOfId))],
    total: before.filter((id) => !isDeploymentId(id)).length,
  };
}

/** A component stays if its deployment keeps its id and still has it, in whichever workload that ends up. */
function stays(id: string, siblings: readonly string[], { nextHolderOf }: Ownership): boolean {
  const holder = nextHolderOf(siblings.find(isDeploymentId) ?? "");
  return nextHolderOf(holder === undefined ? id : asComponentOf(id, holder)) !== undefined;
}

/** An id that is used has been approved and removed once, and what it named has been put back since. */
function unusedId(text: string, used: readonly string[]): string {
  const id = digest(text, 16);
  return used.includes(id) ? unusedId(id, used) : id;
}

/**
 * The files of the published render that lose every resource in them. A file that stays, with new resources of the same
 * kinds, has only had them renamed, as a Job with a version in its name is at every release.
 */
async function emptiedFiles(
  { workload, record: next }: Write,
  { gone, added }: Readonly<Record<"gone" | "added", readonly string[]>>,
  { tree, workloads }: Published,
): Promise<string[]> {
  const [isGone, addedKinds] = [new Set(gone), new Set(added.map(kindOfId))];
  const documents = documentsOf(await readBases(tree, workload, workloads.get(workload)?.record?.files ?? {}));
  return [...groupBy(documents, ({ path }) => path)].flatMap(([path, inFile]) => {
    const ids = objectIdsIn(workload, inFile);
    const isRenamed = path in next.files && ids.every((id) => addedKinds.has(kindOfId(id)));
    return ids.length > 0 && ids.every((id) => isGone.has(id)) && !isRenamed
      ? path.replace(kubernetesFolder(workload), "")
      : [];
  });
}
