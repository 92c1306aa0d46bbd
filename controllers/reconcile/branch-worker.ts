import type { Branch } from "../../engine/load/branches.ts";
import { type Applied, apply } from "../../engine/run/apply.ts";
import type { RunDecision } from "../../engine/run/decide.ts";
import { observe } from "../../engine/run/observe.ts";
import type { Observed } from "../../engine/run/observed.ts";
import type { Run } from "../../engine/run/run.ts";
import { type BranchSurvey, surveyBranch } from "../../engine/run/survey.ts";
import type { Tips } from "../../repositories/destinations/destination.ts";
import { backoffMs } from "../../support/backoff.ts";

export interface WorkerContext {
  /** For the present snapshot. */
  readonly run: () => Run;
  readonly maxBackoffMs: number;
  /** Something about the branch is now different. Progress is work done, as opposed to a retry or a poll. */
  readonly onNews: (isProgress: boolean) => void;
  readonly onPushed: (applied: Applied) => void;
  readonly onFailed: (branch: Branch, cause: string | undefined) => void;
  readonly onBug: (error: unknown) => void;
}

/** Keeps one branch's survey fresh, and pushes to it. It does one thing at a time, and waits for no other branch. */
export class BranchWorker {
  branch: Branch;
  /** Undefined while it is out of date. */
  survey: BranchSurvey | undefined;
  /** The last push, if it failed. */
  failedPush: Applied | undefined;
  /** Undefined until the clusters have been asked about the present survey. */
  observed: Observed | undefined;
  isPushing = false;
  readonly #context: WorkerContext;
  #epoch = 0;
  #isBusy = false;
  #isObserving = false;
  #observedEpoch = 0;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(branch: Branch, context: WorkerContext) {
    this.branch = branch;
    this.#context = context;
    this.invalidate();
  }

  /** Its survey no longer holds, and nothing may be pushed from it. */
  invalidate(): void {
    this.#epoch++;
    this.survey = this.failedPush = this.observed = undefined;
    this.#work(() => this.#survey());
  }

  /** Asks its clusters again. With `isOutdated`, what they said before no longer counts. */
  reobserve(isOutdated: boolean): void {
    const { survey } = this;
    if (isOutdated) this.observed = undefined;
    if (isOutdated) this.#observedEpoch++;
    if (!survey || this.#isObserving || this.#isClosed) return;
    const epoch = this.#observedEpoch;
    this.#isObserving = true;
    observe(this.#context.run(), [survey], () => true)
      .then((observed) => {
        this.#isObserving = false;
        if (survey !== this.survey || epoch !== this.#observedEpoch) return this.reobserve(false);
        this.observed = observed;
        this.#context.onNews(false);
      })
      .catch(this.#context.onBug);
  }

  /** Starts a push, unless it is busy or backing off. */
  push(decision: RunDecision): boolean {
    const { survey } = this;
    if (!survey || this.#isBusy || this.#retry) return false;
    this.isPushing = true;
    this.#work(async () => {
      const epoch = this.#epoch;
      const applied = await apply(this.#context.run(), survey, decision);
      const [failure] = [...(applied.problems ?? []), ...(applied.stateProblems ?? [])];
      if (applied.commit) this.#context.onPushed(applied);
      if (!failure) this.#failures = 0;
      if (epoch !== this.#epoch) return;
      if (failure) {
        this.failedPush = applied;
        this.#backOff(failure.message);
      } else {
        this.survey = this.failedPush = this.observed = undefined;
        // The push has told us where the branch is, unless the state branch has moved too.
        const isKnown = applied.commit && !applied.hasChangedState;
        await this.#survey(isKnown ? { ...applied.survey.tips, branch: applied.commit } : undefined);
      }
    });
    return true;
  }

  /** A push that failed stands until one succeeds, or until there is nothing left to push. */
  forgetFailedPush(): void {
    if (!this.failedPush || this.#isBusy || this.#retry) return;
    this.failedPush = undefined;
    this.#failures = 0;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
  }

  async #survey(known?: Tips): Promise<void> {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    const epoch = this.#epoch;
    const survey = await surveyBranch(this.#context.run(), this.branch, known);
    if (epoch !== this.#epoch) return;
    const [problem] = survey.problems;
    if (problem && this.branch.address) this.#backOff(problem.message);
    if (problem) this.failedPush = undefined;
    if (!problem && !this.failedPush) this.#failures = 0;
    this.survey = survey;
    this.observed = undefined;
    this.reobserve(false);
  }

  /** While it waits and while it tries again, the failure stands: its status must not flicker. */
  #backOff(cause: string | undefined): void {
    this.#context.onFailed(this.branch, cause);
    const again = (): void => this.#work(() => this.#survey());
    this.#retry = setTimeout(again, backoffMs(++this.#failures, this.#context.maxBackoffMs)).unref();
  }

  /** It has failed, and has not succeeded since. */
  get isFailing(): boolean {
    return this.#failures > 0;
  }

  #work(task: () => Promise<void>): void {
    if (this.#isBusy || this.#isClosed) return;
    this.#isBusy = true;
    task()
      .then(() => {
        this.#isBusy = this.isPushing = false;
        if (!this.survey) this.#work(() => this.#survey());
        this.#context.onNews(!this.isFailing);
      })
      .catch(this.#context.onBug);
  }
}
