import {
  annotationOf,
  describeResource,
  identify,
  originIn,
  type Resource,
  withNode,
} from "../../functions/krm/resource.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import { isKptfile } from "../../functions/pipeline/kptfile.ts";
import { put, setText, without } from "../../functions/yaml/edit.ts";
import { type Collection, get, itemsOf, type Node, textAt } from "../../functions/yaml/tree.ts";
import { toNode } from "../../functions/yaml/value.ts";
import { fault, problem } from "../../support/problem.ts";
import type { FindObject } from "../fleet/fleet.ts";
import type { PlacedInjector } from "./settings.ts";

const POINT = "kpt.dev/config-injection";
const SOURCE = "kpt.dev/injected-resource";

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
  const unused = new Set(injectors.filter(({ spec }) => spec));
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
    for (const each of fitting) unused.delete(each);
    const filled = fitting.length > 0 ? await fill(node, fitting, findObject) : undefined;
    if (filled) {
      resources[index] = withNode(resource, filled);
      met.add(gate);
    } else if (demand === "required") {
      const advice =
        fitting.length > 0
          ? `add the ${kind} that inject names to the fleet`
          : `add inject: [{kind: ${kind}, name: …}] to the workload`;
      throw refuse(`the readiness gate ${gate} is not met; ${advice}`);
    }
  }
  const notes = [...unused].map(
    ({ kind, origin }): Note => ({
      ...problem(`the blueprint has no such ${kind} to fill`, origin),
      severity: "warning",
    }),
  );
  return { resources, met, notes };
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
): Promise<Collection | undefined> {
  const { kind, group } = identify(point);
  const field = group === "" && (kind === "ConfigMap" || kind === "Secret") ? "data" : "spec";
  for (const { name = "", spec } of injectors) {
    if (spec) return put(point, field, toNode(spec));
    const source = await findObject(textAt(point, "apiVersion") ?? "", kind, name);
    if (!source) continue;
    const content = get(source, field);
    return setText(
      content ? put(point, field, content) : without(point, field),
      ["metadata", "annotations", SOURCE],
      name,
    );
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
