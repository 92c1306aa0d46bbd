import * as z from "zod";
import { groupOf } from "../../functions/kubernetes/types.ts";
import { own } from "../../functions/yaml/value.ts";
import { durationMs } from "../../support/durations.ts";
import type { AgentCoverage, Observation, Unknown } from "../../topology/decide/health.ts";
import { conditionsSchema, type GetObject, latestTime, observationOf, optionalText as text } from "./agent.ts";

const attemptSchema = z.object({
  firstReconciled: text,
  lastReconciled: text,
  lastReconciledStatus: text,
  metadata: z.object({ revision: text }).optional(),
});
const kustomizationSchema = z.object({
  metadata: z.object({ generation: z.number() }),
  spec: z
    .object({
      wait: z.boolean().optional(),
      suspend: z.boolean().optional(),
      interval: text,
      retryInterval: text,
      timeout: text,
      namePrefix: text,
      nameSuffix: text,
      healthChecks: z
        .array(z.object({ apiVersion: text, kind: z.string(), name: z.string(), namespace: text }))
        .optional(),
    })
    .default({}),
  status: z.object({
    observedGeneration: z.number().optional(),
    lastAppliedRevision: text,
    lastAttemptedRevision: text,
    conditions: conditionsSchema,
    history: z.array(attemptSchema).default([]),
    inventory: z.object({ entries: z.array(z.object({ id: z.string() })).default([]) }).optional(),
  }),
});

type Kustomization = z.infer<typeof kustomizationSchema>;

const SUCCEEDED = "ReconciliationSucceeded";
/** The reasons for not being ready that say nothing against the commit, and what each means. */
const WAITING: Readonly<Record<string, string>> = {
  Progressing: "Flux is still applying",
  DependencyNotReady: "Flux waits for a dependency",
  ArtifactFailed: "Flux cannot fetch the repository",
  HealthCheckCanceled: "Flux has gone on to a newer commit",
};

export async function observeFlux(get: GetObject): Promise<Observation | Unknown> {
  const found = kustomizationSchema.safeParse(await get("kustomize.toolkit.fluxcd.io/v1", "kustomizations")).data;
  const ready = found?.status.conditions.find(({ type }) => type === "Ready");
  if (!found || !ready) return { reason: "Flux has not reconciled yet" };
  const { metadata, spec, status } = found;
  const agent = coverageOf(found);
  const [last] = status.history;
  const waiting = own(WAITING, ready.reason ?? "");
  // Flux moves observedGeneration only on success, so a failure is judged by the revision that it attempted.
  if (ready.status === "False" && !waiting)
    return observationOf(status.lastAttemptedRevision, {
      healthy: false,
      since: latestTime(ready.lastTransitionTime),
      agent,
    });
  // Each retry starts by making Ready unknown. The failure stands until one succeeds.
  if (ready.status !== "True" && last && isFailure(last))
    return observationOf(last.metadata?.revision, { healthy: false, since: latestTime(last.firstReconciled), agent });
  if (spec.suspend) return { reason: "Flux is suspended", breaksSoak: true };
  if (ready.status !== "True" || status.observedGeneration !== metadata.generation)
    return { reason: (ready.status !== "True" && waiting) || "Flux is still applying" };
  const since = healthySince(found);
  return observationOf(status.lastAppliedRevision, {
    healthy: true,
    since: since ?? latestTime(ready.lastTransitionTime),
    isSinceMoving: since === undefined,
    agent,
  });
}

function isFailure({ lastReconciledStatus: reason = SUCCEEDED }: z.infer<typeof attemptSchema>): boolean {
  return reason !== SUCCEEDED && !own(WAITING, reason);
}

/** Undefined before Flux 2.7, which has no history. */
function healthySince({ spec, status }: Kustomization): number | undefined {
  const [last, ...earlier] = status.history;
  if (last?.lastReconciledStatus !== SUCCEEDED || last.metadata?.revision !== status.lastAppliedRevision)
    return undefined;
  const first = latestTime(last.firstReconciled);
  const interrupted = latestTime(...earlier.map(({ lastReconciled }) => lastReconciled));
  if (first === undefined || interrupted === undefined || interrupted <= first) return first;
  // An entry keeps its first time when it returns to the front. It came back at the latest when the next retry would time out.
  const retried =
    interrupted +
    durationMs(spec.retryInterval ?? spec.interval ?? "") +
    durationMs(spec.timeout ?? spec.interval ?? "");
  return Math.min(retried, latestTime(last.lastReconciled) ?? retried);
}

function coverageOf({ spec, status }: Kustomization): AgentCoverage {
  const { namePrefix = "", nameSuffix = "" } = spec;
  const asPublished = (name: string): string =>
    name.startsWith(namePrefix) && name.endsWith(nameSuffix)
      ? name.slice(namePrefix.length, name.length - nameSuffix.length)
      : name;
  const applied = status.inventory?.entries.map(({ id }) => {
    // An id is namespace_name_group_kind, with two underscores for a colon in the name.
    const [, name = "", group = "", kind = ""] = /^[^_]*_(.*)_([^_]*)_([^_]*)$/.exec(id) ?? [];
    return { group, kind, name: asPublished(name.replaceAll("__", ":")) };
  });
  const ids = new Set(status.inventory?.entries.map(({ id }) => id));
  // Without an apiVersion, Flux takes a health check to be of apps/v1.
  const checks = (spec.healthChecks ?? []).flatMap(({ apiVersion = "apps/v1", kind, name, namespace }) => {
    const group = groupOf(apiVersion);
    const isElsewhere = status.inventory && namespace && !ids.has([namespace, name, group, kind].join("_"));
    return isElsewhere ? [] : { group, kind, name: asPublished(name) };
  });
  return { name: "Flux", applied, checked: spec.wait ? undefined : checks };
}
