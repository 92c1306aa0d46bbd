import { resourcePath } from "../../engine/kubernetes/api.ts";
import type { Fields } from "../../functions/yaml/value.ts";
import { API_VERSION, GROUP } from "../../topology/schema/common.ts";
import type { Kind } from "../../topology/schema/resources.ts";

export const NAMES: Readonly<Record<Kind, { readonly plural: string; readonly shortName: string }>> = {
  Topology: { plural: "topologies", shortName: "topo" },
  Cluster: { plural: "clusters", shortName: "tcl" },
  WorkloadClass: { plural: "workloadclasses", shortName: "wlc" },
  WorkloadType: { plural: "workloadtypes", shortName: "wlt" },
};

export const FINALIZER = `${GROUP}/remove-output`;
export const APPROVE_REMOVALS = `${GROUP}/approve-removals`;
export const APPROVE_WAVE = `${GROUP}/approve-wave`;
export const RESUME = `${GROUP}/resume`;

/** An object as the API server holds it. */
export interface StoredObject {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation?: number;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly spec?: Fields;
  readonly data?: Readonly<Record<string, string>>;
  readonly status?: Fields;
}

export function pathOf(kind: Kind, namespace?: string, name?: string): string {
  return resourcePath(API_VERSION, NAMES[kind].plural, namespace, name);
}

export function keyOf({ namespace, name }: { readonly namespace?: string | undefined; readonly name: string }): string {
  return `${namespace}/${name}`;
}
