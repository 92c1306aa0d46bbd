import { MASK } from "../../functions/validation/rules.ts";
import { printInline } from "../../functions/yaml/print.ts";
import { own, toNode, type Value } from "../../functions/yaml/value.ts";
import { fault, type Location, locate, type Problem, problemsOf, within } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import type { Variables } from "../../topology/expressions/variables.ts";
import { lookUp } from "../../topology/expressions/variables.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import { namesOf, type Workload, workloadsOf } from "../../topology/fleet/layers.ts";
import { termsOf } from "../../topology/fleet/selection.ts";
import type { Chain, Setter } from "../../topology/inputs/inputs.ts";
import { secretDataOf, textsIn } from "../../topology/inputs/secrets.ts";
import { type Cluster, ownerOf } from "../../topology/schema/resources.ts";
import type { FieldChange } from "../../topology/secrets/masking.ts";
import type { CompiledWorkload } from "../../topology/stamping/compiled-workload.ts";
import { redactionsOf } from "../../topology/stamping/redaction.ts";
import { stamp, type Variant } from "../../topology/stamping/stamp.ts";
import { Session } from "../load/session.ts";
import { explainField, type FieldExplanation, type Stage } from "./explain-field.ts";
import { explainRepository, type RepositoryExplanation } from "./explain-repository.ts";
import { readHandEdits } from "./hand-edits.ts";
import type { RepositoryOptions } from "./repositories.ts";

export interface ExplainOptions extends Omit<RepositoryOptions, "cluster"> {
  readonly cluster: string;
  /** Explain only this input. */
  readonly input?: string | undefined;
  /** An output field, such as `spec.replicas` or `Deployment/web:spec.replicas`. */
  readonly field?: string | undefined;
  /** Do not read the cluster's repository. */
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
  /** Undefined if the repository was not read. */
  readonly repository: RepositoryExplanation | undefined;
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
    const scope = await session.resolve(fleet, "render");
    const cluster = fleet.clusters.find(({ name }) => name === options.cluster) as Cluster;
    const { editsOf, warnings } = await readHandEdits(session, cluster, options);
    const isReadable =
      !options.offline && (options.local !== undefined || cluster.spec.repository) && warnings.length === 0;
    const repositoryOf = isReadable ? await explainRepository(session, fleet, narrowed) : undefined;
    const workloads: WorkloadExplanation[] = [];
    for (const workload of scope.topologies.flatMap(workloadsOf).filter(({ name }) => scope.hasWorkload(name))) {
      const assigned = scope.assignedTo(cluster).find(({ workload: { spec } }) => spec === workload.spec);
      const { compiled, problems = [] } = assigned ?? {};
      const { variant, ...explained } = compiled
        ? await explainVariant(compiled, cluster, fleet, options)
        : { inputs: [], fields: [], problems };
      workloads.push({
        workload: workload.name,
        topology: ownerOf(workload.topology),
        isSelected: assigned !== undefined,
        terms: explainSelector(workload, cluster),
        blueprint: compiled?.blueprint.root,
        handEdits: await editsOf(workload.name, variant),
        repository: repositoryOf?.(workload),
        ...explained,
      });
    }
    const isSound = workloads.every(({ problems }) => problems.length === 0);
    if (options.input && isSound && workloads.every(({ inputs }) => inputs.length === 0)) {
      const known = scope.assignedTo(cluster).flatMap(({ compiled }) => [...(compiled?.chains.keys() ?? [])]);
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

/** Stamps the variant again, keeping the resources as each function left them. */
async function explainVariant(
  compiled: CompiledWorkload,
  cluster: Cluster,
  { findObject }: Fleet,
  { input, field }: ExplainOptions,
): Promise<Pick<WorkloadExplanation, "inputs" | "fields" | "problems"> & { readonly variant?: Variant }> {
  const stages: Stage[] = [];
  try {
    const variant = await stamp(compiled, cluster, findObject, {
      start: (resources) => stages.push({ by: undefined, at: undefined, resources }),
      step: ({ name, call }, resources) => stages.push({ by: name, at: locate(call.origin), resources }),
    });
    const guarded = { ...variant, sensitive: new Set([...variant.sensitive, ...inputsInSecrets(variant)]) };
    const redacted = redactionsOf(variant, guarded.sensitive)[0] as Variables;
    const chains = [...compiled.chains.values()].filter((each) => (input ? each.input.name === input : !field));
    return {
      variant,
      inputs: chains.map((each) => explainInput(each, guarded, redacted)),
      fields: field ? await explainField(field, variant, stages) : [],
      problems: [],
    };
  } catch (error) {
    return { inputs: [], fields: [], problems: problemsOf(error) };
  }
}

/** An input that is a Secret's value is Secret data, marked or not. */
function inputsInSecrets({ objects, variables }: Variant): string[] {
  const data = new Set([...objects.values()].flatMap(({ node }) => secretDataOf(node)));
  return Object.keys(variables.inputs).filter((name) =>
    textsIn(own(variables.inputs, name)).some((text) => text !== "" && data.has(text)),
  );
}

function explainInput(
  { input: { name }, setters }: Chain,
  { variables, winners, sensitive }: Variant,
  redacted: Variables,
): InputExplanation {
  const show = (value: Value | undefined, isHidden: boolean): string | undefined =>
    value === undefined ? undefined : isHidden ? MASK : printInline(toNode(value));
  const winner = winners.get(name);
  const rank = winner ? setters.indexOf(winner) : setters.length;
  const references = new Map(winner?.reads.map((reference) => [reference.join("."), reference]));
  return {
    name,
    value: show(own(variables.inputs, name), sensitive.has(name)),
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
      return { name: path, value: show(lookUp(isHidden ? variables : redacted, reference), isHidden) };
    }),
  };
}
