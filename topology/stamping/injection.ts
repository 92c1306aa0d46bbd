import {
  annotationOf,
  describeResource,
  identify,
  kindOf,
  originIn,
  type Resource,
  withNode,
} from "../../functions/krm/resource.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import { isKptfile } from "../../functions/pipeline/kptfile.ts";
import { put, setText, without } from "../../functions/yaml/edit.ts";
import { type Collection, get, itemsOf, type Node, textAt } from "../../functions/yaml/tree.ts";
import { own, toNode } from "../../functions/yaml/value.ts";
import { fault, problem } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import type { FindObject } from "../fleet/fleet.ts";
import type { PlacedInjector } from "./settings.ts";

const POINT = "kpt.dev/config-injection";
const SOURCE = "kpt.dev/injected-resource";
/** The fields that injection replaces in the kinds that have no `spec`. An inline spec stands for the first. */
const CONTENTS: Readonly<Record<string, readonly [string, ...string[]]>> = {
  ConfigMap: ["data", "binaryData"],
  Secret: ["data", "stringData", "type", "sops"],
};

export interface Injected {
  readonly resources: readonly Resource[];
  /** The readiness gates that injection has met. */
  readonly met: ReadonlySet<string>;
  readonly notes: readonly Note[];
}

/** Fills injection points as Porch does. An inline spec also fills a resource that is not marked as one. */
export async function inject(
  given: readonly Resource[],
  injectors: readonly PlacedInjector[],
  findObject: FindObject,
  root: string,
): Promise<Injected> {
  const met = new Set<string>();
  const points = new Set<string>();
  const used = new Set<PlacedInjector>();
  const fitted = new Set<PlacedInjector>();
  const resources = [...given];
  for (const [index, resource] of given.entries()) {
    const { node } = resource;
    const demand = annotationOf(node, POINT);
    if (demand === undefined && injectors.length === 0) continue;
    const { kind, name } = identify(node);
    const gate = `config.injection.${kind}.${name}`;
    const refuse = (message: string) => fault(message, originIn(root, resource, "metadata", "annotations", POINT));
    if (demand !== undefined && demand !== "required" && demand !== "optional")
      throw refuse("this must be required or optional");
    if (demand && points.has(`${resource.package}/${gate}`))
      throw refuse("another injection point has this kind and name");
    points.add(`${resource.package}/${gate}`);

    const fitting = injectors.filter((each) => fits(each, node, demand !== undefined));
    for (const each of fitting) fitted.add(each);
    const filled = fitting.length > 0 ? await fill(node, fitting, findObject) : undefined;
    if (filled) {
      // Those after the one that filled it stand ready for other clusters.
      for (const each of fitting.slice(fitting.indexOf(filled.by))) used.add(each);
      resources[index] = withNode(resource, filled.node);
      met.add(gate);
    } else if (demand === "required") {
      const advice =
        fitting.length > 0
          ? `add the ${kind} that inject names to the fleet`
          : `add inject: [{kind: ${kind}, name: …}] to the workload`;
      throw refuse(`the readiness gate ${gate} is not met; ${advice}`);
    }
  }
  const notes = injectors.map((each): Note => {
    const hasEffect = used.has(each);
    const message = hasEffect ? "" : describeUnused(each, fitted.has(each), given);
    return { ...problem(message, each.origin), severity: "info", hasEffect };
  });
  return { resources, met, notes };
}

function describeUnused({ kind, spec }: PlacedInjector, hasPoint: boolean, resources: readonly Resource[]): string {
  if (hasPoint) return `the fleet has no ${kind ?? "object"} of this name for any cluster, so nothing is injected`;
  const kinds = new Set(resources.flatMap(({ node }) => (spec || annotationOf(node, POINT) ? kindOf(node) : [])));
  const hint = kind === undefined || kinds.has(kind) || kinds.size === 0 ? "" : `; ${suggest(kind, kinds)}`;
  return `the blueprint has no such ${kind ?? "resource"} ${spec ? "to fill" : "that is marked as an injection point"}${hint}`;
}

function fits({ group, version, kind, name, spec }: PlacedInjector, node: Node, isPoint: boolean): boolean {
  const point = identify(node);
  const isOfKind =
    (group ?? point.group) === point.group &&
    (version ?? point.version) === point.version &&
    (kind ?? point.kind) === point.kind;
  return isOfKind && (spec ? (name ?? point.name) === point.name : isPoint);
}

async function fill(
  point: Collection,
  injectors: readonly PlacedInjector[],
  findObject: FindObject,
): Promise<{ node: Collection; by: PlacedInjector } | undefined> {
  const { kind, group } = identify(point);
  const fields = (group === "" && own(CONTENTS, kind)) || ["spec"];
  for (const by of injectors) {
    const { name = "", spec } = by;
    // A placeholder in `stringData` would win over what is put into `data`.
    if (spec) return { by, node: put(without(point, "stringData"), fields[0], toNode(spec)) };
    const source = await findObject(textAt(point, "apiVersion") ?? "", kind, name);
    if (!source) continue;
    const filled = fields.reduce((node, field) => {
      const content = get(source, field);
      return content ? put(node, field, content) : field === "type" ? node : without(node, field);
    }, point);
    return { by, node: setText(filled, ["metadata", "annotations", SOURCE], name) };
  }
  return undefined;
}

/** Throws unless every gate in the package's Kptfiles has a condition that is true. */
export function requireReady(resources: readonly Resource[], met: ReadonlySet<string>, root: string): void {
  for (const kptfile of resources.filter(isKptfile)) {
    const conditions = itemsOf(get(kptfile.node, "status", "conditions"));
    for (const [index, gate] of itemsOf(get(kptfile.node, "info", "readinessGates")).entries()) {
      const type = textAt(gate, "conditionType") ?? "";
      const condition = conditions.find((each) => textAt(each, "type") === type);
      if (met.has(type) || textAt(condition, "status") === "True") continue;
      const cause =
        textAt(condition, "message") ?? `no function set its condition to True in ${describeResource(kptfile.node)}`;
      throw fault(
        `the readiness gate ${type} is not met: ${cause}`,
        originIn(root, kptfile, "info", "readinessGates", index),
      );
    }
  }
}
