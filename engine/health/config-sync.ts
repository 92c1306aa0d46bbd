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

const stageSchema = z
  .object({
    commit: text,
    errors: z.array(z.object({ code: text })).default([]),
    errorSummary: z.object({ totalCount: z.number().optional() }).optional(),
  })
  .optional();
const rootSyncSchema = z.object({
  spec: z.object({ override: z.object({ statusMode: text }).optional() }).optional(),
  status: z.object({
    lastSyncedCommit: text,
    conditions: conditionsSchema,
    source: stageSchema,
    rendering: stageSchema,
    sync: stageSchema,
  }),
});
const resourceGroupSchema = z.object({
  spec: z.object({ resources: z.array(listedSchema).default([]) }).optional(),
  status: z
    .object({ resourceStatuses: z.array(listedSchema.extend({ status: text, sourceHash: text })).default([]) })
    .optional(),
});

const FETCH_ERROR = "2004";
const NAME = "Config Sync";
const SYNCING: Unknown = { reason: `${NAME} is still syncing` };
const UNCHECKED: Unknown = { reason: `${NAME} reports on no resource; set spec.override.statusMode to enabled` };

export async function observeConfigSync(get: GetObject): Promise<Observation | Unknown> {
  const { spec, status } = rootSyncSchema.safeParse(await get("configsync.gke.io/v1beta1", "rootsyncs")).data ?? {};
  const syncing = status?.conditions.find(({ type }) => type === "Syncing");
  const since = latestTime(syncing?.lastTransitionTime);
  if (status?.source?.errors.some(({ code }) => code === FETCH_ERROR))
    return { reason: `${NAME} cannot fetch the repository` };
  const broken = [status?.source, status?.rendering, status?.sync].find(
    (each) => each?.errors.length || each?.errorSummary?.totalCount,
  );
  if (broken)
    return observationOf(broken.commit, {
      healthy: false,
      since,
      agent: { name: NAME, applied: undefined, checked: undefined },
    });
  const commit = status?.lastSyncedCommit;
  if (!commit || syncing?.status !== "False") return SYNCING;
  if (spec?.override?.statusMode === "disabled") return UNCHECKED;

  // A RootSync alone calls a crashing workload synced.
  const group = resourceGroupSchema.safeParse(await get("kpt.dev/v1alpha1", "resourcegroups")).data;
  const resources = group?.status?.resourceStatuses ?? [];
  if (resources.length === 0 && group?.spec?.resources.length) return UNCHECKED;
  if (!group || !resources.every(({ sourceHash = "" }) => commit.startsWith(sourceHash))) return SYNCING;
  const healthy = !resources.some((each) => each.status === "Failed");
  const unready = resources.find((each) => each.status !== "Current");
  if (healthy && unready)
    return { reason: `${NAME} finds a ${unready.kind || "resource"} ${unready.status ?? "Unknown"}`, breaksSoak: true };
  // The hourly full sync moves the time.
  return observationOf(commit, {
    healthy,
    since,
    isSinceMoving: true,
    agent: { name: NAME, applied: resources, checked: undefined },
  });
}
