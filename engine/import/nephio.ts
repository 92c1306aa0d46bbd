import { mapFields } from "../../functions/yaml/value.ts";
import { resource, type Sparse } from "../authoring/documents.ts";
import { type Conversion, selectorOf } from "./conversion.ts";
import { asName, type Field } from "./sources.ts";

const TYPE = "nephio-nf-v1";
const CAPACITY = {
  maxUplinkThroughput: { type: "string", optional: true },
  maxDownlinkThroughput: { type: "string", optional: true },
  maxSessions: { type: "integer", optional: true },
  maxSubscribers: { type: "integer", optional: true },
  maxNFConnections: { type: "integer", optional: true },
};

export function convertNephio(conversion: Conversion): void {
  for (const { name, labels, spec } of conversion.ofKind("infra.nephio.org", "WorkloadCluster")) {
    const cluster = conversion.cluster(name);
    cluster.labels = { ...cluster.labels, ...labels };
    cluster.spec.repository ??= conversion.gitOf(name);
    cluster.spec.facts = spec.fields();
  }
  for (const { name, spec } of conversion.ofKind("topology.nephio.org", "NFClass"))
    convertClass(name, spec, conversion);
  for (const { name, spec } of conversion.ofKind("topology.nephio.org", "NFTopology")) {
    conversion.addTopology(
      name,
      spec.items("nfInstances").flatMap((each) => workloadOf(each, conversion) ?? []),
    );
  }
}

function convertClass(name: string, spec: Field, conversion: Conversion): void {
  const reference = spec.at("packageRef");
  reference.text("namespace");
  const blueprint = conversion.blueprintOf(reference, ["repository", "packageName"]);
  if (!blueprint) {
    conversion.drop(spec, `its repository "${reference.text("repository")}" is not among the git Repositories given`);
    return;
  }
  const vendor = {
    blueprint,
    inject: [{ kind: "WorkloadCluster", name: "{{cluster.name}}" }],
    functions: { skip: conversion.skipSpecializers(spec) },
  };
  const version = spec.text("version");
  const vendors = { [spec.text("vendor") ?? "default"]: vendor };
  conversion.classes.set("", resource("WorkloadType", { name: TYPE }, { inputs: CAPACITY }));
  conversion.classes.set(
    name,
    resource("WorkloadClass", { name }, { description: version && `Version ${version}`, type: TYPE, vendors }),
  );
}

function workloadOf(instance: Field, conversion: Conversion): Sparse {
  const template = instance.at("nfTemplate");
  const className = template.text("className") ?? "?";
  if (!conversion.classes.has(className))
    return conversion.drop(instance, `its NFClass "${className}" is missing or was not carried over`);
  template.text("nfType");
  conversion.drop(template.at("nfInterfaces"), "Topovar does not allocate addresses or VLANs");
  const given = Object.keys(CAPACITY).filter((key) => template.at("capacity", key).value !== undefined);
  const inputs = Object.fromEntries(given.map((key) => [key, template.at("capacity", key).take()]));
  return {
    name: asName(instance.text("name") ?? className),
    class: className,
    clusters: selectorOf(instance.at("clusterSelector")),
    ...(given.length > 0 && {
      inputs,
      inject: [{ kind: "Capacity", spec: mapFields(inputs, (_, key) => `{{inputs.${key}}}`) }],
    }),
  };
}
