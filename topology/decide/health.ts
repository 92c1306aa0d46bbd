import { idOf } from "../../functions/krm/resource.ts";
import { problemsOf } from "../../support/problem.ts";
import { type Difference, differences, overlap } from "../merge/differences.ts";
import { documentsOf, kindOfId } from "../merge/documents.ts";
import { editedPaths, lastPublication, type Published, readBases, readManifests } from "../records/published.ts";
import type { Publication } from "../records/record.ts";
import { isDeploymentId } from "../stamping/ownership.ts";

/** An object as an agent lists it. An agent may move it to another namespace, so that is left out. */
export interface Listed {
  readonly group: string;
  readonly kind: string;
  readonly name: string;
}

/** What a cluster says of one commit. */
export interface Observation {
  readonly commit: string;
  readonly healthy: boolean;
  /** Since when, in milliseconds; undefined if it does not say. */
  readonly since: number | undefined;
  /** The agent has no such time, or moves it at each routine sync, so Topovar must time a soak itself. */
  readonly isSinceMoving?: boolean | undefined;
  /** What a sync agent says beyond the commit. A site's own report is about all of its workloads. */
  readonly agent?: AgentCoverage | undefined;
}

/** Which objects an agent's word is about. Undefined stands for all that it was given. */
export interface AgentCoverage {
  readonly name: string;
  readonly applied: readonly Listed[] | undefined;
  readonly checked: readonly Listed[] | undefined;
}

/** A cluster has said nothing that counts. */
export interface Unknown {
  readonly healthy?: undefined;
  readonly reason: string;
  /** Something there is not healthy now, though it has not failed. */
  readonly breaksSoak?: boolean | undefined;
}

/** A cluster's health on one change. */
export type Health = Known | Unknown;

interface Known extends Pick<Observation, "healthy" | "since" | "isSinceMoving"> {
  /** It was said of this workload alone, and not of all that the cluster runs. */
  readonly isOfWorkload?: boolean | undefined;
}

export const SILENT: Unknown = { reason: "no health is reported" };
/** Agents leave hooks and some other kinds out of their lists, but never these. */
const RUNNING_KINDS = ["Deployment", "StatefulSet", "DaemonSet", "HelmRelease"];

/** What an observation says of the workload that has these objects. A removal has none. */
export function healthOf(observation: Observation, objects: readonly string[]): Health {
  const { agent, healthy, since, isSinceMoving } = observation;
  const health = { healthy, since, isSinceMoving };
  if (!agent || objects.length === 0) return health;
  const forAgent = objects.filter((id) => !isDeploymentId(id) && !id.startsWith("Component/"));
  const running = runningIn(forAgent);
  if (running.length === 0 && objects.some(isDeploymentId))
    return { reason: `${agent.name} does not read margo/, where this workload's software is` };
  if (!healthy) return health;
  const others = forAgent.filter((id) => kindOfId(id) !== "Namespace");
  const covers = (listed: readonly Listed[] | undefined): boolean =>
    running.length > 0 ? running.every(isAmong(listed)) : (others.length > 0 ? others : forAgent).some(isAmong(listed));
  if (!covers(agent.applied)) return { reason: `${agent.name} has not applied all of this workload` };
  if (covers(agent.checked)) return health;
  return {
    reason: `${agent.name} does not check all of this workload's health; set spec.wait, or list each ${kindOfId(running[0] ?? "object")} in spec.healthChecks`,
  };
}

export function runningIn(objects: readonly string[]): string[] {
  return objects.filter((id) => RUNNING_KINDS.includes(kindOfId(id)));
}

function isAmong(listed: readonly Listed[] | undefined): (id: string) => boolean {
  const keys = new Set(listed?.map((each) => idOf({ ...each, version: "", namespace: "" })));
  return (id) => !listed || keys.has(id.replace(/\/.*\//, "/"));
}

/** Whether the tree that a cluster reports holds the change that `stamp` marks. */
export async function holdsChange(reported: Published, stamp: Publication): Promise<boolean> {
  const found = lastPublication(reported, stamp.workload);
  // The time tells this change from an earlier one to the same content.
  if (found?.digest !== stamp.digest || found.writtenAt !== stamp.writtenAt) return false;
  const present = reported.workloads.get(stamp.workload);
  if (!present?.record || editedPaths(present).length === 0) return true;
  try {
    const { tree } = reported;
    const { files, previousFiles = {} } = present.record;
    const rendered = documentsOf(await readBases(tree, stamp.workload, files));
    const changes = differences(documentsOf(await readBases(tree, stamp.workload, previousFiles)), rendered);
    const edits = differences(rendered, documentsOf(await readManifests(tree, present)));
    return !changes.some((change) => edits.some((edit) => overrides(edit, change)));
  } catch (error) {
    return problemsOf(error).length === 0;
  }
}

/** An edit inside a resource that the change added leaves the change standing. */
function overrides(edit: Difference, change: Difference): boolean {
  return edit.id === change.id && (edit.field === "" || (change.field !== "" && overlap(edit.field, change.field)));
}
