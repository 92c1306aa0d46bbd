import { availableParallelism } from "node:os";
import pLimit, { type LimitFunction } from "p-limit";
import type { Destination } from "../../repositories/destinations/destination.ts";
import type { Clock } from "../../support/clock.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { ConflictPolicy } from "../../topology/schema/topology.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import type { SurveyOptions } from "../../topology/survey/propose.ts";
import type { Scope } from "../../topology/survey/scope.ts";
import type { HealthSource } from "../health/sources.ts";
import type { JobAge } from "../load/job-age.ts";
/** The choices with which a person overrides the safeguards for one run. */
export interface Overrides {
  /** What to do where a hand edit and the new render changed one field; each Topology's own setting by default. */
  readonly onConflict?: ConflictPolicy | undefined;
  /** Go ahead from an old commit of the fleet, over the controller's output, or in a new directory. */
  readonly takeOver?: boolean | undefined;
  /** Give every cluster its change at once. */
  readonly skipWaves?: boolean | undefined;
  /** Write nothing if there is a warning. */
  readonly strict?: boolean | undefined;
}

/** `reconcile` is the controller's. */
export type RunCommand = "plan" | "publish" | "retire" | "status" | "reconcile";

export interface RunSetup {
  readonly command: RunCommand;
  readonly scope: Scope;
  readonly destination: Destination;
  readonly healthSource: HealthSource;
  readonly clock: Clock;
  readonly overrides: Overrides;
  /** Is asked after a survey that finds changes. By then, a newer job that has written anything is sure to show. */
  readonly askJobAge: () => Promise<JobAge>;
  /** From `stampingLimit`. Runs in one process may share it. */
  readonly stamping: LimitFunction;
}

/** What every step of the pipeline works with. Only `createRun` makes one, so no caller can set a step up its own way. */
export interface Run extends RunSetup {
  readonly isWriting: boolean;
  readonly surveyOptions: SurveyOptions;
  /** Whether a reported commit holds a proposal's published change. That can never change, so it is asked once. */
  readonly checkedReports: WeakMap<Proposal, { readonly commit: string; readonly holds: boolean }>;
}

export function createRun(setup: RunSetup): Run {
  const { command, scope, destination, overrides } = setup;
  const isWriting = command !== "plan" && command !== "status";
  const surveyOptions: SurveyOptions = {
    scope,
    writer: command === "reconcile" ? "controller" : "cli",
    // Status describes the fleet, whoever publishes it.
    takeOver: overrides.takeOver === true || command === "status",
    onConflict: overrides.onConflict,
    listChanges: command === "plan",
    store: isWriting ? (text, blob) => destination.store(text, blob) : () => {},
  };
  return { ...setup, isWriting, surveyOptions, checkedReports: new WeakMap() };
}

/** Stamped variants are the bulk of memory, so only a few clusters have theirs at a time. */
export function stampingLimit(): LimitFunction {
  return pLimit(availableParallelism() * 4);
}

/** A wave can be judged only with the earlier ones in sight, so a narrowed run may read more than it writes. */
export function clustersToRead({ scope, overrides }: Run): readonly Cluster[] {
  const hasWaves = !overrides.skipWaves && scope.topologies.some(({ spec }) => spec.rollout);
  return hasWaves && !scope.isRetiringClusters ? scope.fleet.clusters : scope.clusters;
}
