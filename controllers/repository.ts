import { type HealthSource, type Observed, observe } from "../engine/health/observe.ts";
import { type Applied, proposalsOf, type Run, type UnitSummary } from "../engine/run.ts";
import type { Unit } from "../engine/units.ts";
import type { Verdict } from "../topology/publishing/decide.ts";
import { isPending, type Proposal } from "../topology/publishing/proposal.ts";
import { backoffMs } from "./timing.ts";

export interface Surroundings {
  /** For the present view. */
  readonly run: () => Run;
  readonly healthSource: HealthSource;
  readonly longestBackoffMs: number;
  /** Something about the repository is now different. Progress is work done, as opposed to a retry or a poll. */
  readonly onNews: (isProgress: boolean) => void;
  readonly onPushed: (applied: Applied) => void;
  readonly onFailed: (unit: Unit, cause: string | undefined) => void;
  readonly onBug: (error: unknown) => void;
}

/** Keeps one repository's summary fresh. It does one thing at a time, and waits for no other repository. */
export class Repository {
  unit: Unit;
  /** Undefined while it is out of date. */
  summary: UnitSummary | undefined;
  /** The last push, if it failed. */
  failedPush: Applied | undefined;
  /** Undefined until the clusters have been asked about the present summary. */
  observed: Observed | undefined;
  isPushing = false;
  readonly #around: Surroundings;
  #epoch = 0;
  #isBusy = false;
  #isObserving = false;
  #observedEpoch = 0;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(unit: Unit, around: Surroundings) {
    this.unit = unit;
    this.#around = around;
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
    observe([summary], this.#around.run(), this.#around.healthSource, () => true)
      .then((observed) => {
        this.#isObserving = false;
        if (summary !== this.summary || epoch !== this.#observedEpoch) return this.reobserve(false);
        this.observed = observed;
        this.#around.onNews(false);
      })
      .catch(this.#around.onBug);
  }

  /** Starts a push, unless it is busy or backing off. */
  push(verdicts: ReadonlyMap<Proposal, Verdict>): boolean {
    const { summary } = this;
    if (!summary || this.#isBusy || this.#retry) return false;
    this.isPushing = true;
    const own = new Map(proposalsOf(summary).map((each) => [each, verdicts.get(each) as Verdict]));
    this.#work(async () => {
      const epoch = this.#epoch;
      const applied = await this.#around.run().apply(summary, own);
      const failure = [...applied.verdicts.values()].find(({ isRepositoryFault }) => isRepositoryFault);
      if (applied.commit) this.#around.onPushed(applied);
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
    const summary = await this.#around.run().survey(this.unit, { knownTip });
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
    this.#around.onFailed(this.unit, cause);
    const again = (): void => this.#work(() => this.#survey());
    this.#retry = setTimeout(again, backoffMs(++this.#failures, this.#around.longestBackoffMs)).unref();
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
        this.#around.onNews(!this.isFailing);
      })
      .catch(this.#around.onBug);
  }
}
