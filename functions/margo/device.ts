import * as z from "zod";
import { fault } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import { maybe, text } from "../validation/decode.ts";
import { type Application, type Profile, profileType, profileTypeSchema } from "./application.ts";
import { anyCapabilitiesSchema } from "./capabilities.ts";
import { unmetConstraint } from "./constraints.ts";
import { FORMAT_NAMES } from "./formats.ts";

export const deviceSchema = z.strictObject({
  profiles: maybe(z.array(profileTypeSchema).min(1)).describe(
    "The deployment profiles that it runs; [helm] by default. Without helm it is a standalone device and gets no kubernetes/ folder.",
  ),
  format: maybe(z.enum(FORMAT_NAMES)).describe(
    "The ApplicationDeployment format that its agent reads; application.margo.org/v1alpha1 by default.",
  ),
  deviceId: maybe(
    text(
      z
        .string()
        .regex(/^[\w.~-]+(\/[\w.~-]+)*(\/\*)?$/, "use letters, digits and ._~- with / between a gateway and its child"),
    ),
  ).describe("Its Margo device id; the cluster's name by default."),
  capabilities: anyCapabilitiesSchema
    .optional()
    .describe("Its DeviceCapabilities document. Without one, the device itself checks each profile's constraints."),
});

export type Device = z.infer<typeof deviceSchema>;

export function runsKubernetes(device: Device | undefined): boolean {
  return device?.profiles?.includes("helm") ?? true;
}

/** The first profile that fits the device, among those of the `wanted` type or id if one is named. */
export function chooseProfile({ profiles }: Application, device: Device, wanted: string | undefined): Profile {
  const candidates = profiles.filter(({ id, type }) => !wanted || id === wanted || type === profileType(wanted));
  if (candidates.length === 0) {
    const names = new Set(profiles.flatMap(({ id, type }) => (id ? [type, id] : [type])));
    throw fault(`the application has no profile "${wanted}"; ${suggest(wanted ?? "", names)}`);
  }
  const chosen = candidates.find((profile) => misfit(profile, device) === undefined);
  if (chosen) return chosen;
  const reasons = candidates.map((profile) => `${profile.id ?? profile.type}: ${misfit(profile, device)}`);
  throw fault(`no deployment profile fits (${reasons.join("; ")}); change the selector or the cluster's spec.margo`);
}

/** Why a profile is not for this device; undefined if it is. */
export function misfit(
  { type, constraints }: Profile,
  { profiles = ["helm"], capabilities }: Device,
): string | undefined {
  if (!profiles.includes(type)) return `the cluster runs only ${profiles.join(" and ")}`;
  const reported = capabilities?.properties.supportedDeploymentTypes;
  if (reported && !reported.map(profileType).includes(type))
    return "it is not in the device's supportedDeploymentTypes";
  return capabilities && constraints && unmetConstraint(constraints, capabilities);
}
