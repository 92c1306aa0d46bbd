// A program of its own, through which Helm passes a chart's manifests. Helm deletes whatever leaves a release, unless it
// has this annotation, and the agent must never delete data.

import { text } from "node:stream/consumers";
import { annotated } from "../../functions/yaml/annotate.ts";

/** The claims of a StatefulSet are not the release's, and outlast it anyway. */
const HOLDS_DATA = ["PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];
const KEEP = { "helm.sh/resource-policy": "keep" };

const documents = (await text(process.stdin)).split(/^---(?=\s)/m);
const output = documents.map((each) => annotated(each, HOLDS_DATA, KEEP)).join("---\n");
// Helm takes empty output for a failure, but a chart may hold nothing other than its crds/ folder.
process.stdout.write(output.trim() === "" ? "# No resources.\n" : output);
