import * as z from "zod";
import type { Observation, Unknown } from "../../topology/decide/health.ts";
import {
  conditionsSchema,
  type GetObject,
  latestTime,
  listedSchema,
  observationOf,
  optionalText as text,
} from "./agent.ts";

const revisionsSchema = z.object({ revision: text, revisions: z.array(z.string()).default([]) });
const applicationSchema = z.object({
  spec: z.object({ sources: z.array(z.object({ repoURL: z.string() })).default([]) }).optional(),
  status: z.object({
    sync: revisionsSchema.extend({ status: text }).optional(),
    health: z.object({ status: text, lastTransitionTime: text }).optional(),
    operationState: z.object({ phase: text, finishedAt: text, syncResult: revisionsSchema.optional() }).optional(),
    conditions: conditionsSchema,
    resources: z.array(listedSchema).default([]),
  }),
});

export async function observeArgo(get: GetObject, url: string): Promise<Observation | Unknown> {
  const { spec, status } = applicationSchema.safeParse(await get("argoproj.io/v1alpha1", "applications")).data ?? {};
  if (!status?.sync) return { reason: "Argo CD has not synced yet" };
  const { sync, health, operationState: operation, conditions } = status;
  const agent = { name: "Argo CD", applied: status.resources, checked: undefined };
  const source = spec?.sources.findIndex(({ repoURL }) => pathOf(repoURL) === pathOf(url)) ?? -1;
  /** An Application with several sources has a revision for each. Those of charts are no commits. */
  const revisionIn = ({ revision, revisions }: z.infer<typeof revisionsSchema>): string | undefined =>
    revisions[source] ?? revisions.find((each) => /^[0-9a-f]{40}$/.test(each)) ?? revision;

  if (operation?.phase === "Running" || operation?.phase === "Terminating")
    return { reason: "Argo CD is still syncing" };
  if (operation?.phase === "Failed" || operation?.phase === "Error") {
    const failedOn = (operation.syncResult && revisionIn(operation.syncResult)) ?? revisionIn(sync);
    if (failedOn === revisionIn(sync) || sync.status !== "Synced")
      return observationOf(failedOn, { healthy: false, since: latestTime(operation.finishedAt), agent });
  }
  const error = conditions.find(({ type }) => type?.endsWith("Error"));
  if (error && sync.status !== "Synced")
    return { reason: `Argo CD has a ${error.type}; see the Application's conditions` };
  // The revision is what was compared, so it is what runs only if the two were found the same.
  if (sync.status !== "Synced") return { reason: `Argo CD's sync status is ${sync.status}` };
  if (health?.status !== "Healthy" && health?.status !== "Degraded")
    return { reason: `Argo CD's health is ${health?.status ?? "Unknown"}`, breaksSoak: true };
  // Older releases do not say when the health last changed.
  const since = health.lastTransitionTime ? latestTime(health.lastTransitionTime, operation?.finishedAt) : undefined;
  return observationOf(revisionIn(sync), {
    healthy: health.status === "Healthy",
    since,
    isSinceMoving: since === undefined,
    agent,
  });
}

/** The cluster may reach the repository by another protocol or host name. */
function pathOf(url: string): string {
  return url.replace(/^(?:\w+:\/\/[^/]*|[^/:]*:)\/?/, "").replace(/(?:\.git)?\/*$/, "");
}
