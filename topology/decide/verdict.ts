import { type Origin, type Problem, problem } from "../../support/problem.ts";
import type { RolloutFacts } from "../records/record.ts";
import type { Pending, Proposal } from "../survey/proposal.ts";

/** A change that goes ahead now. */
export interface Go {
  readonly state: "go";
  readonly rollout?: RolloutFacts | undefined;
  /** The digest that approved its removal. */
  readonly approval?: string | undefined;
}

/** Why a change does not go ahead. `waiting` ends by itself, and `held` needs a person. */
export interface Stop {
  readonly state: "held" | "waiting" | "frozen";
  readonly problems: readonly Problem[];
}

interface Failed {
  readonly state: "failed";
  readonly problems: readonly Problem[];
}

export type Ruling = Go | Stop | Failed | { readonly state: "unchanged" };

/** What becomes of the proposal with the same id. It is plain JSON. */
export type Verdict = Ruling & { readonly id: string; readonly wave?: string | undefined };

export function stop(state: Stop["state"], message: string, at?: Origin): Stop {
  return { state, problems: [problem(message, at)] };
}

/** The verdicts of one decision, as each rule narrows them. */
export class Verdicts {
  readonly byId = new Map<string, Verdict>();

  of({ id }: Proposal): Verdict {
    return this.byId.get(id) as Verdict;
  }

  goes(proposal: Proposal): proposal is Pending {
    return this.of(proposal).state === "go";
  }

  set({ id }: Proposal, ruling: Ruling, wave = this.byId.get(id)?.wave): void {
    // V8 gives each object that starts with a spread and then adds fields a shape of its own, which is slow to read.
    this.byId.set(id, Object.assign({}, ruling, { id, wave }));
  }

  /** Adds to what a change that goes ahead will record. */
  annotate(proposal: Proposal, facts: Omit<Go, "state">): void {
    const verdict = this.of(proposal);
    if (verdict.state === "go") this.set(proposal, { ...verdict, ...facts });
  }
}
