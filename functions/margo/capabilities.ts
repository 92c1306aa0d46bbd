import * as z from "zod";
import { anyFields, maybe, number, text } from "../validation/decode.ts";
import { type Fields, isFields, isList, type Value } from "../yaml/value.ts";
import { parseBytes } from "./quantity.ts";

export const sizeSchema = text(
  z.string().refine((size) => parseBytes(size) !== undefined, "write a size such as 512Mi or 16Gi"),
);

const capabilitiesSchema = z.object({
  properties: z.looseObject({
    cpus: maybe(z.array(z.looseObject({ cores: number(), architecture: maybe(text()) }))),
    memory: maybe(sizeSchema),
    storage: maybe(sizeSchema),
    supportedDeploymentTypes: maybe(z.array(text())),
  }),
  labels: maybe(anyFields),
});

export type Capabilities = z.infer<typeof capabilitiesSchema>;

/** A DeviceCapabilities document of any dialect, read as the current one. An empty one says nothing. */
export const anyCapabilitiesSchema: z.ZodType<Capabilities | undefined> = z.preprocess(
  (document) => (isFields(document) ? modernize(document) : (document ?? undefined)),
  capabilitiesSchema.optional(),
);

function modernize(document: Fields): Fields | undefined {
  if (Object.keys(document).length === 0) return undefined;
  const properties = isFields(document.properties) ? document.properties : document;
  if (!isFields(properties.resources)) return { ...document, properties };
  const { cpu, ...flat } = { ...properties, ...properties.resources };
  const parts = (list: Value | undefined): Value => (isList(list) ? list.filter(isFields).map(modernPart) : []);
  const cpus = flat.cpus ?? (cpu === undefined ? [] : [cpu].flat());
  return {
    ...document,
    properties: { ...flat, cpus, peripherals: parts(flat.peripherals), interfaces: parts(flat.interfaces) },
  };
}

/** Early documents wrote `Wi-Fi` for `wifi`, and kept the manufacturer one level down. */
function modernPart(part: Fields): Fields {
  const details = isFields(part.properties) ? part.properties : {};
  return { ...details, ...part, type: String(part.type).toLowerCase().replace("-", "") };
}

export function describeCpus(cpus: Capabilities["properties"]["cpus"]): string {
  return cpus?.map((cpu) => `${cpu.cores} ${cpu.architecture ?? ""}`.trim()).join(", ") || "none";
}

export function architectureName(name: string): string {
  return /x86[_-]64|x64/i.test(name) ? "amd64" : name === "aarch64" ? "arm64" : name;
}
