import { fault } from "./problem.ts";
import { count } from "./wording.ts";

/** Far above what a real variant takes, and little enough to be spent within a second. */
export const MAX_STEPS = 2_000_000;
export const CHARACTERS_PER_STEP = 16;

/** The work that expressions and templates may still do. Nothing can interrupt them, so they pay as they go. */
export class Budget {
  readonly #limit: number;
  #spent = 0;

  constructor(limit = MAX_STEPS) {
    this.#limit = limit;
  }

  /** A step is one operation, or one value that is handled. Throws once there have been too many, and ever after. */
  spend(steps: number): void {
    this.#spent += steps;
    if (this.#spent > this.#limit)
      throw fault(`this passes the limit of ${count(this.#limit, "step")} of work; use fewer loops, or smaller values`);
  }

  spendOnText(length: number): void {
    this.spend(length / CHARACTERS_PER_STEP);
  }
}
