import { contradictions } from "../../functions/margo/contradictions.ts";
import { errorOf, gatewayOf, type ReportedCapabilities } from "../../functions/margo/reports.ts";
import { type Problem, problem, within } from "../../support/problem.ts";
import { shorten } from "../../support/wording.ts";
import { type Health, holdsChange, runningIn, SILENT } from "../../topology/decide/health.ts";
import { deviceIdOf } from "../../topology/fleet/devices.ts";
import { MARGO, margoFile } from "../../topology/fleet/repository.ts";
import { kindOfId } from "../../topology/merge/documents.ts";
import type { DeviceState, RecordedStatus } from "../../topology/records/devices.ts";
import type { Published } from "../../topology/records/published.ts";
import { ABSENT, type Publication, type WorkloadRecord } from "../../topology/records/record.ts";
import { STATE_BRANCH } from "../../topology/records/state.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { DeviceReport } from "../report/report.ts";

const MAX_MESSAGE = 500;

/** A device's health on a workload's last change. A report counts only for the very content that is published now. */
export async function deviceHealth(device: DeviceState, published: Published, change: Publication): Promise<Health> {
  const { workload } = change;
  const own = device.deployments.filter((each) => each.workload === workload);
  if (change.digest === ABSENT) return removalHealth(own.flatMap(({ observed }) => observed ?? []));
  const blob = published.tree.files.get(margoFile(workload));
  // A HelmRelease beside a deployment is that same deployment, as margo-to-flux writes it for clusters that run Flux.
  const elsewhere = runningIn(published.workloads.get(workload)?.record?.objects ?? []).filter(
    (id) => kindOfId(id) !== "HelmRelease",
  );
  if (!blob || elsewhere.length > 0)
    return { reason: "a Margo agent does not read kubernetes/, where this workload's software is" };
  if (!(await holdsChange(published, change))) return { reason: "a hand edit overrides this change" };
  // A workload that was renamed has the same content under its new name.
  const observed = device.deployments.find((each) => each.observed?.blob === blob)?.observed;
  if (observed) return healthIn(observed, "installed");
  return own.some((each) => each.observed) ? { reason: "the device has not reported on this change yet" } : SILENT;
}

function removalHealth(reports: readonly RecordedStatus[]): Health {
  const telling = reports.find(({ status }) => status.state !== "removed") ?? reports.at(-1);
  if (!telling) return { reason: "the device has never reported this workload, so it cannot try its removal" };
  const isOfRemoval = telling.status.state === "removed" || telling.blob === null;
  return isOfRemoval ? healthIn(telling, "removed") : { reason: "the device has not removed it yet" };
}

function healthIn({ status: { state }, since }: RecordedStatus, wanted: "installed" | "removed"): Health {
  if (state !== wanted && state !== "failed") return { reason: `the device reports it as ${state}`, breaksSoak: true };
  return { healthy: state === wanted, since: Date.parse(since), isOfWorkload: true };
}

/** What `status` shows of a device, and what it warns of. */
export function describeDevice(
  cluster: Cluster,
  device: DeviceState,
  published: Published,
): { report: DeviceReport; warnings: Problem[] } {
  // The merge bases in .topovar/ may hold earlier content, so only margo/ tells what is published.
  const blobs = new Set([...published.tree.files].flatMap(([path, blob]) => (path.startsWith(MARGO) ? blob : [])));
  const deployments = device.deployments.flatMap(({ id, workload, observed }) => {
    if (!observed || observed.status.state === "removed") return [];
    const { state } = observed.status;
    const isCurrent = observed.blob === null || blobs.has(observed.blob ?? "none");
    return {
      id,
      workload,
      state,
      since: observed.since,
      isCurrent,
      error: errorText(observed, isCurrent, published.workloads.get(workload)?.record),
    };
  });
  const capabilities = capabilitiesOf(cluster, device);
  const differences = capabilities ? contradictions(cluster.spec.margo, capabilities) : [];
  return {
    report: { cluster: cluster.name, manifestVersion: device.manifest?.version, deployments, capabilities },
    warnings: differences.map((message) => problem(message, within(cluster.origin, "spec", "margo"))),
  };
}

/** Helm and Compose may quote any value in an error, and a status ends up in the logs of CI. */
function errorText(
  observed: RecordedStatus,
  isCurrent: boolean,
  record: WorkloadRecord | undefined,
): string | undefined {
  const error = errorOf(observed);
  if (!error) return undefined;
  // The record says only whether the present content has secrets.
  if (!isCurrent) return `hidden, since it is about other content; it is on the branch ${STATE_BRANCH}`;
  if (record?.sensitiveInputs?.length || record?.sensitiveFields?.length)
    return `hidden, since the workload has secrets; it is on the branch ${STATE_BRANCH}`;
  return shorten([error.source, error.message || error.code].filter(Boolean).join(": "), MAX_MESSAGE);
}

/** A device that stands alone may know itself by another id than its Cluster's. */
function capabilitiesOf(cluster: Cluster, { capabilities }: DeviceState): ReportedCapabilities | undefined {
  const id = deviceIdOf(cluster);
  const own = capabilities.find(({ properties }) => properties.id === id);
  return (
    own ?? (capabilities.length === 1 && !gatewayOf(id) && !cluster.spec.margo?.clientId ? capabilities[0] : undefined)
  );
}
