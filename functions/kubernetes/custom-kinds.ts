import { ensure, once } from "../../support/collections.ts";
import { entriesOf, get, itemsOf, type Node, textAt } from "../yaml/tree.ts";
import type { Kind, Type } from "./types.ts";
import { ANY, ANY_RESOURCE, commonFields } from "./types.ts";

/** A custom kind's versions, by the group and the kind's name. Undefined if no definition of it is at hand. */
export type CustomKinds = (group: string, kind: string) => ReadonlyMap<string, Kind> | undefined;

/** The same definition goes to many clusters. */
const versionsBySpec = new WeakMap<Node, ReadonlyMap<string, Kind>>();

/** `definitions` gives the CustomResourceDefinitions, and is asked only when a custom resource turns up. */
export function customKindsOf(definitions: () => readonly Node[]): CustomKinds {
  const specs = once(() => {
    const all = definitions().flatMap((each) => get(each, "spec") ?? []);
    return new Map(all.map((spec) => [`${textAt(spec, "group")} ${textAt(spec, "names", "kind")}`, spec]));
  });
  return (group, kind) => {
    const spec = specs().get(`${group} ${kind}`);
    return spec && ensure(versionsBySpec, spec, () => versionsOf(spec));
  };
}

function versionsOf(spec: Node): Map<string, Kind> {
  const isNamespaced = textAt(spec, "scope") === "Namespaced";
  const served = itemsOf(get(spec, "versions")).filter((each) => textAt(each, "served") !== "false");
  return new Map(
    served.map((version) => {
      const schema = get(version, "schema", "openAPIV3Schema");
      // The server drops the status of a resource that is applied.
      const type = schema ? mapType(schema, [...commonFields(), ["status", ANY]]) : ANY_RESOURCE;
      return [textAt(version, "name") ?? "", { type, isNamespaced }];
    }),
  );
}

function typeOf(schema: Node | undefined): Type {
  if (textAt(schema, "x-kubernetes-int-or-string") === "true") return { name: "int-or-string" };
  const name = textAt(schema, "type");
  switch (name) {
    case "object":
      return mapType(schema as Node, textAt(schema, "x-kubernetes-embedded-resource") === "true" ? commonFields() : []);
    case "array":
      return { name: "list", items: once(() => typeOf(get(schema, "items"))) };
    case "string":
    case "integer": {
      const choices = get(schema, "enum");
      return { name, choices: choices && itemsOf(choices).map((each) => textAt(each) ?? "") };
    }
    case "boolean":
    case "number":
      return { name };
    default:
      return ANY;
  }
}

function mapType(schema: Node, given: readonly [string, Type][]): Type {
  const fields = once(() => {
    const declared = entriesOf(get(schema, "properties")).map(({ key, value }): [string, Type] => [key, typeOf(value)]);
    return new Map([...declared, ...given]);
  });
  const others = get(schema, "additionalProperties");
  const isOpen = others !== undefined || textAt(schema, "x-kubernetes-preserve-unknown-fields") === "true";
  return isOpen ? { name: "map", fields, others: once(() => typeOf(others)) } : { name: "map", fields };
}
