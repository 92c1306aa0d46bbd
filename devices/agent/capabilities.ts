import { existsSync, readFileSync, statfsSync } from "node:fs";
import { arch, availableParallelism, hostname, totalmem } from "node:os";
import * as z from "zod";
import { type ReportedCapabilities, reportedCapabilitiesSchema } from "../../functions/margo/reports.ts";
import { anyFields, decode, maybe } from "../../functions/validation/decode.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { decodeText, parseNode } from "../../functions/yaml/parse.ts";
import { own, toValue } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import type { Release } from "../installers/installer.ts";

const ARCHITECTURES = { x64: "amd64", arm64: "arm64", arm: "arm" };
const additionsSchema = z.strictObject({ properties: maybe(anyFields), labels: maybe(anyFields) });

/** What the agent finds of the device, with what a file adds or corrects. The id is filled in once it is known. */
export function findCapabilities(
  types: readonly Release["type"][],
  stateFolder: string,
  file: string | undefined,
): ReportedCapabilities {
  const { blocks, bsize } = statfsSync(stateFolder);
  const found = {
    id: "unknown",
    vendor: firmwareText("sys_vendor") ?? "unknown",
    modelNumber: firmwareText("product_name") ?? "unknown",
    serialNumber: firmwareText("product_serial") ?? hostname(),
    cpus: [{ cores: availableParallelism(), architecture: own(ARCHITECTURES, arch()) }],
    memory: `${Math.floor(totalmem() / 2 ** 20)}Mi`,
    storage: `${Math.floor((blocks * bsize) / 2 ** 30)}Gi`,
    otelCollector: false,
    ...(types.length > 0 && { supportedRuntimes: ["oci"], supportedDeploymentTypes: types }),
  };
  if (file !== undefined && !existsSync(file)) throw fault("there is no such file", { file });
  const node = file === undefined ? undefined : parseNode(decodeText(readFileSync(file), file), file);
  const origin = originOf(file ?? "this device", node);
  const { properties, labels } = decode(additionsSchema, node ? toValue(node) : {}, origin);
  const plain = JSON.parse(JSON.stringify({ properties: { ...found, ...properties }, labels }));
  return decode(reportedCapabilitiesSchema, plain, origin);
}

function firmwareText(name: string): string | undefined {
  try {
    return readFileSync(`/sys/class/dmi/id/${name}`, "utf8").trim() || undefined;
  } catch {
    // Many boards have no such table, and only root may read the serial number.
    return undefined;
  }
}
