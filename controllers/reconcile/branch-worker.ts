import type { HealthSource } from "../../engine/health/sources.ts";
import type { Branch } from "../../engine/load/branches.ts";
import { type Observed, observe } from "../../engine/run/observe.ts";
import { type Applied, type BranchSurvey, proposalsOf, type Run } from "../../engine/run/run.ts";
import { backoffMs } from "../../support/backoff.ts";
import type { Verdict } from "../../topology/decide/decide.ts";
import { isPending, type Proposal } from "../../topology/survey/proposal.ts";

export interface WorkerContext {
  /** For the present snapshot. */
  readonly run: () => Run;
  readonly healthSource: HealthSource;
  readonly maxBackoffMs: number;
  /** Something about the repository is now different. Progress is work done, as opposed to a retry or a poll. */
  readonly onNews: (isProgress: boolean) => void;
  readonly onPushed: (applied: Applied) => void;
  readonly onFailed: (unit: Branch, cause: string | undefined) => void;
  readonly onBug: (error: unknown) => void;
}

/** Keeps one repository's summary fresh. It does one thing at a time, and waits for no other repository. */
export class BranchWorker {
  unit: Branch;
  /** Undefined while it is out of date. */
  summary: BranchSurvey | undefined;
  /** The last push, if it failed. */
  failedPush: Applied | undefined;
  /** Undefined until the clusters have been asked about the present summary. */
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

  constructor(unit: Branch, context: WorkerContext) {
    this.unit = unit;
    this.#context = context;
    this.invalidate();
  }

  /** Its summary no longer holds, and nothing may be pushed from it. */
  invalidate(): void {
    this.#epoch++;
    this.summary = this.failedPush = this.observed = undefined;
    this.#work(() => this.#survey());
  }

  /** Asks its clusters again. With `isOutdated`, what they said before no longer counts. */
  reobserve(isOutdated: boolean): void {
    const { summary } = this;
    if (isOutdated) this.observed = undefined;
    if (isOutdated) this.#observedEpoch++;
    if (!summary || this.#isObserving || this.#isClosed) return;
    const epoch = this.#observedEpoch;
    this.#isObserving = true;
    observe([summary], this.#context.run(), this.#context.healthSource, () => true)
      .then((observed) => {
        this.#isObserving = false;
        if (summary !== this.summary || epoch !== this.#observedEpoch) return this.reobserve(false);
        this.observed = observed;
        this.#context.onNews(false);
      })
      .catch(this.#context.onBug);
  }

  /** Starts a push, unless it is busy or backing off. */
  push(verdicts: ReadonlyMap<Proposal, Verdict>): boolean {
    const { summary } = this;
    if (!summary || this.#isBusy || this.#retry) return false;
    this.isPushing = true;
    const own = new Map(proposalsOf(summary).map((each) => [each, verdicts.get(each) as Verdict]));
    this.#work(async () => {
      const epoch = this.#epoch;
      const applied = await this.#context.run().apply(summary, own);
      const failure = [...applied.verdicts.values()].find(({ isRepositoryFault }) => isRepositoryFault);
      if (applied.commit) this.#context.onPushed(applied);
      if (!failure) this.#failures = 0;
      if (epoch !== this.#epoch) return;
      if (failure) {
        this.failedPush = applied;
        this.#backOff(failure.problems?.[0]?.message);
      } else {
        this.summary = this.failedPush = this.observed = undefined;
        await this.#survey(applied.commit);
      }
    });
    return true;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
  }

  async #survey(knownTip?: string): Promise<void> {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    const epoch = this.#epoch;
    const summary = await this.#context.run().survey(this.unit, { knownTip });
    if (epoch !== this.#epoch) return;
    const [problem] = summary.problems;
    if (problem && this.unit.remote) this.#backOff(problem.message);
    // A push that failed stands until one succeeds, or there is nothing left to push.
    if (problem || !proposalsOf(summary).some(isPending)) this.failedPush = undefined;
    if (!problem && !this.failedPush) this.#failures = 0;
    this.summary = summary;
    this.observed = undefined;
    this.reobserve(false);
  }

  /** While it waits and while it tries again, the failure stands: its status must not flicker. */
  #backOff(cause: string | undefined): void {
    this.#context.onFailed(this.unit, cause);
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
        if (!this.summary) this.#work(() => this.#survey());
        this.#context.onNews(!this.isFailing);
      })
      .catch(this.#context.onBug);
  }
}
