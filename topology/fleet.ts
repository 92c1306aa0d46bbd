import { compareText } from "../functions/collections.ts";
import { decode } from "../functions/decode.ts";
import { describeLocation, fault, locate, type Origin, within } from "../functions/problem.ts";
import { isNear, suggest } from "../functions/wording.ts";
import type { Node } from "../functions/yaml/tree.ts";
import { type Fields, isFields, isList, sortKeys, toNode, type Value } from "../functions/yaml/value.ts";
import { type ClassSpec, classSchema, type TypeSpec, typeSchema } from "./schema/classes.ts";
import { type ClusterSpec, clusterSchema, type SiteReport } from "./schema/cluster.ts";
import { API_VERSION, GROUP } from "./schema/common.ts";
import { type TopologySpec, topologySchema } from "./schema/topology.ts";

export const KINDS = ["Topology", "Cluster", "WorkloadClass", "WorkloadType"] as const;
export type Kind = (typeof KINDS)[number];

export interface Declared<K extends Kind, Spec> {
  readonly kind: K;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly spec: Spec;
  readonly origin: Origin;
}

export interface Cluster extends Declared<"Cluster", ClusterSpec> {
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
  readonly report: SiteReport | undefined;
}

export type Topology = Declared<"Topology", TopologySpec>;
export type WorkloadClass = Declared<"WorkloadClass", ClassSpec>;
export type WorkloadType = Declared<"WorkloadType", TypeSpec>;
export type FleetResource = Cluster | Topology | WorkloadClass | WorkloadType;

/** Finds an object of another API group, for injection. */
export type FindObject = (apiVersion: string, kind: string, name: string) => Promise<Node | undefined>;

export interface Fleet {
  /** In the order of their names, since the order of a listing must not show in the output. */
  readonly clusters: readonly Cluster[];
  readonly topologies: readonly Topology[];
  readonly classes: ReadonlyMap<string, WorkloadClass>;
  readonly types: ReadonlyMap<string, WorkloadType>;
  readonly findObject: FindObject;
}

/** How records and reports name a Topology. */
export function ownerOf({ namespace, name }: Pick<Topology, "namespace" | "name">): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Where either side has no namespace, the name alone decides. */
export function isSameOwner(a: string, b: string): boolean {
  return a === b || a.endsWith(`/${b}`) || b.endsWith(`/${a}`);
}

export function owns(topology: Topology, owner: string): boolean {
  const { namespace, name, spec } = topology;
  return [name, ...(spec.formerNames ?? [])].some((each) => isSameOwner(ownerOf({ namespace, name: each }), owner));
}

export function readResource(written: Fields, origin: Origin): FleetResource {
  // The API server sorts keys, and the controller must render the same bytes as the CLI.
  const document = sortKeys(written);
  const declared = <K extends Kind, Spec>(
    read: { kind: K; metadata: { name: string; namespace?: string | undefined } },
    spec: Spec,
  ) => ({
    kind: read.kind,
    name: read.metadata.name,
    namespace: read.metadata.namespace,
    spec,
    origin,
  });
  switch (document.kind) {
    case "Cluster": {
      const read = decode(clusterSchema, document, origin);
      const { labels = {}, annotations: all = {} } = read.metadata;
      // kubectl adds this one.
      const { "kubectl.kubernetes.io/last-applied-configuration": _, ...annotations } = all;
      return { ...declared(read, read.spec ?? {}), labels, annotations, report: read.status?.report };
    }
    case "Topology": {
      const read = decode(topologySchema, document, origin);
      return declared(read, read.spec);
    }
    case "WorkloadClass": {
      const read = decode(classSchema, document, origin);
      return declared(read, read.spec);
    }
    case "WorkloadType": {
      const read = decode(typeSchema, document, origin);
      return declared(read, read.spec);
    }
    default:
      throw fault(`unknown kind; ${suggest(String(document.kind ?? ""), KINDS)}`, within(origin, "kind"));
  }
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
  };
}

/** A slip in `apiVersion` must not make a Cluster or a Topology vanish from the fleet unseen. */
function isMeantForTopovar({ apiVersion, kind }: Fields): boolean {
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
