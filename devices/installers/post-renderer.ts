// A program of its own, through which Helm passes a chart's manifests. Helm deletes whatever leaves a release, unless it
// has this annotation, and the agent must never delete data.
import { text } from "node:stream/consumers";
import { setText } from "../../functions/yaml/edit.ts";
import { parseDocuments } from "../../functions/yaml/parse.ts";
import { printDocuments } from "../../functions/yaml/print.ts";
import { textAt } from "../../functions/yaml/tree.ts";

/** The claims of a StatefulSet are not the release's, and outlast it anyway. */
const HOLDS_DATA = ["PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];
const POLICY = ["metadata", "annotations", "helm.sh/resource-policy"];

const documents = Array.from(parseDocuments(await text(process.stdin), "the chart's output"), ({ node, frame }) => ({
  frame,
  node: node.kind === "map" && HOLDS_DATA.includes(textAt(node, "kind") ?? "") ? setText(node, POLICY, "keep") : node,
}));
// Helm takes empty output for a failure, but a chart may hold nothing other than its crds/ folder.
process.stdout.write(printDocuments(documents) || "# No resources.\n");
