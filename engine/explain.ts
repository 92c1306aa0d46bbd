import { dottedPath, find, updateEverywhere } from "../functions/krm/field-path.ts";
import {
  AT_END,
  describeResource,
  fileOf,
  identify,
  objectId,
  originIn,
  type Resource,
} from "../functions/krm/resource.ts";
import { isDeployment } from "../functions/margo/formats.ts";
import { fault, type Location, locate, type Problem, problemsOf, within } from "../functions/problem.ts";
import { MASK } from "../functions/rules.ts";
import { suggest } from "../functions/wording.ts";
import { equal } from "../functions/yaml/equal.ts";
import { printInline } from "../functions/yaml/print.ts";
import { get, type Node, type Path } from "../functions/yaml/tree.ts";
import { own, toNode, type Value } from "../functions/yaml/value.ts";
import { namesOf } from "../topology/assign.ts";
import { lookUp } from "../topology/expressions/scope.ts";
import { type Cluster, type Fleet, ownerOf } from "../topology/fleet.ts";
import type { Chain, Setter } from "../topology/inputs.ts";
import { type Workload, workloadsOf } from "../topology/layers.ts";
import type { FieldChange } from "../topology/publishing/proposal.ts";
import type { Recipe } from "../topology/recipe.ts";
import { isSecret, mask } from "../topology/secrets.ts";
import { termsOf } from "../topology/selection.ts";
import { stamp, type Variant } from "../topology/stamping/stamp.ts";
import { readHandEdits } from "./hand-edits.ts";
import { narrow } from "./narrowing.ts";
import type { RepositoryOptions } from "./publish.ts";
import { requireValid, Session, select } from "./session.ts";

export interface ExplainOptions extends Omit<RepositoryOptions, "cluster"> {
  readonly cluster: string;
  /** Explain only this input. */
  readonly input?: string | undefined;
  /** An output field, such as `spec.replicas` or `Deployment/web:spec.replicas`. */
  readonly field?: string | undefined;
  /** Do not read the cluster's repository for hand edits. */
  readonly offline?: boolean | undefined;
}

export interface LayerExplanation {
  readonly layer: string;
  readonly kind: Setter["kind"];
  /** What was written there. */
  readonly source: string;
  readonly at: Location;
  /** `passed` is a higher layer that gave null. */
  readonly outcome: "wins" | "overridden" | "passed";
}

export interface InputExplanation {
  readonly name: string;
  readonly value: string | undefined;
  /** Highest first. */
  readonly layers: readonly LayerExplanation[];
  /** What the winning expression or template read. */
  readonly reads: readonly { readonly name: string; readonly value: string | undefined }[];
}

export interface FieldExplanation {
  readonly resource: string;
  readonly value: string;
  /** The function that set it last, or else `the blueprint`, `a template` or `injection`. */
  readonly setBy: string;
  readonly at: Location | undefined;
}

export interface WorkloadExplanation {
  readonly workload: string;
  readonly topology: string;
  readonly isSelected: boolean;
  /** The selector's terms, as far as the first that does not hold. */
  readonly terms: readonly { readonly term: string; readonly holds: boolean; readonly at: Location }[];
  readonly blueprint?: string | undefined;
  readonly inputs: readonly InputExplanation[];
  readonly fields: readonly FieldExplanation[];
  /** `before` is what was rendered, and `after` what a person made of it. */
  readonly handEdits: readonly FieldChange[];
  readonly problems: readonly Problem[];
}

export interface Explanation {
  readonly cluster: string;
  readonly workloads: readonly WorkloadExplanation[];
  readonly warnings: readonly Problem[];
}

/** Says why each workload is on a cluster or not, and where each value came from. Throws a `Fault` on bad input. */
export function explain(options: ExplainOptions): Promise<Explanation> {
  const narrowed = { ...options, cluster: [options.cluster] };
  return Session.run(narrowed, async (session) => {
    const fleet = session.load();
    const selected = await select(fleet, narrow(fleet, narrowed), session.sources());
    requireValid(selected);
    const cluster = fleet.clusters.find(({ name }) => name === options.cluster) as Cluster;
    const { editsOf, warnings } = await readHandEdits(session, cluster, options);
    const workloads: WorkloadExplanation[] = [];
    for (const workload of selected.topologies.flatMap(workloadsOf).filter(({ name }) => selected.hasWorkload(name))) {
      const assigned = selected.assignedTo(cluster).find(({ workload: { spec } }) => spec === workload.spec);
      const { recipe, problems = [] } = assigned ?? {};
      workloads.push({
        workload: workload.name,
        topology: ownerOf(workload.topology),
        isSelected: assigned !== undefined,
        terms: explainSelector(workload, cluster),
        blueprint: recipe?.blueprint.root,
        handEdits: await editsOf(workload.name),
        ...(recipe ? await explainVariant(recipe, cluster, fleet, options) : { inputs: [], fields: [], problems }),
      });
    }
    const isSound = workloads.every(({ problems }) => problems.length === 0);
    if (options.input && isSound && workloads.every(({ inputs }) => inputs.length === 0)) {
      const known = selected.assignedTo(cluster).flatMap(({ recipe }) => [...(recipe?.chains.keys() ?? [])]);
      throw fault(
        `no workload on ${cluster.name} has an input "${options.input}"; ${suggest(options.input, new Set(known))}`,
      );
    }
    if (options.field && isSound && workloads.every(({ fields }) => fields.length === 0)) {
      throw fault(
        `no resource on ${cluster.name} has the field ${options.field}; write it as spec.replicas or Deployment/web:spec.replicas`,
      );
    }
    return { cluster: cluster.name, workloads, warnings };
  });
}

