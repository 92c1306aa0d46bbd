import * as z from "zod";
import { fault } from "../../support/problem.ts";
import { decode, maybe, text } from "../validation/decode.ts";
import { originOf } from "../yaml/origin.ts";
import { parseNode } from "../yaml/parse.ts";
import { entriesOf, get, itemsOf, type Node, textAt } from "../yaml/tree.ts";
import { toValue } from "../yaml/value.ts";
import { profileType } from "./application.ts";
import { type Constraints, constraintsSchema } from "./constraints.ts";
import { deploymentId } from "./formats.ts";

/** Margo asks for a UUID. Any id is taken that is safe in a URL and in a file's name. */
export const DEPLOYMENT_ID = /^[A-Za-z0-9][\w.-]{0,127}$/;

const optionalText = maybe(text());
const componentSchema = z.object({
  name: text(z.string().min(1)),
  properties: z.object({
    repository: optionalText,
    revision: optionalText,
    packageLocation: optionalText,
    keyLocation: optionalText,
    wait: maybe(text(z.string().regex(/^(?:true|false)$/i, "this must be true or false"))),
    timeout: maybe(text(z.string().regex(/^(?:\d+[hms])+$/, "this must be a duration such as 8m30s"))),
  }),
});
const targetSchema = z.object({ pointer: text(), components: z.array(text()) });
const deploymentSchema = z.object({
  metadata: z.object({ name: optionalText, namespace: optionalText, deviceId: optionalText }),
  spec: z.object({
    deploymentProfile: z.object({
      type: text(),
      components: z
        .array(componentSchema)
        .min(1)
        .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "two components have one name"),
      deviceConstraints: maybe(constraintsSchema),
    }),
    parameters: maybe(z.record(z.string(), z.object({ targets: z.array(targetSchema) }))),
  }),
});

export type Component = z.infer<typeof componentSchema>;

/** An `ApplicationDeployment` as a device gets it, in whichever format. */
export interface Deployment {
  /** Margo's API may give the id beside the document, and not in it. */
  readonly id: string | undefined;
  readonly name: string | undefined;
  readonly namespace: string | undefined;
  readonly deviceId: string | undefined;
  /** It is in the format `v1-rc3`. */
  readonly isCurrent: boolean;
  readonly type: string;
  readonly components: readonly Component[];
  readonly constraints: Constraints | undefined;
  readonly node: Node;
}

export function readDeployment(written: string, file: string): Deployment {
  const node = parseNode(written, file);
  if (!node) throw fault("this file is empty; restore it, or remove it", { file });
  const { metadata, spec } = decode(deploymentSchema, toValue(node), originOf(file, node));
  const { type, components, deviceConstraints } = spec.deploymentProfile;
  return {
    id: deploymentId(node),
    name: metadata.name,
    namespace: metadata.namespace,
    deviceId: metadata.deviceId,
    isCurrent: get(node, "id") !== undefined && get(node, "apiVersion") === undefined,
    type: profileType(type),
    components,
    constraints: deviceConstraints,
    node,
  };
}

/** A parameter's value, and one place in a component where it goes. */
export interface Setting {
  readonly parameter: string;
  readonly pointer: string;
  readonly value: Node;
}

export function settingsOf(deployment: Node, component: string): Setting[] {
  return entriesOf(get(deployment, "spec", "parameters")).flatMap(({ key, value: parameter }) => {
    const value = get(parameter, "value");
    const targets = itemsOf(get(parameter, "targets")).filter((target) =>
      itemsOf(get(target, "components")).some((name) => textAt(name) === component),
    );
    return value ? targets.map((target) => ({ parameter: key, pointer: textAt(target, "pointer") ?? "", value })) : [];
  });
}
