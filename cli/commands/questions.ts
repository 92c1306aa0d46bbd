import { type InputEntry, inputEntries } from "../../engine/authoring/catalog-entry.ts";
import { parseRequirements } from "../../functions/krm/label-selector.ts";
import { misfit } from "../../functions/margo/device.ts";
import { conform } from "../../functions/validation/rules.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { parseNode } from "../../functions/yaml/parse.ts";
import { toValue, type Value } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import { count, listSome, suggest } from "../../support/wording.ts";
import { compileValue } from "../../topology/expressions/value-template.ts";
import type { Blueprint } from "../../topology/fleet/blueprint.ts";
import { requireAll } from "../../topology/fleet/narrowing.ts";
import { Inventory } from "../../topology/fleet/selection.ts";
import type { Inputs } from "../../topology/inputs/interface.ts";
import type { LayerSpec } from "../../topology/schema/layer.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { Selector } from "../../topology/schema/selector.ts";
import type { Prompter } from "../output/prompt.ts";
import { oneLine } from "../output/terminal.ts";
import { describeDefault, describeRules } from "./catalog.ts";

export interface ClusterFlags {
  readonly all?: boolean;
  readonly selector?: string;
  readonly cluster?: readonly string[];
}

export interface Chosen {
  readonly selector: Selector;
  readonly clusters: readonly Cluster[];
}

export async function chooseClusters(
  all: readonly Cluster[],
  flags: ClusterFlags,
  prompter: Prompter | undefined,
): Promise<Chosen> {
  const choose = ({ all: everything, selector: labels, cluster: names }: ClusterFlags): Chosen => {
    requireAll(
      "Cluster",
      names,
      all.map(({ name }) => name),
    );
    const selector: Selector = everything
      ? { all: true }
      : { ...(labels !== undefined && labelTerms(labels)), ...(names && { names: [...names] }) };
    const nobody = { name: "" };
    return {
      selector,
      clusters: new Inventory(all).select(selector, originOf("", undefined), { workload: nobody, topology: nobody })
        .clusters,
    };
  };
  if (flags.all || flags.selector !== undefined || flags.cluster) return choose(flags);
  if (!prompter) throw fault("say which clusters get it, with --selector, --cluster or --all");
  const labels = new Set(all.flatMap((each) => Object.entries(each.labels).map(([key, value]) => `${key}=${value}`)));
  prompter.say(
    oneLine(
      `The fleet has ${count(all.length, "cluster")}${labels.size > 0 ? `, labelled ${listSome([...labels].sort(), 12)}` : ""}.`,
    ),
  );
  const chosen = await prompter.ask("Which clusters? (labels, names or all)", (answer) => {
    if (answer === "") throw fault("write labels such as region=west, names with commas between them, or all");
    const isNames = /^[\w.\s,-]+$/.test(answer) && !all.some((each) => Object.hasOwn(each.labels, answer));
    const found = choose(
      answer === "all" ? { all: true } : isNames ? { cluster: answer.split(/[\s,]+/) } : { selector: answer },
    );
    if (found.clusters.length === 0 && all.length > 0) throw fault("0 clusters match; try again");
    return found;
  });
  prompter.say(
    `  ${count(chosen.clusters.length, "cluster matches", "clusters match")}: ${listSome(chosen.clusters.map(({ name }) => name))}`,
  );
  return chosen;
}

function labelTerms(text: string): Selector {
  const requirements = parseRequirements(text);
  const equalities = requirements.filter(
    ({ key, operator, values }) =>
      operator === "In" && values?.length === 1 && requirements.filter((each) => each.key === key).length === 1,
  );
  const others = requirements.filter((each) => !equalities.includes(each));
  return {
    ...(equalities.length > 0 && {
      matchLabels: Object.fromEntries(equalities.map(({ key, values }) => [key, values?.[0] ?? ""])),
    }),
    ...(others.length > 0 && {
      matchExpressions: others.map(({ key, operator, values }) => ({ key, operator, values: values && [...values] })),
    }),
  };
}

