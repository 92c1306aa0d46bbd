import { identify } from "../../functions/krm/resource.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { memoize } from "../../support/collections.ts";
import { problemsOf } from "../../support/problem.ts";
import { documentsOf } from "../merge/documents.ts";
import type { Published } from "../records/published.ts";
import { readManifests, recordsIn, UNPUBLISHED } from "../records/published.ts";
import type { WorkloadRecord } from "../records/record.ts";
import type { Variant } from "../stamping/stamp.ts";
import { DEFINITION } from "../stamping/validation.ts";

/** Many clusters have the same file of definitions, and it may be large. */
const definitionsIn = memoize(
  (text: string): Node[] =>
    documentsOf([["", text]]).flatMap(({ id, node }) => (id.startsWith(DEFINITION) ? node : [])),
  64,
);

/** The CustomResourceDefinitions that the variants' resources need from the workloads which the run does not stamp. */
export async function publishedDefinitions(variants: readonly Variant[], published: Published): Promise<Node[]> {
  const others = recordsIn(published).filter(({ workload }) => !variants.some((each) => each.workload === workload));
  if (others.length === 0) return [];
  const groups = new Set(
    variants.flatMap(({ objects }) => Array.from(objects.values(), ({ node }) => identify(node).group)),
  );
  const isNeeded = (id: string): boolean =>
    id.startsWith(DEFINITION) && groups.has(id.slice(id.indexOf(".", DEFINITION.length) + 1));
  const read = async ({ workload }: WorkloadRecord): Promise<Node[]> => {
    const files = await readManifests(published.tree, published.workloads.get(workload) ?? UNPUBLISHED);
    return [...files.values()].filter((text) => text.includes("CustomResourceDefinition")).flatMap(definitionsIn);
  };
  // Files that cannot be read are reported by the run that covers their workload.
  const found = others
    .filter(({ objects }) => objects.some(isNeeded))
    .map((each) => read(each).catch((error) => problemsOf(error) && []));
  return (await Promise.all(found)).flat();
}
