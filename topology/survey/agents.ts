import type { Problem } from "../../support/problem.ts";
import { problem } from "../../support/problem.ts";
import { kindOfId } from "../merge/documents.ts";
import type { Cluster } from "../schema/resources.ts";
import type { WorkloadObjects } from "../stamping/ownership.ts";

/**
 * Config Sync refuses a commit that takes a repository from several Namespaces to none (KNV2006), and then applies
 * nothing until a person acts.
 */
export function lastNamespacesGo(
  { spec }: Cluster,
  workloads: readonly WorkloadObjects[],
  unowned: Iterable<string>,
): Problem[] {
  if (spec.health?.agent !== "config-sync") return [];
  const namespacesIn = (ids: Iterable<string>): number => [...ids].filter((id) => kindOfId(id) === "Namespace").length;
  const before = namespacesIn(workloads.flatMap((each) => each.before));
  const after = namespacesIn([...workloads.flatMap((each) => each.after ?? each.before), ...unowned]);
  if (before < 2 || after > 0) return [];
  return [
    problem(
      "Config Sync refuses a commit that removes all of several Namespaces; first commit a Namespace of your own in kubernetes/, or remove one workload at a time with --workload",
    ),
  ];
}
