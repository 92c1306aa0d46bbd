import { own } from "../../functions/yaml/value.ts";
import { fault, type Origin, within } from "../../support/problem.ts";
import { listSome, suggest } from "../../support/wording.ts";
import type { Names } from "../expressions/variables.ts";
import type { BlueprintReference, LayerSpec } from "../schema/layer.ts";
import type { Topology, WorkloadClass } from "../schema/resources.ts";
import type { OverrideSpec, WorkloadSpec } from "../schema/topology.ts";
import type { Fleet } from "./fleet.ts";

export interface Workload {
  readonly name: string;
  readonly topology: Topology;
  readonly spec: WorkloadSpec;
  readonly origin: Origin;
}

export interface Layer {
  /** How `explain` names it. */
  readonly title: string;
  readonly spec: LayerSpec & Pick<WorkloadSpec, "split">;
  readonly origin: Origin;
}

/** A blueprint, and the resource that named it: relative paths and credentials go by that. */
export interface BlueprintRequest {
  readonly reference: BlueprintReference;
  readonly holder: Topology | WorkloadClass;
  readonly origin: Origin;
}

export interface Stack {
  readonly request: BlueprintRequest;
  readonly workloadClass: WorkloadClass | undefined;
  /** Lowest first. */
  readonly layers: readonly Layer[];
}

export function workloadsOf(topology: Topology): Workload[] {
  return topology.spec.workloads.map((spec, index) => ({
    name: spec.name,
    topology,
    spec,
    origin: within(topology.origin, "spec", "workloads", index),
  }));
}

export function namesOf({ name, topology }: { readonly name: string; readonly topology: Topology }): Names {
  return { workload: { name }, topology: { name: topology.name } };
}

/** The blueprint and the layers for a cluster that matches the given overrides. */
export function stackOf(workload: Workload, overrides: readonly number[], { classes }: Pick<Fleet, "classes">): Stack {
  const layers = [
    { title: "workload", spec: workload.spec, origin: workload.origin },
    ...overrides.map((index) => ({
      title: `override ${index + 1}`,
      spec: workload.spec.overrides?.[index] as OverrideSpec,
      origin: within(workload.origin, "overrides", index),
    })),
  ];
  const lastWith = (field: "blueprint" | "class" | "vendor"): number => layers.findLastIndex(({ spec }) => spec[field]);
  const direct = lastWith("blueprint");
  const [classLayer, vendorLayer] = (["class", "vendor"] as const).map((field) =>
    lastWith(field) > direct ? layers[lastWith(field)] : undefined,
  );

  if (!classLayer?.spec.class) {
    if (vendorLayer)
      throw fault("a vendor needs a class to choose from; add one", within(vendorLayer.origin, "vendor"));
    return { request: requestOf(layers[direct] as Layer, workload.topology), workloadClass: undefined, layers };
  }
  const className = classLayer.spec.class;
  const workloadClass = classes.get(className);
  if (!workloadClass) {
    const hint = classes.size > 0 ? suggest(className, classes.keys()) : "add it to the fleet";
    throw fault(`there is no WorkloadClass "${className}"; ${hint}`, within(classLayer.origin, "class"));
  }
  const vendor = vendorOf(
    workloadClass,
    vendorLayer?.spec.vendor,
    within((vendorLayer ?? classLayer).origin, "vendor"),
  );
  const base = { title: `class ${className}`, spec: workloadClass.spec, origin: within(workloadClass.origin, "spec") };
  return { request: requestOf(vendor, workloadClass), workloadClass, layers: [base, vendor, ...layers] };
}

function vendorOf({ name: className, spec, origin }: WorkloadClass, wanted: string | undefined, at: Origin): Layer {
  const names = Object.keys(spec.vendors);
  const name = wanted ?? (names.length === 1 ? names[0] : undefined);
  if (name === undefined)
    throw fault(`say which vendor of class ${className}: ${listSome(names) || "it has none"}`, at);
  const vendor = own(spec.vendors, name);
  if (!vendor) throw fault(`class ${className} has no vendor "${name}"; ${suggest(name, names)}`, at);
  return { title: `vendor ${name}`, spec: vendor, origin: within(origin, "spec", "vendors", name) };
}

function requestOf({ spec, origin }: Omit<Layer, "title">, holder: Topology | WorkloadClass): BlueprintRequest {
  return { reference: spec.blueprint as BlueprintReference, holder, origin: within(origin, "blueprint") };
}

/** Every blueprint that the fleet names, whether or not a cluster gets it, each with a name for where it is named. */
export function requestsOf({ classes, topologies }: Fleet): Map<string, BlueprintRequest> {
  const requests = new Map<string, BlueprintRequest>();
  for (const workloadClass of classes.values()) {
    for (const name of Object.keys(workloadClass.spec.vendors)) {
      const vendor = vendorOf(workloadClass, name, workloadClass.origin);
      requests.set(`class ${workloadClass.name} ${name}`, requestOf(vendor, workloadClass));
    }
  }
  for (const { name, topology, spec, origin } of topologies.flatMap(workloadsOf)) {
    const overrides = (spec.overrides ?? []).map((each, index) => ({
      spec: each,
      origin: within(origin, "overrides", index),
    }));
    for (const [index, layer] of [{ spec, origin }, ...overrides].entries()) {
      if (layer.spec.blueprint) requests.set(`workload ${topology.name} ${name} ${index}`, requestOf(layer, topology));
    }
  }
  return requests;
}
