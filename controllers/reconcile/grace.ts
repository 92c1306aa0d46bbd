import { type Pending, type Proposal, removalIn } from "../../topology/survey/proposal.ts";

/** Makes each removal wait until it has been wanted for a while, so that a label that flickers costs nothing. */
export class Grace {
  readonly #periodMs: number;
  #endsAt = new Map<string, number>();

  constructor(periodMs: number) {
    this.#periodMs = periodMs;
  }

  /** Unless the proposals are `all` there are, a removal that is not among them may still be wanted. */
  track(proposals: readonly Proposal[], isAll: boolean, now: number): void {
    const endsAt = new Map(isAll ? [] : this.#endsAt);
    for (const removal of proposals.map(removalIn))
      if (removal) endsAt.set(removal.id, this.#endsAt.get(removal.id) ?? now + this.#periodMs);
    this.#endsAt = endsAt;
  }

  isWaiting({ removal }: Pending, now: number): boolean {
    return removal !== undefined && (this.#endsAt.get(removal.id) ?? 0) > now;
  }

  nextEnd(now: number): number {
    return [...this.#endsAt.values()].reduce(
      (soonest, end) => (end > now ? Math.min(soonest, end) : soonest),
      Infinity,
    );
  }
}
