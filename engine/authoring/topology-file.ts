import { existsSync, readFileSync } from "node:fs";
import { put, setIn } from "../../functions/yaml/edit.ts";
import { decodeText, parseDocuments } from "../../functions/yaml/parse.ts";
import { printDocuments, printJson } from "../../functions/yaml/print.ts";
import { type Collection, get, lineOf, type Node } from "../../functions/yaml/tree.ts";
import { toNode } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import type { Topology } from "../../topology/schema/resources.ts";
import { printValues, resource, withoutUndefined } from "./documents.ts";

/** The text of a Topology's file with one more workload. The rest keeps its bytes, line ends included. */
export function withWorkload({ origin }: Topology, workload: object): string {
  const bytes = readFileSync(origin.file);
  const path = [...origin.path, "spec", "workloads"];
  const line = origin.lineOf([]);
  const documents = Array.from(parseDocuments(decodeText(bytes, origin.file), origin.file), (document) => {
    const node = document.node as Collection;
    const workloads = get(node, ...path);
    if (workloads?.kind !== "list" || lineOf(node, []) !== line) return document;
    const appended = put(workloads, workloads.entries.length, toNode(withoutUndefined(workload)));
    return { ...document, node: setIn(node, path, appended) as Node };
  });
  const text = origin.file.endsWith(".json") ? `${printJson(documents[0]?.node as Node)}\n` : printDocuments(documents);
  return bytes.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
}

export function newTopologyFile(file: string, name: string, workload: object): string {
  if (existsSync(file))
    throw fault("the new Topology would go here, and add overwrites nothing; pass another --topology", { file });
  return printValues([resource("Topology", { name }, { workloads: [workload] })]);
}
