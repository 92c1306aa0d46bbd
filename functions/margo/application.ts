import * as z from "zod";
import type { Problem } from "../../support/problem.ts";
import { Fault, fault, type Origin, problem, within } from "../../support/problem.ts";
import { isNear, suggest } from "../../support/wording.ts";
import { anyFields, decode, maybe, text } from "../validation/decode.ts";
import { type Collection, get, itemsOf, type Node } from "../yaml/tree.ts";
import { type Fields, toNode, toValue, type Value } from "../yaml/value.ts";
import { type Constraints, capacitySchema, constraintsSchema } from "./constraints.ts";
import { type Parameter, parametersSchema, readParameters, requireKnown, unknownRules } from "./parameters.ts";

export const PROFILE_TYPES = ["helm", "compose", "custom"] as const;
export type ProfileType = (typeof PROFILE_TYPES)[number];

/** The name that a profile type has today, whichever dialect spelled it. */
export function profileType(name: string): string {
  return name === "helm.v3" ? "helm" : name === "docker-compose" ? "compose" : name;
}

export const profileTypeSchema: z.ZodType<ProfileType> = z.preprocess(
  (name) => (typeof name === "string" ? profileType(name) : name),
  z.enum(PROFILE_TYPES),
);

const partsSchema = maybe(z.array(anyFields));
const requiredResourcesSchema = capacitySchema.extend({ peripherals: partsSchema, interfaces: partsSchema });

const applicationSchema = parametersSchema.extend({
  kind: maybe(z.enum(["ApplicationDescription", "application", "Application"])),
  id: maybe(text()),
  metadata: z.object({
    id: maybe(text()),
    name: maybe(text()),
    version: maybe(text()),
    description: maybe(text()),
    catalog: maybe(z.object({ organization: maybe(z.array(z.object({ name: maybe(text()) }))) })),
  }),
  deploymentProfiles: z
    .array(
      z.object({
        type: text(),
        id: maybe(text()),
        components: z.array(z.object({ name: text(z.string().min(1)), properties: anyFields })).min(1),
        deviceConstraints: maybe(constraintsSchema),
        requiredResources: maybe(requiredResourcesSchema),
      }),
    )
    .min(1),
});

export interface Profile {
  readonly type: ProfileType;
  readonly id: string | undefined;
  readonly components: readonly string[];
  readonly constraints: Constraints | undefined;
  /** The constraints as a deployment carries them. */
  readonly constraintsNode: Node | undefined;
  readonly node: Collection;
  readonly origin: Origin;
}

/** A `margo.yaml`, whichever dialect it was written in. */
export interface Application {
  readonly id: string;
  readonly version: string | undefined;
  readonly description: string | undefined;
  readonly vendor: string | undefined;
  readonly profiles: readonly Profile[];
  readonly parameters: readonly Parameter[];
  /** About what the file says to no effect. */
  readonly warnings: readonly Problem[];
}

/** Real files mix the dialects, so each field is read for what it is and `apiVersion` is not consulted. */
export function readApplication(node: Node | undefined, origin: Origin): Application {
  if (!node) throw fault("this file is empty; describe the application in it, or remove it", origin);
  const description = decode(applicationSchema, toValue(node), origin);
  const { metadata } = description;
  const id = description.id ?? metadata.id;
  if (!id) throw fault("the application has no id; add one, such as com-example-app", within(origin, "id"));

  const nodes = itemsOf(get(node, "deploymentProfiles"));
  const unknownProfiles: Problem[] = [];
  const profiles = description.deploymentProfiles.flatMap((profile, index): Profile | [] => {
    const converted = profile.requiredResources && asConstraints(profile.requiredResources);
    const components = profile.components.map(({ name }) => name);
    const at = within(origin, "deploymentProfiles", index);
    const type = PROFILE_TYPES.find((each) => each === profileType(profile.type));
    if (!type) {
      const message = `no device runs the type "${profile.type}"; ${suggest(profile.type, PROFILE_TYPES)}`;
      // Passing over a misspelt profile would quietly deploy another one.
      if (PROFILE_TYPES.some((each) => isNear(profile.type.toLowerCase(), each)))
        throw fault(message, within(at, "type"));
      unknownProfiles.push(problem(message, within(at, "type")));
      return [];
    }
    const repeated = components.findIndex((name, position) => components.indexOf(name) < position);
    if (repeated >= 0) throw fault("two components have this name", within(at, "components", repeated, "name"));
    return {
      type,
      id: profile.id,
      components,
      constraints: profile.deviceConstraints ?? (converted && constraintsSchema.parse(converted)),
      constraintsNode: profile.deviceConstraints
        ? get(nodes[index], "deviceConstraints")
        : converted && toNode(converted),
      node: nodes[index] as Collection,
      origin: at,
    };
  });

  if (profiles.length === 0) throw new Fault(unknownProfiles);

  const parameters = readParameters(description, origin);
  const components = description.deploymentProfiles.flatMap((profile) => profile.components.map(({ name }) => name));
  for (const { targets, origin } of parameters) {
    for (const [index, target] of targets.entries()) {
      const at = within(origin, "targets", index, "components");
      for (const name of target.components) requireKnown("component", name, components, at);
    }
  }
  const vendor = metadata.catalog?.organization?.[0]?.name;
  return {
    id,
    version: metadata.version,
    description: metadata.description,
    vendor,
    profiles,
    parameters,
    warnings: [...unknownProfiles, ...unknownRules(node, origin)],
  };
}

/** Says what the older `requiredResources` says in the terms of `deviceConstraints`. */
function asConstraints({ peripherals, interfaces, ...capacity }: z.infer<typeof requiredResourcesSchema>): Fields {
  const having = (key: string, parts: readonly Fields[] = []): Value[] =>
    parts.map((part) => ({
      key,
      operator: "ContainsAll",
      itemSelector: {
        matchExpressions: Object.entries(part).map(([field, value]) => ({
          key: `/${field}`,
          operator: "In",
          values: [value],
        })),
      },
    }));
  const matchExpressions = [...having("/peripherals", peripherals), ...having("/interfaces", interfaces)];
  return {
    ...(Object.keys(capacity).length > 0 && { capacityRequirements: JSON.parse(JSON.stringify(capacity)) }),
    ...(matchExpressions.length > 0 && { eligibilityRules: [{ propertySelector: { matchExpressions } }] }),
  };
}
