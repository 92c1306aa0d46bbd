import { isDeepStrictEqual } from "node:util";
import { type Problem, problemsOf } from "../../support/problem.ts";
import { deviceIdOf } from "../../topology/fleet/devices.ts";
import { type DeviceState, withCapabilities, withManifest, withStatus } from "../../topology/records/devices.ts";
import { folderName, isBlank, type Reading } from "./branch-reader.ts";
import type { Client } from "./client.ts";
import type { Report } from "./inbox.ts";
import type { Manifest } from "./manifest.ts";
import { type ClusterIndex, nextManifest } from "./next-manifest.ts";

/** What must be recorded for one client, and what follows once it has been. */
export interface Plan {
  readonly client: Client;
  readonly readings: readonly Reading[];
  /** Undefined for the reasons in `problems`. */
  readonly manifest: Manifest | undefined;
  readonly problems: readonly Problem[];
  /** The new state of each cluster whose state changes. */
  readonly changes: ReadonlyMap<Reading, DeviceState>;
  /** The reports that are done with. */
  readonly reports: readonly Report[];
}

type Devices = Map<Reading, DeviceState>;

/** Reports are recorded even while no manifest can be made. */
export function planFor(client: Client, readings: readonly Reading[], index: ClusterIndex): Plan {
  const devices: Devices = new Map(
    readings.flatMap((each) => (each.device && !isBlank(each) ? [[each, each.device]] : [])),
  );
  let manifest: Manifest | undefined;
  let problems: readonly Problem[] = [];
  try {
    manifest = nextManifest(client, readings, index);
    recordManifest(devices, manifest);
  } catch (error) {
    problems = problemsOf(error);
  }
  const isAllRead = readings.every(({ device }) => device);
  const reports = client.inbox.reports.filter((report) =>
    report.kind === "status"
      ? recordStatus(devices, report) || (isAllRead && manifest !== undefined)
      : isAllRead && recordCapabilities(devices, report),
  );
  const changes = new Map([...devices].filter(([reading, device]) => !isDeepStrictEqual(reading.device, device)));
  return { client, readings, manifest, problems, changes, reports };
}

/** Each of a gateway's children records every version, so the sequence goes on whichever of them stay. */
function recordManifest(devices: Devices, { version, digest, clusters }: Manifest): void {
  for (const [reading, device] of devices) {
    const { cluster, folder } = reading;
    devices.set(reading, withManifest(device, folderName(cluster), { version, digest, clusters }, folder.deployments));
  }
}

/** False if no cluster in sight has had the deployment. */
function recordStatus(devices: Devices, { id, received }: Report & { kind: "status" }): boolean {
  const holders = [...devices].flatMap(([reading, device]) => {
    const deployment = device.deployments.find((each) => each.id === id);
    return deployment ? { reading, device, deployment } : [];
  });
  for (const { reading, device, deployment } of holders) devices.set(reading, withStatus(device, deployment, received));
  return holders.length > 0;
}

/** The first cluster keeps the capabilities of devices that are no cluster, such as the gateway itself. */
function recordCapabilities(devices: Devices, { id, document }: Report & { kind: "capabilities" }): boolean {
  const readings = [...devices.keys()];
  const keeper = readings.find(({ cluster }) => deviceIdOf(cluster) === id) ?? readings[0];
  for (const [reading, device] of devices)
    devices.set(reading, withCapabilities(device, id, reading === keeper ? document : undefined));
  return keeper !== undefined;
}
