import type { DeploymentState, ReportedCapabilities } from "../../functions/margo/reports.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import { compareText, ensure } from "../../support/collections.ts";
import { describeProblem, Fault, type Problem, problemsOf } from "../../support/problem.ts";
import type { HeldRemoval } from "../../topology/decide/guard.ts";
import type { RolloutReport } from "../../topology/decide/waves.ts";
import { ownerOf } from "../../topology/schema/resources.ts";
import type { FieldChange } from "../../topology/secrets/masking.ts";
import type { Action, Subject } from "../../topology/survey/proposal.ts";
import type { Scope } from "../../topology/survey/scope.ts";

export const EXIT = { done: 0, failed: 1, invalid: 2, held: 3, waiting: 4, changed: 5 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export const STATES = [
  "rendered",
  "added",
  "changed",
  "removed",
  "unchanged",
  "waiting",
  "frozen",
  "held",
  "failed",
  "orphaned",
] as const;
/** In a plan or a status, `added`, `changed` and `removed` are what a publish would do. */
export type State = (typeof STATES)[number];

export const WAVE_COUNTS = ["waiting", "published", "healthy", "failed", "unknown", "frozen"] as const;

export type Command = "render" | "check" | "plan" | "publish" | "retire" | "status";

export interface VariantReport {
  readonly cluster: string;
  readonly workload: string;
  readonly topology: string;
  readonly state: State;
  /** The change that is made, or that is held or waiting. */
  readonly action?: Action | undefined;
  /** The repository's commit after the run. */
  readonly commit?: string | undefined;
  readonly wave?: string | undefined;
  readonly health?: "healthy" | "failed" | undefined;
  readonly handEdits?: readonly string[] | undefined;
}

export interface ReportedProblem extends Problem {
  readonly severity: "error" | "held" | "waiting" | "warning";
  readonly topology?: string | undefined;
  readonly workload?: string | undefined;
  /** Every cluster that has this problem. */
  readonly clusters: readonly string[];
}

/** Variants of one workload whose changes are the same. */
export interface ChangeGroup {
  readonly topology: string;
  readonly workload: string;
  readonly action: Action;
  readonly clusters: readonly string[];
  readonly waves: readonly string[];
  readonly changes: readonly FieldChange[];
}

/** What a Margo device has reported. */
export interface DeviceReport {
  readonly cluster: string;
  /** The latest that it has been offered. A device that pulls from git has none. */
  readonly manifestVersion?: number | undefined;
  readonly deployments: readonly {
    readonly id: string;
    readonly workload: string;
    readonly state: DeploymentState;
    readonly since: string;
    /** The state is of what is published now. */
    readonly isCurrent: boolean;
    readonly error?: string | undefined;
  }[];
  readonly capabilities?: ReportedCapabilities | undefined;
}

export interface HeldRemovals {
  /** What `--approve-removals` takes to let exactly these go. */
  readonly digest: string | undefined;
  readonly removals: readonly HeldRemoval[];
}

/** What a run did or would do. Text, JSON, HTML, status and the exit code all come from it. */
export interface Report {
  readonly command: Command;
  readonly exitCode: ExitCode;
  readonly counts: Readonly<Record<State, number>>;
  /** How many repositories got a commit. */
  readonly commits: number;
  readonly variants: readonly VariantReport[];
  readonly problems: readonly ReportedProblem[];
  readonly changes: readonly ChangeGroup[];
  readonly heldRemovals?: HeldRemovals | undefined;
  readonly rollouts: readonly RolloutReport[];
  /** In a status. */
  readonly devices?: readonly DeviceReport[] | undefined;
  /** The labels of each cluster, in a plan or a status. */
  readonly labels?: Readonly<Record<string, Readonly<Record<string, string>>>> | undefined;
}

/** Collects a run's results. The same problem on many clusters becomes one. */
export class ReportBuilder {
  readonly variants: VariantReport[] = [];
  readonly #problems = new Map<string, ReportedProblem & { clusters: string[] }>();

  /** For each workload, its selectors, injectors and skips by their place. Undefined once one of its variants has failed. */
  readonly #effects = new Map<string, { subject: Partial<Subject>; byPlace: Map<string, Note> | undefined }>();
  readonly #seesAllClusters: boolean;

  /** It starts with what resolving the fleet has found. */
  constructor(scope?: Scope) {
    this.#seesAllClusters = scope?.clusters.length === scope?.fleet.clusters.length;
    this.note("warning", scope?.fleet.warnings ?? []);
    for (const { workload, severity, ...problem } of scope?.findings ?? []) {
      const subject = { workload: workload.name, topology: ownerOf(workload.topology) };
      this.note(severity === "invalid" ? "error" : "warning", [problem], subject);
    }
  }

  note(
    severity: ReportedProblem["severity"],
    problems: readonly Problem[],
    { cluster, workload, topology }: Partial<Subject> = {},
  ): void {
    for (const { message, at, isTransient } of problems) {
      const key = `${severity} ${topology} ${workload} ${describeProblem({ message, at })}`;
      const { clusters } = ensure(this.#problems, key, () => ({
        severity,
        message,
        at,
        isTransient,
        topology,
        workload,
        clusters: [],
      }));
      if (cluster !== undefined && clusters.at(-1) !== cluster) clusters.push(cluster);
    }
  }

  /** `effects` is undefined for a variant that failed. */
  noteEffects(effects: readonly Note[] | undefined, { topology, workload }: Subject): void {
    if (effects?.length === 0) return;
    const known = ensure(this.#effects, `${topology} ${workload}`, () => ({
      subject: { topology, workload },
      byPlace: new Map(),
    }));
    if (!effects) known.byPlace = undefined;
    for (const effect of effects ?? []) {
      const place = describeProblem({ message: "", at: effect.at });
      if (effect.hasEffect || !known.byPlace?.has(place)) known.byPlace?.set(place, effect);
    }
  }

  has(severity: ReportedProblem["severity"]): boolean {
    return [...this.#problems.values()].some((each) => each.severity === severity);
  }

  /** `badInputs` is how many variants failed because of what the fleet says: if all did, the input is invalid. */
  build(command: Command, rest: Partial<Report> = {}, badInputs = 0): Report {
    for (const { subject, byPlace } of this.#seesAllClusters ? this.#effects.values() : [])
      this.note(
        "warning",
        [...(byPlace?.values() ?? [])].filter(({ hasEffect }) => !hasEffect),
        subject,
      );
    const counts = countStates(this.variants);
    const ranks = ["error", "held", "waiting", "warning"];
    const problems = [...this.#problems.values()].sort((a, b) => ranks.indexOf(a.severity) - ranks.indexOf(b.severity));
    for (const { clusters } of problems) clusters.sort(compareText);
    const variants = this.variants.sort(byClusterAndWorkload);
    const isAllBadInput = badInputs > 0 && badInputs === variants.length;
    const exitCode = isAllBadInput ? EXIT.invalid : exitCodeOf(command, this, counts);
    return { command, exitCode, counts, commits: 0, problems, changes: [], rollouts: [], variants, ...rest };
  }
}

function exitCodeOf(command: Command, builder: ReportBuilder, counts: Report["counts"]): ExitCode {
  if (builder.has("error")) return EXIT.failed;
  if (builder.has("held") && command !== "status") return EXIT.held;
  return counts.waiting > 0 && (command === "publish" || command === "retire") ? EXIT.waiting : EXIT.done;
}

/** The report of a run that bad input, or the machine, has stopped. */
export function abortedReport(command: Command, error: unknown): Report {
  const builder = new ReportBuilder();
  builder.note("error", problemsOf(error));
  return builder.build(command, { exitCode: error instanceof Fault ? EXIT.invalid : EXIT.failed });
}

/** The report with its warnings as errors. */
export function strictly(report: Report): Report {
  if (!report.problems.some(({ severity }) => severity === "warning")) return report;
  const problems = report.problems.map(
    (each): ReportedProblem => (each.severity === "warning" ? { ...each, severity: "error" } : each),
  );
  return { ...report, problems, exitCode: report.exitCode === EXIT.invalid ? EXIT.invalid : EXIT.failed };
}

export function byClusterAndWorkload(a: VariantReport, b: VariantReport): number {
  return compareText(a.cluster, b.cluster) || compareText(a.workload, b.workload);
}

export function countStates(variants: Iterable<VariantReport>): Record<State, number> {
  const counts = Object.fromEntries(STATES.map((state) => [state, 0])) as Record<State, number>;
  for (const { state } of variants) counts[state]++;
  return counts;
}

/** Whether its change was made, or in a plan would be. */
export function isDone({ state }: VariantReport): boolean {
  return state === "added" || state === "changed" || state === "removed";
}