function explainSelector(workload: Workload, cluster: Cluster): WorkloadExplanation["terms"] {
  const terms = [];
  for (const { text, holds, origin } of termsOf(
    workload.spec.clusters,
    within(workload.origin, "clusters"),
    namesOf(workload),
  )) {
    try {
      terms.push({ term: text, holds: holds(cluster), at: locate(origin) });
    } catch (error) {
      terms.push({ term: text, holds: problemsOf(error).length === 0, at: locate(origin) });
    }
    if (!terms.at(-1)?.holds) break;
  }
  return terms;
}

interface Stage {
  readonly by: string | undefined;
  readonly at: Location | undefined;
  readonly resources: readonly Resource[];
}

/** Stamps the variant again, keeping the resources as each function left them. */
async function explainVariant(
  recipe: Recipe,
  cluster: Cluster,
  { findObject }: Fleet,
  { input, field }: ExplainOptions,
): Promise<Pick<WorkloadExplanation, "inputs" | "fields" | "problems">> {
  const stages: Stage[] = [];
  try {
    const variant = await stamp(recipe, cluster, findObject, {
      start: (resources) => stages.push({ by: undefined, at: undefined, resources }),
      step: ({ name, call }, resources) => stages.push({ by: name, at: locate(call.origin), resources }),
    });
    const chains = [...recipe.chains.values()].filter((each) => (input ? each.input.name === input : !field));
    return {
      inputs: chains.map((each) => explainInput(each, variant)),
      fields: field ? explainField(field, variant, stages) : [],
      problems: [],
    };
  } catch (error) {
    return { inputs: [], fields: [], problems: problemsOf(error) };
  }
}

function explainInput(
  { input: { name }, setters }: Chain,
  { scope, winners, sensitive, secrets }: Variant,
): InputExplanation {
  const show = (value: Value | undefined, isHidden: boolean): string | undefined =>
    value === undefined ? undefined : isHidden ? MASK : mask(printInline(toNode(value)), secrets);
  const winner = winners.get(name);
  const rank = winner ? setters.indexOf(winner) : setters.length;
  const references = new Map(winner?.reads.map((reference) => [reference.join("."), reference]));
  return {
    name,
    value: show(own(scope.inputs, name), sensitive.has(name)),
    layers: setters.map(({ layer, kind, source, origin }, index) => ({
      layer,
      kind,
      source:
        kind === "computed" && !sensitive.has(name)
          ? String(source)
              .trim()
              .replace(/\s*\n\s*/g, " ")
          : (show(source, sensitive.has(name)) ?? ""),
      at: locate(origin),
      outcome: index === rank ? "wins" : index < rank ? "passed" : "overridden",
    })),
    reads: Array.from(references, ([path, reference]) => {
      const [root, read] = reference;
      const isHidden =
        root === "inputs" ? (read === undefined ? sensitive.size > 0 : sensitive.has(read)) : sensitive.has(name);
      return { name: path, value: show(lookUp(scope, reference), isHidden) };
    }),
  };
}

function explainField(
  wanted: string,
  { objects, deployment, secrets, recipe }: Variant,
  stages: readonly Stage[],
): FieldExplanation[] {
  const [, kind, name, field = ""] = /^(?:([A-Z]\w*)(?:\/([^:]+))?:)?(.*)$/s.exec(wanted) ?? [];
  const path = dottedPath(field.replace(/\.?\[(\d+|\*)\]/g, ".$1").replace(/\.?\[/g, ".["));
  // A function may rename a resource, but it keeps its place.
  const placeOf = (each: Resource): string =>
    `${fileOf(each)} ${each.index === AT_END ? identify(each.node).kind : each.index}`;
  return [...objects.values(), ...(deployment ? [deployment] : [])].flatMap((resource) => {
    const identity = identify(resource.node);
    if ((kind ?? identity.kind) !== identity.kind || (name ?? identity.name) !== identity.name) return [];
    const versions = stages.map(({ resources }) => resources.find((each) => placeOf(each) === placeOf(resource)));
    return find(resource.node, path).map((value, position) => {
      const valueIn = (version: Resource | undefined): Node | undefined =>
        version && find(version.node, path)[position];
      const stage = stages[versions.findLastIndex((version) => !equal(valueIn(version), value)) + 1];
      const text = printInline(value);
      const isHidden =
        (isSecret(resource.node) && !/^(?:type|kind|apiVersion|metadata\.(?:name|labels))/.test(field)) ||
        secrets.some((each) => text.includes(each));
      const setter = stage?.by
        ? { setBy: stage.by, at: stage.at }
        : firstSetter(versions[0] as Resource, valueIn(versions[0]), recipe);
      return {
        resource: isDeployment(resource.node) ? describeResource(resource.node) : objectId(resource.node),
        value: isHidden ? MASK : text,
        ...setter,
      };
    });
  });
}

function firstSetter(
  resource: Resource,
  value: Node | undefined,
  { blueprint }: Recipe,
): Pick<FieldExplanation, "setBy" | "at"> {
  if (isDeployment(resource.node)) return { setBy: "margo-deployment", at: undefined };
  let path: Path = [];
  updateEverywhere(resource.node, (each, at) => {
    if (each.value === value) path = [...at];
    return each;
  });
  const at = locate(originIn(blueprint.root, resource, ...path));
  const template = blueprint.templates.find(({ file }) => file === `${at.file}.hbs`);
  if (template) return { setBy: "a template", at: { file: template.file } };
  const isPristine = blueprint.resources.some(
    (each) => each.frame === resource.frame && equal(get(each.node, ...path), value),
  );
  return { setBy: isPristine ? "the blueprint" : "injection", at };
}
