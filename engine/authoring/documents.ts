import { printDocuments } from "../../functions/yaml/print.ts";
import { type Fields, isFields, isList, toNode, type Value } from "../../functions/yaml/value.ts";
import { API_VERSION } from "../../topology/schema/common.ts";

/** A value to be written, in which an undefined field is left out. */
export type Sparse = Value | undefined | readonly Sparse[] | { readonly [key: string]: Sparse };

export function withoutUndefined(value: unknown): Value {
  if (isList(value)) return value.map(withoutUndefined);
  if (!isFields(value)) return value as Value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, each]) => (each === undefined ? [] : [[key, withoutUndefined(each)]])),
  );
}

export function resource(kind: string, metadata: { readonly [key: string]: Sparse }, spec: unknown): Fields {
  return withoutUndefined({ apiVersion: API_VERSION, kind, metadata, spec }) as Fields;
}

export function printValues(values: readonly Value[]): string {
  return printDocuments(values.map((value) => ({ node: toNode(value) })));
}
