import type { Problem } from "../../support/problem.ts";
import type { Health, Unknown } from "../../topology/decide/health.ts";
import type { DeviceReport } from "../report/report.ts";

/** `problems` says why. */
export const UNREADABLE: Unknown = { reason: "its health cannot be read", breaksSoak: true };

export interface Observed {
  /** Each cluster's health on what is published, by the id of the proposal. */
  readonly health: Map<string, Health>;
  /** Why a cluster's health is unknown, by its name. */
  readonly problems: Map<string, readonly Problem[]>;
  /** For a status: what each Margo device has reported, by its cluster's name. */
  readonly devices: Map<string, { readonly report: DeviceReport; readonly warnings: readonly Problem[] }>;
}
