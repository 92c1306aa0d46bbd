import type { ReportedProblem, State, VariantReport } from "../../engine/report/report.ts";
import { describeProblem, type Problem } from "../../support/problem.ts";
import { count, listSome, shorten } from "../../support/wording.ts";
import { GROUP } from "../../topology/schema/common.ts";
import type { ApiResource } from "../api/api-cache.ts";
import { APPROVE_REMOVALS, keyOf, type StoredObject } from "../api/kinds.ts";
import { isRemovingOutput } from "../reconcile/snapshot.ts";
import type { NamespaceResult } from "../reconcile/steps.ts";
import type { ClusterStatus, Condition, TopologyStatus } from "./schema.ts";

// An object must stay far below etcd's limit however large the fleet is.
const MAX_PROBLEMS = 20;
const MAX_NAMES = 5;
const MAX_WAVES = 150;
const MAX_MESSAGE_LENGTH = 600;

/** `stalled` needs a person; `reconciling` will go on by itself. */
export interface Summary {
  readonly phase: "ready" | "reconciling" | "stalled" | "idle";
  readonly reason: string;
  readonly message: string;
}

export const PROGRESSING: Summary = {
  phase: "reconciling",
  reason: "Progressing",
  message: "Changes are being published.",
};

export const INTERNAL_ERROR: Summary = {
  phase: "stalled",
  reason: "InternalError",
  message:
    "An unexpected error has stopped this namespace; see the controller's log. It is tried again at its next change or poll.",
};

/** The conditions, as kstatus reads them. A time changes only with its condition's status. */
export function conditionsOf(
  { phase, reason, message }: Summary,
  stored: StoredObject,
  now: number,
): Pick<TopologyStatus, "observedGeneration" | "conditions"> {
  const observedGeneration = stored.metadata.generation ?? 0;
  const old = (stored.status as TopologyStatus | undefined)?.conditions ?? [];
  const condition = (type: string, status: Condition["status"]): Condition => {
    const since = old.find((each) => each.type === type && each.status === status)?.lastTransitionTime;
    return {
      type,
      status,
      reason,
      message: statusText(message),
      observedGeneration,
      lastTransitionTime: since ?? new Date(now).toISOString().replace(/\.\d+/, ""),
    };
  };
  const abnormal =
    phase === "reconciling"
      ? [condition("Reconciling", "True")]
      : phase === "stalled"
        ? [condition("Stalled", "True")]
        : [];
  return { observedGeneration, conditions: [condition("Ready", phase === "ready" ? "True" : "False"), ...abnormal] };
}

export function invalid(problems: readonly Problem[]): Summary {
  return { phase: "stalled", reason: "InvalidSpec", message: problems.map(describeProblem).join("; ") };
}

/** A Topology's status, without its conditions, and the summary that they are made from. */
export function topologyStatus(
  object: ApiResource,
  { snapshot, report, decision }: NamespaceResult,
): { summary: Summary; details: TopologyStatus } {
  const owner = keyOf(object.stored.metadata);
  if (!object.resource) return { summary: invalid(object.problems), details: {} };
  if (object.stored.spec?.suspend)
    return { summary: { phase: "idle", reason: "Suspended", message: "spec.suspend is set." }, details: {} };

  const variants = report.variants.filter(({ topology }) => topology === owner);
  const names = new Set(variants.map(({ cluster }) => cluster));
  const findings = snapshot.scope.findings.filter(
    ({ workload, severity }) => severity === "invalid" && workload.topology.origin === object.resource?.origin,
  );
  // A repository that cannot be read may still hold output to remove.
  const concerns = ({ topology, clusters }: ReportedProblem): boolean =>
    topology === undefined ? isRemovingOutput(object) || clusters.some((name) => names.has(name)) : topology === owner;
  const causes =
    findings.length > 0
      ? snapshot.unreadable.map((each): ReportedProblem => ({ ...each, severity: "error", clusters: [] }))
      : [];
  const problems = [...causes, ...report.problems.filter(concerns)];
  const having = (state: State): number => variants.filter((each) => each.state === state).length;
  const held = decision.heldRemovals.get(owner);
  const waves = report.rollouts
    .filter(({ topology }) => topology === owner)
    .flatMap(({ workload, waves }) => waves.map((wave) => ({ workload, ...wave })));
  const details: TopologyStatus = {
    counts: {
      clusters: names.size,
      variants: variants.length,
      published: having("unchanged"),
      waiting: having("waiting"),
      frozen: having("frozen"),
      held: having("held"),
      failed: having("failed"),
      edited: variants.filter(({ handEdits }) => handEdits).length,
      problems: problems.length,
    },
    problems: problems.slice(0, MAX_PROBLEMS).map((each) => ({
      severity: each.severity,
      message: statusText(describeProblem(each)),
      workload: each.workload,
      count: each.clusters.length,
      clusters: each.clusters.slice(0, MAX_NAMES),
    })),
    heldRemovals: held && {
      digest: held.digest,
      count: held.removals.length,
      removals: held.removals
        .slice(0, MAX_PROBLEMS)
        .map(({ workload, cluster, objects }) => statusText(`${workload} on ${cluster}: ${listSome(objects)}`)),
    },
    waves: waves.slice(0, MAX_WAVES),
  };
  return { summary: findings.length > 0 ? invalid([...causes, ...findings]) : summarize(details, problems), details };
}

