import { groupBy } from "../../support/collections.ts";
import { type Document, parseDocuments } from "../yaml/parse.ts";
import { printDocuments, printJson } from "../yaml/print.ts";
import { fileOf, type Resource, requireResource } from "./resource.ts";

/** Text by path. */
export type Files = ReadonlyMap<string, string>;

/** The resources in one file of a package. `file` is how messages name it. */
export function parseResources(text: string, file: string, place: Pick<Resource, "package" | "path">): Resource[] {
  return [...parseDocuments(text, file)].filter(holdsSomething).map(({ node, frame }, index) => ({
    node: requireResource(node, file),
    frame,
    package: place.package,
    path: place.path,
    index,
  }));
}

/** kustomize passes over a document that is only `{}` or `[]`. */
export function holdsSomething({ node }: Document): boolean {
  return node.kind === "scalar" || node.entries.length > 0;
}

/** Prints each resource into its file. */
export function printFiles(resources: readonly Resource[]): Map<string, string> {
  const files = new Map<string, string>();
  for (const [path, group] of groupBy(resources, fileOf)) {
    group.sort((a, b) => a.index - b.index);
    const isEditedJson = path.endsWith(".json") && group.some(({ node, frame }) => node !== frame?.parsed);
    files.set(
      path,
      isEditedJson ? group.map(({ node }) => `${printJson(node)}\n`).join("---\n") : printDocuments(group),
    );
  }
  return files;
}
