import type { ReportedCapabilities } from "../../functions/margo/reports.ts";
import type { Document, Position, Tracked } from "./state.ts";

/** All that a device is to run. Every document has been checked against its digest. */
export interface Desired {
  readonly position: Position;
  readonly deployments: readonly (Document & { readonly id: string; readonly name?: string })[];
}

/** Where an agent gets its deployments, and where it reports. Failures are `Fault`s. */
export interface Source {
  /** Undefined if there is nothing new since `position`. `held` are the documents that need not be fetched again. */
  pull(position: Position | undefined, held: readonly Document[]): Promise<Desired | undefined>;
  /** The device's id, unless the user gives one. Undefined if the source cannot tell yet. */
  deviceId(position: Position | undefined): string | undefined;
  /** It may also list the deployments of a gateway's other children. */
  readonly mayListOthers: boolean;
  /** Resolves once the source has acknowledged all of it. A source that takes no reports has no such method. */
  readonly report?: ((news: News) => Promise<void>) | undefined;
}

export interface News {
  readonly position: Position;
  readonly capabilities: ReportedCapabilities | undefined;
  readonly deviceId: string;
  readonly deployments: readonly Tracked[];
}
