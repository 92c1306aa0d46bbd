import { kindOf } from "../krm/resource.ts";
import { without } from "../yaml/edit.ts";
import { type Collection, mapOf, type Node, scalar, textAt } from "../yaml/tree.ts";
import type { ProfileType } from "./application.ts";

export const FORMAT_NAMES = ["application.margo.org/v1alpha1", "margo.deployment/v1", "v1-rc3"] as const;
export type FormatName = (typeof FORMAT_NAMES)[number];

export interface DeploymentParts {
  readonly id: Node;
  readonly name: Node;
  readonly namespace: Node;
  readonly deviceId: Node;
  readonly applicationId: Node;
  readonly deploymentProfile: Node;
  readonly parameters: Node;
}

/** How one format writes a deployment. Each follows its published examples. */
export interface Format {
  readonly typeNames: Readonly<Partial<Record<ProfileType, string>>>;
  /** What a Compose variable's name follows in a pointer. */
  readonly variablePrefix: string;
  readonly hasTypedValues: boolean;
  readonly hasTypedWait: boolean;
  /** It carries `deviceConstraints`, and demands minutes and seconds in a timeout. */
  readonly isCurrent: boolean;
  readonly assemble: (parts: DeploymentParts) => Record<string, Node>;
}

const KIND = "ApplicationDeployment";
const EARLY_TYPE_NAMES = { helm: "helm.v3", compose: "docker-compose" };

export const FORMATS: Readonly<Record<FormatName, Format>> = {
  "application.margo.org/v1alpha1": {
    typeNames: EARLY_TYPE_NAMES,
    variablePrefix: "ENV.",
    hasTypedValues: false,
    hasTypedWait: false,
    isCurrent: false,
    assemble: ({ id, applicationId, name, namespace, deploymentProfile, parameters }) => ({
      metadata: mapOf({ name, namespace, annotations: mapOf({ applicationId, id }) }),
      spec: mapOf({ deploymentProfile, parameters }),
    }),
  },
  "margo.deployment/v1": {
    typeNames: EARLY_TYPE_NAMES,
    variablePrefix: "ENV.",
    hasTypedValues: true,
    hasTypedWait: true,
    isCurrent: false,
    assemble: ({ id, applicationId, name, namespace, deploymentProfile, parameters }) => ({
      metadata: mapOf({ id, applicationId, name, namespace }),
      spec: mapOf({ deploymentProfile, parameters }),
    }),
  },
  "v1-rc3": {
    typeNames: {},
    variablePrefix: "",
    hasTypedValues: false,
    hasTypedWait: true,
    isCurrent: true,
    assemble: ({ id, applicationId, name, namespace, deviceId, deploymentProfile, parameters }) => ({
      id,
      metadata: mapOf({ name, namespace, deviceId }),
      spec: mapOf({ applicationId, deploymentProfile, parameters }),
    }),
  },
};

/** Functions only take resources with an `apiVersion` and a `kind`, so in a pipeline even rc.3 has them. */
export function asResource(format: FormatName, parts: DeploymentParts): Collection {
  return mapOf({ apiVersion: scalar(format), kind: scalar(KIND), ...FORMATS[format].assemble(parts) });
}

/** The deployment as a device reads it. */
export function asPublished(node: Collection): Collection {
  return textAt(node, "apiVersion") === "v1-rc3" ? without(node, "apiVersion", "kind") : node;
}

export function isDeployment(node: Node): boolean {
  return kindOf(node) === KIND && /margo|^v1-rc3$/.test(textAt(node, "apiVersion") ?? "");
}

export function deploymentId(node: Node): string | undefined {
  return textAt(node, "id") ?? textAt(node, "metadata", "id") ?? textAt(node, "metadata", "annotations", "id");
}
