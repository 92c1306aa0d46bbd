import type { Node } from "../../functions/yaml/tree.ts";
import { type Fields, isFields, isList, sortKeys, toNode, type Value } from "../../functions/yaml/value.ts";
import { compareText } from "../../support/collections.ts";
import type { Problem } from "../../support/problem.ts";
import { describeLocation, fault, locate, type Origin, within } from "../../support/problem.ts";
import { isNear } from "../../support/wording.ts";
import { API_VERSION, GROUP } from "../schema/common.ts";
import {
  type Cluster,
  type FleetResource,
  KINDS,
  ownerOf,
  readResource,
  type Topology,
  type WorkloadClass,
  type WorkloadType,
} from "../schema/resources.ts";

/** Finds an object of another API group, for injection. */
export type FindObject = (apiVersion: string, kind: string, name: string) => Promise<Node | undefined>;

export interface Fleet {
  /** In the order of their names, since the order of a listing must not show in the output. */
  readonly clusters: readonly Cluster[];
  readonly topologies: readonly Topology[];
  readonly classes: ReadonlyMap<string, WorkloadClass>;
  readonly types: ReadonlyMap<string, WorkloadType>;
  readonly findObject: FindObject;
  /** About the files that it was read from. */
  readonly warnings: readonly Problem[];
}

/** Collects documents into a fleet. */
export class FleetBuilder {
  readonly #resources = new Map<string, FleetResource>();
  readonly #objects = new Map<string, { document: Fields; origin: Origin; twin?: Origin }>();

  /** The documents that this one stands for: itself, or a list's items. */
  static *expand(document: Value, origin: Origin): Generator<[Fields, Origin]> {
    if (isList(document)) {
      for (const [index, item] of document.entries()) yield* FleetBuilder.expand(item, within(origin, index));
    } else if (isFields(document) && String(document.kind).endsWith("List") && isList(document.items)) {
      yield* FleetBuilder.expand(document.items, within(origin, "items"));
    } else if (isFields(document)) {
      yield [document, origin];
    }
  }

  add(document: Fields, origin: Origin): void {
    const { apiVersion, kind, metadata } = document;
    if (isMeantForTopovar(document)) {
      if (apiVersion !== API_VERSION) throw fault(`this must be ${API_VERSION}`, within(origin, "apiVersion"));
      // These belong to a package, whose own folder may be the one that was named.
      if (kind !== "Blueprint" && kind !== "Variant") this.#addResource(readResource(document, origin));
    } else if (isFields(metadata)) {
      const key = objectKey(String(apiVersion), String(kind), String(metadata.name));
      this.#objects.set(key, { document, origin, twin: this.#objects.get(key)?.origin });
    }
  }

  build(): Fleet {
    return fleetOf([...this.#resources.values()], async (apiVersion, kind, name) => {
      const found = this.#objects.get(objectKey(apiVersion, kind, name));
      if (found?.twin) throw twice(`${kind} "${name}"`, found.twin, found.origin);
      return found && toNode(sortKeys(found.document));
    });
  }

  #addResource(resource: FleetResource): void {
    const name = resource.kind === "Topology" ? ownerOf(resource) : resource.name;
    const first = this.#resources.get(`${resource.kind}/${name}`);
    if (first) throw twice(`${resource.kind} "${name}"`, first.origin, resource.origin);
    this.#resources.set(`${resource.kind}/${name}`, resource);
  }
}

export function fleetOf(resources: readonly FleetResource[], findObject: FindObject): Fleet {
  const sorted = resources.toSorted((a, b) => compareText(a.name, b.name));
  return {
    clusters: sorted.filter((each) => each.kind === "Cluster"),
    topologies: sorted.filter((each) => each.kind === "Topology"),
    classes: new Map(sorted.filter((each) => each.kind === "WorkloadClass").map((each) => [each.name, each])),
    types: new Map(sorted.filter((each) => each.kind === "WorkloadType").map((each) => [each.name, each])),
    findObject,
    warnings: [],
  };
}

/** A slip in `apiVersion` must not make a Cluster or a Topology vanish from the fleet unseen. */
export function isMeantForTopovar({ apiVersion, kind }: Fields): boolean {
  const group = /^(.*)\//.exec(String(apiVersion))?.[1] ?? "";
  if (/topovar/i.test(String(apiVersion))) return true;
  return KINDS.some((each) => each === kind) && (group === "" || isNear(group, GROUP));
}

function objectKey(apiVersion: string, kind: string, name: string): string {
  return `${apiVersion.replace(/\/?[^/]*$/, "")}/${kind}/${name}`;
}

function twice(what: string, first: Origin, second: Origin): Error {
  const other = describeLocation(locate(within(first, "metadata", "name")));
  return fault(`${what} is also defined at ${other}; rename or remove one`, within(second, "metadata", "name"));
}
