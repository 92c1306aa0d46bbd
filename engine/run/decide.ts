import { type DecideOptions, type Decision, decide } from "../../topology/decide/decide.ts";
import type { Run } from "./run.ts";
import type { BranchSurvey } from "./survey.ts";

/** A decision, and what it was made from. */
export interface RunDecision extends Decision {
  readonly options: DecideOptions;
}

/** Says which of the surveyed changes go ahead now. */
export function decideRun(
  { scope, clock, overrides }: Run,
  surveys: readonly BranchSurvey[],
  facts: Pick<DecideOptions, "health" | "approvals" | "outdated" | "delayOf">,
): RunDecision {
  const options: DecideOptions = { ...facts, scope, now: clock(), skipWaves: overrides.skipWaves === true };
  return {
    ...decide(
      surveys.flatMap(({ clusters }) => clusters),
      options,
    ),
    options,
  };
}
