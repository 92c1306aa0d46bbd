import * as z from "zod";
import { PROFILE_TYPES } from "./application.ts";

// What a device tells its fleet manager, as Margo 1.0.0-rc.3 defines it. Fields that it does not define are dropped.

/** Worst first: a deployment's state is the first that one of its components has. */
export const DEPLOYMENT_STATES = ["failed", "removing", "installing", "pending", "removed", "installed"] as const;
export type DeploymentState = (typeof DEPLOYMENT_STATES)[number];

export const DEVICE_ID = /^[\w.~-]+(?:\/[\w.~-]+)*$/;

const optionalText = z.string().optional();
const stateSchema = z.object({
  state: z.enum(DEPLOYMENT_STATES),
  error: z.object({ code: optionalText, source: optionalText, message: optionalText }).nullish(),
});

export const statusSchema = z.object({
  status: stateSchema,
  // Margo's reference agent writes an empty list as null.
  components: z.preprocess((list) => (list === null ? [] : list), z.array(stateSchema.extend({ name: z.string() }))),
});

export const statusReportSchema = statusSchema.extend({
  deploymentId: z.string(),
  deviceId: z.string().regex(DEVICE_ID).optional(),
  // Versions start at 1, but Margo's reference agent may report 0.
  adoptedManifestVersion: z.int().min(0),
});

export type Status = z.infer<typeof statusSchema>;
export type StatusReport = z.infer<typeof statusReportSchema>;
export type StatusError = NonNullable<Status["status"]["error"]>;

const peripheralSchema = z.object({
  type: z.enum(["gpu", "display", "camera", "microphone", "speaker"]),
  manufacturer: optionalText,
  model: optionalText,
});
const interfaceSchema = z.object({
  type: z.enum(["ethernet", "wifi", "cellular", "bluetooth", "usb", "canbus", "rs232"]),
});
const labelSchema = z.union([z.string(), z.number(), z.boolean(), z.array(z.string()), z.array(z.number())]);

export const reportedCapabilitiesSchema = z.object({
  properties: z.object({
    id: z.string().max(253).regex(DEVICE_ID),
    vendor: z.string(),
    modelNumber: z.string(),
    serialNumber: z.string(),
    cpus: z
      .array(z.object({ cores: z.number(), architecture: z.enum(["amd64", "arm64", "arm"]).optional() }))
      .optional(),
    memory: optionalText,
    storage: optionalText,
    peripherals: z.array(peripheralSchema).optional(),
    interfaces: z.array(interfaceSchema).optional(),
    otelCollector: z.boolean().optional(),
    supportedRuntimes: z
      .array(z.enum(["oci", "custom"]))
      .min(1)
      .optional(),
    supportedDeploymentTypes: z.array(z.enum(PROFILE_TYPES)).min(1).optional(),
  }),
  labels: z.record(z.string(), labelSchema).optional(),
});

export type ReportedCapabilities = z.infer<typeof reportedCapabilitiesSchema>;

/** The gateway that a child's id starts with; undefined for a device that stands alone. */
export function gatewayOf(deviceId: string): string | undefined {
  return /^[^/]+(?=\/)/.exec(deviceId)?.[0];
}

/** The deployment's own error, or else its first component's. Margo's examples write no error as empty fields. */
export function errorOf({ status, components }: Status): StatusError | undefined {
  return [status, ...components].map(({ error }) => error).find((error) => error?.message || error?.code) ?? undefined;
}
