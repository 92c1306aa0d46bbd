import * as z from "zod";
import type { Component, Deployment } from "../../functions/margo/published.ts";
import { durationMs } from "../../support/durations.ts";

/** Helm's own default. */
const DEFAULT_TIMEOUT = "5m";

/** One component as Helm or Compose knows it. It is written down before it is made, so a kill cannot orphan it. */
export const releaseSchema = z.object({
  type: z.enum(["helm", "compose"]),
  component: z.string(),
  /** Of the Helm release, or of the Compose project. */
  name: z.string(),
  namespace: z.string().optional(),
  /** A digest of what it was installed from. It is left out until such an install has succeeded. */
  installedFrom: z.string().optional(),
  /** It has stopped since, and must be installed again. */
  needsRepair: z.boolean().optional(),
  /** The Compose services that it started. */
  services: z.array(z.string()).optional(),
  /** Since when its containers have been running, in milliseconds since 1970. */
  startedAt: z.number().optional(),
  /** After a crash, how long they must stay up to count as well. */
  probationMs: z.number().optional(),
});

export type Release = z.infer<typeof releaseSchema>;

/** Installs a release, and gives what it has learnt of it. */
export type Install = () => Promise<Pick<Release, "services" | "startedAt">>;

export interface Trouble {
  readonly message: string;
  /** The engine has already started it again. */
  readonly hasRestarted?: boolean;
}

/** Helm or Compose. Failures are `Fault`s. */
export interface Installer {
  /** Whether its program is on this device. */
  isAvailable(): Promise<boolean>;
  /**
   * Fetches and verifies all that the component needs, and changes nothing that runs. It gives the step that installs
   * it, which may be taken again after a failure or a kill.
   */
  prepare(deployment: Deployment, component: Component, release: Release): Promise<Install>;
  /** Undefined if nothing is wrong with a release that was installed. Throws if it cannot tell. */
  check(release: Release): Promise<Trouble | undefined>;
  /** How long a release must stay well before its install counts as a success. */
  readonly settleMs: number;
  /** It keeps volumes and data, and does nothing for a release that is not there. */
  remove(release: Release): Promise<void>;
}

export function waits({ properties }: Component): boolean {
  return properties.wait?.toLowerCase() !== "false";
}

export function timeoutSecondsOf({ properties }: Component): number {
  return Math.min(durationMs(properties.timeout ?? "") || durationMs(DEFAULT_TIMEOUT), durationMs("24h")) / 1000;
}
