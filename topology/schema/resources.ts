import { decode } from "../../functions/validation/decode.ts";
import { type Fields, sortKeys } from "../../functions/yaml/value.ts";
import { fault, type Origin, within } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import { type ClassSpec, classSchema, type TypeSpec, typeSchema } from "./classes.ts";
import { type ClusterSpec, clusterSchema, type SiteReport } from "./cluster.ts";
import { type TopologySpec, topologySchema } from "./topology.ts";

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

/** Every name by which a record may know the cluster. */
export function namesOfCluster({ name, spec }: Cluster): string[] {
  return [name, ...(spec.formerNames ?? [])];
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
      throw fault(
        `${document.kind ? "unknown kind" : "this is missing"}; ${suggest(String(document.kind ?? ""), KINDS)}`,
        within(origin, "kind"),
      );
  }
}
