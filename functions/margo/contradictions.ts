import { canonicalJson, isList, own, type Value } from "../yaml/value.ts";
import { architectureName, type Capabilities, describeCpus } from "./capabilities.ts";
import type { Device } from "./device.ts";
import { parseBytes } from "./quantity.ts";
import type { ReportedCapabilities } from "./reports.ts";

/** A device reports what its kernel and file system leave, which is a little less than what it was sold with. */
const USABLE_SHARE = 0.85;

/** Where a device has less than its Cluster says, or something else. Profiles were chosen on the Cluster's word. */
export function contradictions(device: Device | undefined, reported: ReportedCapabilities): string[] {
  const types = reported.properties.supportedDeploymentTypes;
  const unsupported = (device?.profiles ?? ["helm"]).filter((type) => types && !types.includes(type));
  const declared = device?.capabilities ?? { properties: {} };
  return [
    ...unsupported.map((type) => difference("the profile", type, types?.join(" and "))),
    ...missingCapacity(declared, reported),
    ...missingParts(declared, reported),
    ...otherTexts(declared, reported),
  ];
}

function missingCapacity({ properties: said }: Capabilities, { properties: has }: ReportedCapabilities): string[] {
  const missingCpus = said.cpus?.filter(
    ({ cores, architecture }) =>
      has.cpus?.some(
        (cpu) =>
          cpu.cores >= cores &&
          (!architecture || !cpu.architecture || architectureName(architecture) === cpu.architecture),
      ) === false,
  );
  const shortOf = (["memory", "storage"] as const).filter(
    (key) => (parseBytes(has[key] ?? "") ?? Infinity) < (parseBytes(said[key] ?? "") ?? 0) * USABLE_SHARE,
  );
  return [
    ...(missingCpus?.length ? [difference("CPU cores", describeCpus(missingCpus), describeCpus(has.cpus))] : []),
    ...shortOf.map((key) => difference(key, said[key], has[key])),
  ];
}

function missingParts({ properties: said }: Capabilities, { properties: has }: ReportedCapabilities): string[] {
  return (["peripherals", "interfaces"] as const).flatMap((key) => {
    const [parts, present] = [said[key], has[key]?.map(({ type }): string => type)];
    const types = isList(parts) ? parts.map((part) => String((part as { type?: Value } | null)?.type)) : [];
    const missing = types.filter((type) => present && !present.includes(type));
    return missing.length > 0 ? difference(key, missing.join(", "), present?.join(", ") || "none") : [];
  });
}

function otherTexts(said: Capabilities, has: ReportedCapabilities): string[] {
  const pairs = [
    ...(["vendor", "modelNumber", "serialNumber"] as const).map(
      (key) => [key, said.properties[key] as Value | undefined, has.properties[key]] as const,
    ),
    ...Object.entries(said.labels ?? {}).map(
      ([key, value]) => [`the label ${key}`, value, own(has.labels, key) ?? null] as const,
    ),
  ];
  return pairs.flatMap(([what, ours, theirs]) =>
    ours === undefined || String(ours) === String(theirs)
      ? []
      : difference(what, canonicalJson(ours), theirs === null ? "none" : canonicalJson(theirs)),
  );
}

function difference(what: string, said: string | undefined, has: string | undefined): string {
  return `the Cluster gives ${what} as ${said}, but the device reports ${has}`;
}
