import type { Cluster } from "../schema/resources.ts";

export function deviceIdOf({ name, spec }: Cluster): string {
  return spec.margo?.deviceId ?? name;
}

/** The id in the certificate with which the device, or its gateway, calls Margo's API. */
export function clientIdOf({ name, spec }: Cluster): string {
  return spec.margo?.clientId ?? name;
}

/** Its health is what it reports as a Margo device, which is kept on the state branch. */
export function hasMargoHealth({ spec }: Cluster): boolean {
  return spec.health?.agent === "margo";
}