function summarize(
  { counts, heldRemovals, waves = [] }: TopologyStatus,
  problems: readonly ReportedProblem[],
): Summary {
  const first = (severity: ReportedProblem["severity"]): ReportedProblem | undefined =>
    problems.find((each) => each.severity === severity);
  const about = (problem: ReportedProblem): string =>
    `${problem.clusters.length > 0 ? `On ${listSome(problem.clusters, 3)}: ` : ""}${describeProblem(problem)}`;
  const [error, held, waiting] = [first("error"), first("held"), first("waiting")];
  if (heldRemovals) {
    const message = `${count(heldRemovals.count, "removal")} held; annotate the Topology with ${APPROVE_REMOVALS}=${heldRemovals.digest} to go ahead.`;
    return { phase: "stalled", reason: "RemovalsHeld", message };
  }
  if (error?.isTransient) return { phase: "reconciling", reason: "GitFailed", message: about(error) };
  if (error) return { phase: "stalled", reason: "VariantsFailed", message: about(error) };
  if (held) {
    const halted = waves.find(({ state }) => state === "halted");
    const needsApproval = waves.some(({ state }) => state === "needs-approval");
    const reason = halted ? "RolloutHalted" : needsApproval ? "ApprovalRequired" : "VariantsHeld";
    return { phase: "stalled", reason, message: about(held) };
  }
  if (waiting) return { phase: "reconciling", reason: "Waiting", message: about(waiting) };
  return { phase: "ready", reason: "Published", message: `${count(counts?.published ?? 0, "variant")} published.` };
}

const CLUSTER_STATES: Partial<Record<State, NonNullable<ClusterStatus["workloads"]>[number]["state"]>> = {
  unchanged: "Published",
  frozen: "Frozen",
  held: "Held",
  failed: "Failed",
};

export function clusterStatus(variants: readonly VariantReport[]): { summary: Summary; details: ClusterStatus } {
  const workloads = variants.map(({ workload, topology, state, commit }) => ({
    name: workload,
    topology,
    state: CLUSTER_STATES[state] ?? "Waiting",
    commit,
  }));
  const worst = (["Failed", "Held", "Waiting"] as const)
    .map((state) => workloads.find((each) => each.state === state))
    .find(Boolean);
  const summary: Summary = worst
    ? {
        phase: worst.state === "Waiting" ? "reconciling" : "stalled",
        reason: worst.state,
        message: `See Topology ${worst.topology}, workload ${worst.name}.`,
      }
    : { phase: "ready", reason: "Published", message: `${count(workloads.length, "workload")}.` };
  return { summary, details: { workloads } };
}

/** Messages tell of the CLI's flags, for which the controller has annotations. */
function statusText(text: string): string {
  const annotated = text.replace(/go on with --(resume|approve-wave) /, `go on with the annotation ${GROUP}/$1=`);
  return shorten(annotated, MAX_MESSAGE_LENGTH);
}
