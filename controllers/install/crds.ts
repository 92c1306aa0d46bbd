import type * as z from "zod";
import type { Sparse } from "../../engine/authoring/documents.ts";
import { mapFields } from "../../functions/yaml/value.ts";
import { GROUP, VERSION } from "../../topology/schema/common.ts";
import { type JsonSchema, SCHEMAS, toJsonSchema } from "../../topology/schema/json-schema.ts";
import { KINDS, type Kind } from "../../topology/schema/resources.ts";
import { NAMES } from "../api/kinds.ts";
import { clusterStatusSchema, plainStatusSchema, topologyStatusSchema } from "../status/schema.ts";

const KEEP = { "x-kubernetes-preserve-unknown-fields": true };

const STATUS: Readonly<Record<Kind, z.ZodType>> = {
  Topology: topologyStatusSchema,
  Cluster: clusterStatusSchema,
  WorkloadClass: plainStatusSchema,
  WorkloadType: plainStatusSchema,
};

const column = (name: string, jsonPath: string, type = "string", priority?: number) => ({
  name,
  type,
  jsonPath,
  priority,
});
const ready = (field: string): string => `.status.conditions[?(@.type=="Ready")].${field}`;

const COLUMNS: Readonly<Record<Kind, readonly Sparse[]>> = {
  Topology: [
    ...["Clusters", "Published", "Waiting", "Held", "Failed"].map((name) =>
      column(name, `.status.counts.${name.toLowerCase()}`, "integer"),
    ),
    column("Reason", ready("reason")),
  ],
  Cluster: [
    column("Reason", ready("reason")),
    column("Repository", ".spec.repository.url"),
    column("Frozen", ".spec.freeze.reason", "string", 1),
  ],
  WorkloadClass: [column("Type", ".spec.type")],
  WorkloadType: [column("Description", ".spec.description")],
};

export function crds(): Sparse[] {
  return KINDS.map((kind) => {
    const { plural, shortName } = NAMES[kind];
    const { description, properties = {}, required = [] } = toJsonSchema(SCHEMAS[kind]);
    const openAPIV3Schema = {
      type: "object",
      description,
      required: required.includes("spec") ? ["spec"] : undefined,
      properties: {
        apiVersion: { type: "string" },
        kind: { type: "string" },
        metadata: { type: "object" },
        spec: structural(properties.spec ?? {}, false),
        status: structural(toJsonSchema(STATUS[kind]), false),
      },
    };
    const columns = [
      column("Ready", ready("status")),
      ...COLUMNS[kind],
      column("Age", ".metadata.creationTimestamp", "date"),
    ];
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${GROUP}` },
      spec: {
        group: GROUP,
        scope: "Namespaced",
        names: { kind, plural, singular: kind.toLowerCase(), shortNames: [shortName], categories: ["topovar"] },
        versions: [
          {
            name: VERSION,
            served: true,
            storage: true,
            subresources: { status: {} },
            additionalPrinterColumns: columns,
            schema: { openAPIV3Schema },
          },
        ],
      },
    };
  });
}

/**
 * The schema as the API server wants it. The server drops unknown fields and nulls, which in a selector would widen
 * it, so there both are kept for the controller to refuse.
 */
function structural(schema: JsonSchema, isInSelector: boolean): Sparse {
  const { properties, additionalProperties, items, keepUnknownFields, minimum, maximum, ...rest } = schema;
  const isKept = isInSelector || keepUnknownFields === true;
  const inner = (each: JsonSchema): Sparse => structural(each, isKept);
  const values =
    typeof additionalProperties === "object" && additionalProperties.type ? additionalProperties : undefined;
  const isOpen = !schema.type || (schema.type === "object" && !values && (!properties || isKept));
  // zod bounds every integer by what a double holds, which only clutters `kubectl explain`.
  const bound = (value: unknown) => (Math.abs(Number(value)) < Number.MAX_SAFE_INTEGER ? Number(value) : undefined);
  return {
    ...(rest as Record<string, Sparse>),
    minimum: bound(minimum),
    maximum: bound(maximum),
    nullable: isInSelector || undefined,
    ...(isOpen && KEEP),
    properties: properties && mapFields(properties, inner),
    additionalProperties: values && inner(values),
    items: items && inner(items),
  };
}
