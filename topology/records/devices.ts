import * as z from "zod";
import { reportedCapabilitiesSchema, type Status, statusSchema } from "../../functions/margo/reports.ts";
import { compareText } from "../../support/collections.ts";
import type { Content, Tree } from "./history.ts";
import { parseStored } from "./record.ts";
import { readStateFiles, stateContents } from "./state.ts";

// What a Margo device has been given and what it has reported. Content is named by its git blob, and never copied here.

const DEVICE_FORMAT = 1;
/** For each deployment, how many of its contents a late report can still be matched with. */
const MAX_REVISIONS = 20;
/** How many deployments are remembered after they have left the manifest. */
const MAX_WITHDRAWN = 50;

/** Null where the manifest lacked the deployment. */
const blobSchema = z.string().nullable();

const manifestSchema = z.object({
  version: z.int().min(1),
  /** Of the client's whole list of deployments, which for a gateway has those of other clusters too. */
  digest: z.string(),
  /** The clusters that those came from. */
  clusters: z.array(z.string()),
});

const observedSchema = statusSchema.extend({
  manifestVersion: z.int().optional(),
  /** The content that the report is about. It is left out if that is not known. */
  blob: blobSchema.optional(),
  reportedAt: z.iso.datetime(),
  /** When this state began, on this content. */
  since: z.iso.datetime(),
});

const deploymentSchema = z.object({
  id: z.string(),
  workload: z.string(),
  /** What it was in the manifests from `first` to `last`, oldest first. */
  revisions: z.array(z.object({ first: z.int(), last: z.int(), blob: blobSchema })),
  observed: observedSchema.optional(),
});

const deviceSchema = z.object({
  format: z.literal(DEVICE_FORMAT),
  /** The branch and directory that the manifest was made from. */
  folder: z.string().optional(),
  manifest: manifestSchema.optional(),
  deployments: z.array(deploymentSchema),
  capabilities: z.array(reportedCapabilitiesSchema),
});

export type DeviceState = z.infer<typeof deviceSchema>;
export type RecordedManifest = z.infer<typeof manifestSchema>;
export type RecordedStatus = z.infer<typeof observedSchema>;
export type RecordedDeployment = z.infer<typeof deploymentSchema>;

export const NEW_DEVICE: DeviceState = { format: DEVICE_FORMAT, deployments: [], capabilities: [] };

export interface DeploymentName {
  readonly id: string;
  readonly workload: string;
}

/** A status as it arrived. Through a server it names a manifest; an agent that pulls from git knows the blob itself. */
export interface Received extends Status {
  readonly manifestVersion?: number | undefined;
  readonly blob?: string | null | undefined;
  readonly reportedAt: string;
}

/** `names` are the cluster's name and its former names. */
export async function readDevice(state: Tree, names: readonly string[]): Promise<DeviceState | undefined> {
  const parse = (text: string): DeviceState => parseStored(deviceSchema, DEVICE_FORMAT, text);
  return (await readStateFiles(state, "devices", names, parse))[0];
}

export function deviceContents(names: readonly string[], device: DeviceState): Map<string, Content> {
  return stateContents("devices", names, device);
}

/** The state once this manifest is served. `held` are the cluster's own deployments in it. */
export function withManifest(
  device: DeviceState,
  folder: string,
  manifest: RecordedManifest,
  held: readonly (DeploymentName & { readonly blob: string })[],
): DeviceState {
  const { version } = manifest;
  const revised = ({ revisions }: RecordedDeployment, blob: string | null): RecordedDeployment["revisions"] => {
    const latest = revisions.at(-1);
    // After a gap, as a restored backup leaves, nothing is known of the versions between.
    if (latest?.blob === blob && latest.last >= version - 1) return revisions.with(-1, { ...latest, last: version });
    return [...revisions, { first: version, last: version, blob }].slice(-MAX_REVISIONS);
  };
  const withdrawn = device.deployments
    .filter(({ id }) => !held.some((each) => each.id === id))
    .map((each) => ({ ...each, revisions: revised(each, null) }));
  const present = held.map(({ id, workload, blob }) => {
    const known = deploymentIn(device, { id, workload });
    return { ...known, workload, revisions: revised(known, blob) };
  });
  return { ...device, folder, manifest, deployments: [...withdrawn.slice(-MAX_WITHDRAWN), ...present] };
}

/** The state with a report in it, unless that has been overtaken by the one that is there. */
export function withStatus(device: DeviceState, name: DeploymentName, received: Received): DeviceState {
  const known = deploymentIn(device, name);
  const { manifestVersion: version = 0, reportedAt, status } = received;
  const blob =
    "blob" in received
      ? received.blob
      : known.revisions.find(({ first, last }) => first <= version && version <= last)?.blob;
  const { observed: before } = known;
  if (before && isOvertaken(received, before)) return device;
  const goesOn = before?.status.state === status.state && before.blob === blob;
  const observed = { ...received, blob, since: goesOn ? before.since : reportedAt };
  const updated = { ...known, workload: name.workload, observed };
  const at = device.deployments.indexOf(known);
  return { ...device, deployments: at < 0 ? [...device.deployments, updated] : device.deployments.with(at, updated) };
}

/** Reports have no sequence, and may reach two servers. The manifest's version orders them, and then the time of arrival. */
function isOvertaken({ manifestVersion, reportedAt }: Received, before: RecordedStatus): boolean {
  if (manifestVersion === undefined || before.manifestVersion === undefined) return false;
  // A version that was never served must not silence the true ones after it.
  const isOrdered = manifestVersion > 0 && before.blob !== undefined && manifestVersion !== before.manifestVersion;
  return isOrdered ? manifestVersion < before.manifestVersion : reportedAt < before.reportedAt;
}

/** Without a document, the device of this id is forgotten. */
export function withCapabilities(
  device: DeviceState,
  deviceId: string,
  document: DeviceState["capabilities"][number] | undefined,
): DeviceState {
  const others = device.capabilities.filter(({ properties }) => properties.id !== deviceId);
  const capabilities = document ? [...others, document] : others;
  return { ...device, capabilities: capabilities.sort((a, b) => compareText(a.properties.id, b.properties.id)) };
}

function deploymentIn({ deployments }: DeviceState, name: DeploymentName): RecordedDeployment {
  return deployments.find(({ id }) => id === name.id) ?? { ...name, revisions: [] };
}
