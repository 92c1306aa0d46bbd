import { ensure, groupBy } from "../../support/collections.ts";
import type { Problem } from "../../support/problem.ts";
import type { HaltUpdate } from "../records/halts.ts";
import { ownerOf, type Topology } from "../schema/resources.ts";
import { isPending, type Pending, type Proposal } from "../survey/proposal.ts";
import type { Scope } from "../survey/scope.ts";
import type { ClusterSurvey } from "../survey/survey.ts";
import { freezeOf } from "./freeze.ts";
import { guardRemovals, type HeldRemovalSet } from "./guard.ts";
import type { Health } from "./health.ts";
import { rollbacksIn } from "./rollback.ts";
import { type Rollout, type RolloutContext, rolloutsOf } from "./rollout.ts";
import type { SoakUpdate } from "./soaks.ts";
import { soakUpdates } from "./soaks.ts";
import { type Ruling, stop, Verdicts } from "./verdict.ts";
import type { Waves } from "./wave-plan.ts";
import { wavesOf } from "./wave-plan.ts";
import { advance, type RolloutResult } from "./waves.ts";

/** What a person has allowed. */
export interface Approvals {
  /** Digests of held removals. */
  readonly removals: readonly string[];
  /** Each is `WAVE@DIGEST`. */
  readonly waves: readonly string[];
  /** Halts to lift, each as `WAVE@DIGEST`. */
  readonly resumes: readonly string[];
}

export interface DecideOptions {
  readonly scope: Scope;
  readonly now: number;
  /** Each cluster's health on what is published, by the id of the proposal. */
  readonly health: ReadonlyMap<string, Health>;
  readonly approvals: Approvals;
  readonly skipWaves: boolean;
  /** Why the fleet that the run has read is out of date, if it is. */
  readonly outdated: readonly Problem[];
  /** Why a change must wait a little longer, whatever else is decided. */
  readonly delayOf: (proposal: Pending) => string | undefined;
}

export interface Decision {
  readonly verdicts: Verdicts;
  /** By Topology. */
  readonly heldRemovals: ReadonlyMap<string, HeldRemovalSet>;
  readonly rollouts: readonly RolloutResult[];
  /** By the cluster whose repository keeps the halts. */
  readonly haltUpdates: ReadonlyMap<string, HaltUpdate>;
  /** By the cluster whose soaks they are. */
  readonly soakUpdates: ReadonlyMap<string, readonly SoakUpdate[]>;
}

/** Says which proposals go ahead now. It is a pure function of the surveys, so any run reaches the same verdicts. */
export function decide(surveys: readonly ClusterSurvey[], options: DecideOptions): Decision {
  const { scope } = options;
  const all = surveys.flatMap(({ proposals }) => proposals);
  const verdicts = new Verdicts();
  for (const proposal of all) verdicts.set(proposal, rulingOnItself(proposal, options));

  const heldRemovals = new Map<string, HeldRemovalSet>();
  const results: RolloutResult[] = [];
  const soaks: SoakUpdate[][] = [];
  const context: RolloutContext = { ...options, surveys: new Map(surveys.map((each) => [each.cluster, each])) };
  for (const [owner, proposals] of groupBy(all, ({ topology }) => topology)) {
    const topology = scope.topologyNamed(owner);
    const rollouts = topology ? placeInWaves(topology, proposals, verdicts, context) : [];
    const rollbacks = new Set(
      rollouts.flatMap((each) => rollbacksIn(each, options.now)).map(({ proposal }) => proposal.id),
    );
    const held = guardRemovals(proposals, verdicts, { ...options, policy: topology?.spec.removal, surveys, rollbacks });
    if (held) heldRemovals.set(owner, held);
    for (const rollout of rollouts) results.push(advance(rollout, verdicts, { ...options, rollbacks }));
    soaks.push(...rollouts.map((each) => soakUpdates(each, options.now)));
  }

  for (const proposal of all) {
    const delay = verdicts.goes(proposal) && options.delayOf(proposal);
    if (delay) verdicts.set(proposal, stop("waiting", delay));
  }
  for (const { proposals } of surveys) keepTogether(proposals, verdicts);
  return {
    verdicts,
    heldRemovals,
    rollouts: results,
    haltUpdates: joinHaltUpdates(results),
    soakUpdates: groupBy(soaks.flat(), ({ cluster }) => cluster),
  };
}

/** The controller decides many times on one scope, and selectors may be costly. */
const placements = new WeakMap<Scope, Map<Topology, Waves | undefined>>();

