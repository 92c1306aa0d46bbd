import * as z from "zod";
import { mapFields } from "../../functions/yaml/value.ts";
import { blueprintSchema, classSchema, typeSchema } from "./classes.ts";
import { clusterSchema } from "./cluster.ts";
import { API_VERSION } from "./common.ts";
import { topologySchema } from "./topology.ts";

export const SCHEMAS = {
  Topology: topologySchema,
  Cluster: clusterSchema,
  WorkloadClass: classSchema,
  WorkloadType: typeSchema,
  Blueprint: blueprintSchema,
} as const;

export interface JsonSchema {
  readonly type?: string;
  readonly description?: string;
  readonly properties?: Readonly<Record<string, JsonSchema>>;
  readonly additionalProperties?: JsonSchema | boolean;
  readonly items?: JsonSchema;
  readonly required?: readonly string[];
  readonly enum?: readonly unknown[];
  readonly [keyword: string]: unknown;
}

/** A schema without references. Where rules nest in themselves, the inner ones are left open. */
export function toJsonSchema(schema: z.ZodType): JsonSchema {
  const { $schema: _, $defs = {}, ...root } = z.toJSONSchema(schema, { io: "output" });
  const inline = ({ $ref, const: constant, propertyNames: _, recursive, ...node }: JsonSchema): JsonSchema => {
    if (recursive) return { type: "object", ...(node.description && { description: node.description }) };
    if (typeof $ref === "string") return inline({ ...($defs[$ref.replace("#/$defs/", "")] as JsonSchema), ...node });
    const { properties, additionalProperties, items } = node;
    return {
      ...node,
      ...(constant !== undefined && { enum: [constant] }),
      ...(properties && { properties: mapFields(properties, inline) }),
      ...(typeof additionalProperties === "object" && { additionalProperties: inline(additionalProperties) }),
      ...(items && { items: inline(items) }),
    };
  };
  return inline(root as JsonSchema);
}

/** For editors: one kind, or any of them. Documents of other API groups pass. */
export function editorSchema(kind?: keyof typeof SCHEMAS): JsonSchema {
  const header = { $schema: "http://json-schema.org/draft-07/schema#" };
  const ofKind = (name: keyof typeof SCHEMAS): JsonSchema =>
    JSON.parse(
      JSON.stringify(toJsonSchema(SCHEMAS[name]), (key, value) => (key === "keepUnknownFields" ? undefined : value)),
    );
  if (kind) return { ...header, ...ofKind(kind) };
  const kinds = Object.keys(SCHEMAS) as (keyof typeof SCHEMAS)[];
  const isKind = (name: string) => ({
    properties: { apiVersion: { const: API_VERSION }, kind: { const: name } },
    required: ["apiVersion", "kind"],
  });
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword
  return { ...header, type: "object", allOf: kinds.map((name) => ({ if: isKind(name), then: ofKind(name) })) };
}
