import type { Origin, Path } from "../../support/problem.ts";
import { lineOf, type Node } from "./tree.ts";

/** Where a field of a parsed document came from. Without the document, problems name the file alone. */
export function originOf(file: string, document: Node | undefined, ...path: Path): Origin {
  return { file, lineOf: (field) => lineOf(document, field), path };
}