/** The Topology's rollouts. A change for a cluster whose wave cannot be told fails. */
function placeInWaves(
  topology: Topology,
  proposals: readonly Proposal[],
  verdicts: Verdicts,
  context: RolloutContext,
): Rollout[] {
  const waves = ensure(
    ensure(placements, context.scope, () => new Map()),
    topology,
    () => wavesOf(topology, context.scope.fleet.clusters),
  );
  if (!waves) return [];
  for (const proposal of proposals) {
    const problems = waves.undecided.get(proposal.cluster);
    if (problems && verdicts.goes(proposal)) verdicts.set(proposal, { state: "failed", problems });
  }
  return rolloutsOf(topology, waves, proposals, context);
}

function joinHaltUpdates(results: readonly RolloutResult[]): Map<string, HaltUpdate> {
  const joined = new Map<string, HaltUpdate>();
  for (const [cluster, { put, drop }] of results.flatMap(({ haltUpdates }) => haltUpdates)) {
    const earlier = joined.get(cluster) ?? { put: [], drop: [] };
    joined.set(cluster, { put: [...earlier.put, ...put], drop: [...earlier.drop, ...drop] });
  }
  return joined;
}

/**
 * The verdicts on a branch that moved after the decision and has been surveyed again. A verdict holds for the same
 * change to the same record. The guard and the waves have not seen any other, so one that needs them waits.
 */
export function decideAgain(
  before: readonly ClusterSurvey[],
  after: readonly ClusterSurvey[],
  decided: Verdicts,
  options: DecideOptions,
): Verdicts {
  const essenceOf = ({ digest, removal, published }: Pending): string =>
    `${digest} ${removal?.id} ${published?.writtenAt}`;
  const judged = new Map(
    before.flatMap(({ proposals }) => proposals.filter(isPending).map((each) => [each.id, essenceOf(each)])),
  );
  const rulingOn = (proposal: Proposal): Ruling => {
    const ruling = rulingOnItself(proposal, options);
    if (!isPending(proposal) || ruling.state !== "go") return ruling;
    if (judged.get(proposal.id) === essenceOf(proposal)) return decided.of(proposal);
    return needsWholeFleet(proposal, options.scope)
      ? stop("waiting", "the repository changed during the run; run again")
      : ruling;
  };
  const verdicts = new Verdicts();
  for (const { proposals } of after) {
    for (const proposal of proposals) verdicts.set(proposal, rulingOn(proposal), decided.byId.get(proposal.id)?.wave);
    keepTogether(proposals, verdicts);
  }
  return verdicts;
}

/** Whether the guard or the waves judge the change, both of which look at other clusters too. */
export function needsWholeFleet({ removal, topology }: Pending, scope: Scope): boolean {
  return removal !== undefined || scope.topologyNamed(topology)?.spec.rollout !== undefined;
}

/** What can be said of a proposal without looking at any other. */
function rulingOnItself(proposal: Proposal, options: DecideOptions): Ruling {
  if (proposal.kind === "current") return { state: "unchanged" };
  if (proposal.kind === "unrendered") return { state: "failed", problems: proposal.problems };
  if (proposal.kind === "blocked") return { state: proposal.state, problems: proposal.problems };
  const { scope, outdated } = options;
  if (outdated.length > 0) return { state: "held", problems: outdated };
  const suspended = scope.suspended.find((each) => ownerOf(each) === proposal.topology);
  if (suspended)
    return stop("held", "this Topology is suspended, so its output stays; unset spec.suspend", suspended.origin);
  const freeze = freezeOf(proposal.cluster, options);
  // Whoever retires a cluster deletes it next, and must not take a freeze for success.
  return freeze ? stop(scope.purpose === "retire" ? "held" : "frozen", freeze) : { state: "go" };
}

/** A rename or a move is one commit, or none. */
function keepTogether(proposals: readonly Proposal[], verdicts: Verdicts): void {
  for (const proposal of proposals) {
    if (!verdicts.goes(proposal) || proposal.boundTo.length === 0) continue;
    const partner = proposals.find((each) => proposal.boundTo.includes(each.workload) && !verdicts.goes(each));
    if (!partner) continue;
    const message = `this changes only in one commit with workload ${partner.workload}, since resources may move between them`;
    verdicts.set(proposal, stop(verdicts.of(partner).state === "waiting" ? "waiting" : "held", message));
    keepTogether(proposals, verdicts);
  }
}
