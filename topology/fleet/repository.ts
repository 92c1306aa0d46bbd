import { directoryPrefix } from "../schema/common.ts";
import type { Cluster } from "../schema/resources.ts";

export const KUBERNETES = "kubernetes/";
export const MARGO = "margo/";
export const RECORDS = ".topovar/";
/** The folders that Topovar writes in. It never looks at the rest of a repository. */
export const FOLDERS: readonly string[] = ["kubernetes", "margo", ".topovar"];

export function kubernetesFolder(workload: string): string {
  return `${KUBERNETES}${workload}/`;
}

export function margoFile(workload: string): string {
  return `${MARGO}${workload}.yaml`;
}

export function branchNameOf({ spec }: Cluster): string {
  return spec.repository?.branch ?? "main";
}

/** The cluster's folder in its repository: empty for the root, or else ending in a slash. */
export function prefixOf({ spec }: Cluster): string {
  return directoryPrefix(spec.repository?.directory);
}
