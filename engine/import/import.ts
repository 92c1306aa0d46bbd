import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Fields } from "../../functions/yaml/value.ts";
import { describeProblem, fault, type Problem, problem } from "../../support/problem.ts";
import { listSome } from "../../support/wording.ts";
import type { Agent } from "../../topology/schema/cluster.ts";
import { printValues, resource, withoutUndefined } from "../authoring/documents.ts";
import { requireFolderOrNothing } from "../load/folders.ts";
import { Conversion, PORCH } from "./conversion.ts";
import { convertNephio } from "./nephio.ts";
import { convertPorch } from "./porch.ts";
import { type Foreign, readForeign } from "./sources.ts";

export interface ImportOptions {
  readonly paths: readonly string[];
  readonly outDir: string;
  /** For clusters that come without a repository: a URL in which `{name}` stands for the cluster's. */
  readonly repositoryUrl?: string | undefined;
  /** The sync agent whose health is read through a kubeconfig's contexts. */
  readonly agent?: Agent | undefined;
}

export interface Imported {
  /** How many resources each file got. */
  readonly files: Readonly<Record<string, number>>;
  /** What was not carried over, field by field. */
  readonly notes: readonly Problem[];
}

const CONVERTED_GROUPS = [PORCH, "topology.nephio.org"];

/** Converts Porch and Nephio resources, kubeconfigs and Cluster API clusters into a fleet. */
export function importFleet({ paths, outDir, repositoryUrl, agent }: ImportOptions): Imported {
  requireFolderOrNothing(outDir, "--out-dir");
  if (existsSync(outDir) && readdirSync(outDir).length > 0)
    throw fault("this folder is not empty; name a new one", { file: outDir });
  const conversion = new Conversion(readForeign(paths), outDir);
  convertNephio(conversion);
  convertPorch(conversion);
  convertInventory(conversion, agent);
  const { all, clusters, topologies, classes, notes } = conversion;
  notes.push(...all.filter(({ group }) => CONVERTED_GROUPS.includes(group)).flatMap(({ spec }) => spec.leftovers()));

  for (const [name, { spec }] of clusters)
    spec.repository ??= repositoryUrl && { url: repositoryUrl.replaceAll("{name}", name) };
  const homeless = [...clusters].flatMap(([name, { spec }]) => (spec.repository ? [] : name));
  if (homeless.length > 0)
    notes.push(
      problem(`no repository is known for ${listSome(homeless)}; add spec.repository, or pass --repository-url`),
    );

  const documents: Record<string, Fields[]> = {
    "clusters.yaml": Array.from(clusters, ([name, { labels, spec }]) =>
      resource("Cluster", { name, labels: Object.keys(labels).length > 0 ? labels : undefined }, spec),
    ),
    "topologies.yaml": [...topologies.values()],
    "classes.yaml": [...classes.values()],
    "objects.yaml":
      topologies.size > 0 ? injectable(all, JSON.stringify([...topologies.values(), ...classes.values()])) : [],
  };
  // Clusters alone get an empty Topology to fill in, so that the fleet passes `check`.
  if (clusters.size > 0 && topologies.size === 0)
    documents["topologies.yaml"] = [resource("Topology", { name: "main" }, { workloads: [] })];
  const files = Object.entries(documents).filter(([, values]) => values.length > 0);
  if (files.length === 0)
    throw fault(["there is nothing to import in these files", ...notes.map(describeProblem)].join("; "));
  mkdirSync(outDir, { recursive: true });
  for (const [name, values] of files) writeFileSync(join(outDir, name), printValues(values));
  return {
    files: Object.fromEntries(files.map(([name, values]) => [name, values.length])),
    notes: [...new Map(notes.map((note) => [describeProblem(note), note])).values()],
  };
}

function convertInventory(conversion: Conversion, agent: Agent | undefined): void {
  for (const { name, labels } of conversion.ofKind("cluster.x-k8s.io", "Cluster")) {
    const cluster = conversion.cluster(name);
    cluster.labels = { ...cluster.labels, ...labels };
  }
  // Only the names: a kubeconfig's credentials stay where they are.
  for (const context of conversion.ofKind("", "Config").flatMap(({ root }) => root.items("contexts"))) {
    const name = context.text("name") ?? "";
    conversion.cluster(name).spec.health = agent && { agent, kubeconfig: { context: name } };
  }
}

/** The objects that the fleet's injectors may ask for. A Secret is never copied. */
function injectable(all: readonly Foreign[], fleet: string): Fields[] {
  const isNamed = ({ name }: Foreign): boolean =>
    fleet.includes(`"name":${JSON.stringify(name)}`) || fleet.includes("{{cluster.");
  const candidates = all.filter(
    (each) =>
      each.name &&
      ![...CONVERTED_GROUPS, "kpt.dev", "fn.kpt.dev", "cluster.x-k8s.io"].includes(each.group) &&
      each.kind !== "Secret" &&
      isNamed(each),
  );
  const distinct = new Map(candidates.map((each) => [`${each.group} ${each.kind} ${each.name}`, each]));
  return Array.from(distinct.values(), ({ name, root }) => {
    const { apiVersion, kind, spec, data } = root.fields();
    return withoutUndefined({ apiVersion, kind, metadata: { name }, spec, data }) as Fields;
  });
}
