import * as z from "zod";
import type { Observation } from "../../topology/decide/health.ts";
import type { Agent } from "../../topology/schema/cluster.ts";

/** Gets an object by its API version and plural; undefined if it does not exist. */
export type GetObject = (apiVersion: string, plural: string) => Promise<unknown>;

export interface AgentKind {
  /** The object that `connect` prints. */
  readonly name: string;
  readonly namespace: string;
  readonly observe: (get: GetObject) => Promise<Observation | undefined>;
}

const text = z.string().optional();
const conditions = z.array(z.object({ type: text, status: text, reason: text, lastTransitionTime: text })).default([]);

const kustomizationSchema = z.object({
  metadata: z.object({ generation: z.number() }),
  status: z.object({
    observedGeneration: z.number().optional(),
    lastAppliedRevision: text,
    lastAttemptedRevision: text,
    conditions,
    history: z
      .array(
        z.object({
          firstReconciled: text,
          lastReconciledStatus: text,
          metadata: z.object({ revision: text }).optional(),
        }),
      )
      .default([]),
  }),
});

/** Reasons for which Flux is not ready that say nothing about the commit. */
const FLUX_IS_WAITING = ["Progressing", "DependencyNotReady", "ArtifactFailed"];

async function observeFlux(get: GetObject): Promise<Observation | undefined> {
  const { metadata, status } =
    kustomizationSchema.safeParse(await get("kustomize.toolkit.fluxcd.io/v1", "kustomizations")).data ?? {};
  const ready = status?.conditions.find(({ type }) => type === "Ready");
  if (!status || !ready) return undefined;
  // Flux moves observedGeneration only on success, so a failure is judged by the revision that it attempted.
  if (ready.status === "False" && !FLUX_IS_WAITING.includes(ready.reason ?? ""))
    return seen(status.lastAttemptedRevision, false, ready.lastTransitionTime);
  if (ready.status !== "True" || status.observedGeneration !== metadata?.generation) return undefined;
  // Ready flickers at every reconcile. Where there is a history, it tells since when this revision has succeeded.
  const [latest] = status.history;
  const isSteady =
    latest?.lastReconciledStatus === "ReconciliationSucceeded" &&
    latest.metadata?.revision === status.lastAppliedRevision;
  return seen(status.lastAppliedRevision, true, isSteady ? latest.firstReconciled : ready.lastTransitionTime);
}

const stage = z
  .object({
    commit: text,
    errors: z.array(z.unknown()).default([]),
    errorSummary: z.object({ totalCount: z.number().optional() }).optional(),
  })
  .optional();
const rootSyncSchema = z.object({
  status: z.object({ lastSyncedCommit: text, conditions, source: stage, rendering: stage, sync: stage }),
});
const resourceGroupSchema = z.object({
  status: z.object({ resourceStatuses: z.array(z.object({ status: text, sourceHash: text })).default([]) }),
});

async function observeConfigSync(get: GetObject): Promise<Observation | undefined> {
  const status = rootSyncSchema.safeParse(await get("configsync.gke.io/v1beta1", "rootsyncs")).data?.status;
  const syncing = status?.conditions.find(({ type }) => type === "Syncing");
  const broken = [status?.source, status?.rendering, status?.sync].find(
    (each) => each?.errors.length || each?.errorSummary?.totalCount,
  );
  if (broken) return seen(broken.commit, false, syncing?.lastTransitionTime);
  if (!status?.lastSyncedCommit || syncing?.status !== "False") return undefined;
  // A RootSync alone calls a crashing workload synced.
  const resources = resourceGroupSchema.safeParse(await get("kpt.dev/v1alpha1", "resourcegroups")).data?.status
    .resourceStatuses;
  if (!resources?.every(({ sourceHash = "" }) => status.lastSyncedCommit?.startsWith(sourceHash))) return undefined;
  const hasFailed = resources.some((each) => each.status === "Failed");
  return hasFailed || resources.every((each) => each.status === "Current")
    ? seen(status.lastSyncedCommit, !hasFailed, syncing.lastTransitionTime)
    : undefined;
}

const applicationSchema = z.object({
  status: z.object({
    sync: z.object({ status: text, revision: text }).optional(),
    health: z.object({ status: text, lastTransitionTime: text }).optional(),
    operationState: z
      .object({ phase: text, finishedAt: text, syncResult: z.object({ revision: text }).optional() })
      .optional(),
  }),
});

async function observeArgo(get: GetObject): Promise<Observation | undefined> {
  const {
    sync,
    health,
    operationState: operation,
  } = applicationSchema.safeParse(await get("argoproj.io/v1alpha1", "applications")).data?.status ?? {};
  if (operation?.phase === "Running" || operation?.phase === "Terminating") return undefined;
  const failedOn =
    operation?.phase === "Failed" || operation?.phase === "Error"
      ? (operation.syncResult?.revision ?? sync?.revision)
      : undefined;
  if (failedOn && (failedOn === sync?.revision || sync?.status !== "Synced"))
    return seen(failedOn, false, operation?.finishedAt);
  // The revision is what was compared, so it is what runs only if the two were found the same.
  if (sync?.status !== "Synced" || (health?.status !== "Healthy" && health?.status !== "Degraded")) return undefined;
  return seen(
    sync.revision,
    health.status === "Healthy",
    [health.lastTransitionTime, operation?.finishedAt].filter(Boolean).sort().at(-1),
  );
}

function seen(revision: string | undefined, healthy: boolean, time: string | undefined): Observation | undefined {
  const commit = /[0-9a-f]{40}$/.exec(revision ?? "")?.[0];
  return commit ? { commit, healthy, since: time ? Date.parse(time) : undefined } : undefined;
}

export const AGENT_KINDS: Readonly<Record<Agent, AgentKind>> = {
  flux: { name: "topovar", namespace: "flux-system", observe: observeFlux },
  "config-sync": { name: "topovar", namespace: "config-management-system", observe: observeConfigSync },
  argocd: { name: "topovar", namespace: "argocd", observe: observeArgo },
};
