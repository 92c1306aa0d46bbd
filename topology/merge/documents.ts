import { objectId } from "../../functions/krm/resource.ts";
import { isKustomization } from "../../functions/pipeline/package-files.ts";
import { type Document, parseDocuments } from "../../functions/yaml/parse.ts";
import { commentOf, entryAt, textAt } from "../../functions/yaml/tree.ts";
import { fault } from "../../support/problem.ts";
import { MARGO } from "../fleet/repository.ts";
import { DEPLOYMENT } from "../stamping/output.ts";
import { deploymentObjects } from "../stamping/ownership.ts";

/** A document in a published file. */
export interface Placed extends Document {
  readonly path: string;
  readonly index: number;
  /** What it is, wherever it lies. */
  readonly id: string;
}

/** Whether a sync agent reads this file, or it is the Kptfile beside those. */
export function isManifest(path: string): boolean {
  return /(?:\.ya?ml|\.json|\/Kptfile)$/.test(path);
}

export function documentsOf(files: Iterable<readonly [path: string, text: string]>): Placed[] {
  const documents = [...files].flatMap(([path, text]) =>
    Array.from(parseDocuments(text, path), (document, index): Placed => {
      const { node } = document;
      if (node.kind === "map" && path.startsWith(MARGO)) return { ...document, path, index, id: DEPLOYMENT };
      if (path.endsWith("Kptfile") || isKustomization({ path })) return { ...document, path, index, id: path };
      if (!textAt(node, "kind")) throw fault("this is not a Kubernetes resource: it has no kind", { file: path });
      return { ...document, path, index, id: objectId(node) };
    }),
  );
  const seen = new Map<string, string>();
  for (const { id, path } of documents) {
    if (seen.has(id)) throw fault(`${id} is also in ${seen.get(id)}`, { file: path });
    seen.set(id, path);
  }
  return documents;
}

/** The ids that a record would list for these documents. A Kptfile or a kustomization, whose id is its path, is no object. */
export function objectIdsIn(workload: string, documents: readonly Placed[]): string[] {
  return documents.flatMap(({ id, node, path }) => {
    if (id === DEPLOYMENT) return deploymentObjects(workload, node);
    return id === path ? [] : id;
  });
}

export function kindOfId(id: string): string {
  return /^[^./]*/.exec(id)?.[0] ?? id;
}

/** The namespace and name that `kpt pkg get` noted, which outlast a rename. */
export function upstreamName({ node }: Document): string | undefined {
  const metadata = entryAt(node, "metadata");
  return metadata && /^kpt-merge: (?:.*\/)?(.+)$/.exec(commentOf(metadata))?.[1];
}