export interface Form {
  readonly blueprint: Blueprint;
  readonly inputs: Inputs;
  /** The class and its vendor. */
  readonly layers: readonly Pick<LayerSpec, "inputs" | "computed">[];
  readonly clusters: readonly Cluster[];
}

/** The values that the flags give, and at a terminal, the answers for the rest. A default that is kept is not written. */
export async function chooseInputs(
  form: Form,
  settings: readonly string[],
  prompter: Prompter | undefined,
): Promise<Record<string, Value>> {
  const entries = inputEntries(form.inputs, form.layers);
  const values: Record<string, Value> = {};
  for (const setting of settings) {
    const [name = "", text] = setting.split(/=(.*)/s);
    const entry = entries.find((each) => each.name === name);
    if (text === undefined) throw fault(`--set takes INPUT=VALUE, and "${name}" has no value`);
    if (!entry) throw fault(`there is no input "${name}"; ${suggest(name, form.inputs.keys())}`);
    values[name] = readAnswer(entry, text);
  }
  const parameters = form.blueprint.application?.parameters ?? [];
  const unused = unusedParameters(form);
  const rank = ({ name }: InputEntry): number => parameters.findIndex((each) => each.name === name);
  const open = entries
    .filter(({ name }) => !Object.hasOwn(values, name) && !unused.includes(name))
    .sort((a, b) => rank(a) - rank(b));
  const missing = open.filter(({ required }) => required).map(({ name }) => `--set ${name}=…`);
  if (!prompter && missing.length > 0) throw fault(`some inputs have no default; pass ${missing.join(" ")}`);

  let section: string | undefined;
  for (const entry of prompter ? open.filter(({ computed }) => !computed) : []) {
    const { title, section: own = "Inputs" } = parameters[rank(entry)] ?? {};
    if (own !== section) prompter?.say(`\n${oneLine(own)}`, "bold");
    section = own;
    const hint = [entry.description, describeRules(entry) && `(${describeRules(entry)})`].filter(Boolean).join(" ");
    if (hint) prompter?.say(oneLine(hint));
    const read = (answer: string): Value | undefined => {
      if (answer === "" && entry.required) throw fault("this needs a value");
      return answer === "" ? undefined : readAnswer(entry, answer);
    };
    const value = await prompter?.ask(
      `${title ?? entry.name} [${describeDefault(entry).replace(/^\((\w+)\)$/, "$1")}]`,
      read,
      entry.sensitive,
    );
    if (value !== undefined) values[entry.name] = value;
  }
  return values;
}

/** The Margo parameters that no chosen cluster's profile has a target for. */
function unusedParameters({ blueprint: { application }, clusters, inputs }: Form): string[] {
  if (!application) return [];
  const profiles = clusters.flatMap(
    ({ spec }) => application.profiles.find((each) => !misfit(each, spec.margo ?? {})) ?? [],
  );
  const components = new Set(
    (profiles.length > 0 ? profiles : application.profiles).flatMap((each) => each.components),
  );
  return application.parameters
    .filter(
      ({ name, targets }) =>
        inputs.get(name)?.declarations.length === 1 &&
        !targets.some((each) => each.components.some((component) => components.has(component))),
    )
    .map(({ name }) => name);
}

function readAnswer({ name, rules, sensitive }: InputEntry, text: string): Value {
  // A template's value differs from cluster to cluster, and is checked when it is stamped.
  if (text.includes("{{") && !sensitive && compileValue(text)) return text;
  const type = rules.find((each) => each.type)?.type;
  const structured = type === "array" && !text.startsWith("[") ? `[${text}]` : text;
  const node =
    type === "array" || type === "object" || (type === undefined && /^(?:-?\d+|true|false)$/.test(text))
      ? parseNode(structured, name)
      : undefined;
  const value = rules.reduce((given, each) => conform(given, each, { name, sensitive }), node ? toValue(node) : text);
  return typeof value === "string" ? value.replaceAll("{{", "\\{{") : value;
}
