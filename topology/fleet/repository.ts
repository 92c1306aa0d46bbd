import { directoryPrefix } from "../schema/common.ts";
import type { Cluster } from "../schema/resources.ts";

export function branchNameOf({ spec }: Cluster): string {
  return spec.repository?.branch ?? "main";
}

/** The cluster's folder in its repository: empty for the root, or else ending in a slash. */
export function prefixOf({ spec }: Cluster): string {
  return directoryPrefix(spec.repository?.directory);
}
