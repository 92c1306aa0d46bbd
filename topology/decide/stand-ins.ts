import { ensure } from "../../support/collections.ts";
import { listSome } from "../../support/wording.ts";
import { ABSENT } from "../records/record.ts";
import type { Scope } from "../survey/scope.ts";
import type { Change } from "./change.ts";
import type { Limit, LimitOptions, WaveInProgress } from "./limits.ts";
import { approvalFor, canariesOf } from "./limits.ts";
import { isHealthy, judgedBy, stateOf } from "./progress.ts";
import type { Member, Rollout } from "./rollout.ts";
import { stop } from "./verdict.ts";
import type { Wave } from "./wave-plan.ts";

/** Something new that must prove itself on a few clusters before the rest get it: a whole change, or one layer of it. */
interface Trial {
  /** What messages call it. */
  readonly title: string;
  /** The members that have it or are to get it. */
  readonly members: readonly Member[];
  /** Those of them that are still to get it, in the order of their waves. */
  readonly due: readonly Member[];
}

/**
 * What no earlier wave has tried goes first to as many clusters as the first wave has. They stand in for that wave, and
 * are judged by its rules. There is a limit for each thing that is still on trial in this wave.
 */
export function standInLimits(progress: WaveInProgress, options: LimitOptions): Limit[] {
  const { rollout, change, wave } = progress;
  if (wave === rollout.waves[0] || options.scope.isRetiringClusters) return [];
  const size = canariesOf(rollout, options).length;
  const whole = { title: "this change", members: rollout.members, due: change.due };
  // A layer that has no more clusters than would stand in, such as one site's override, needs no trial of its own.
  const layers = newLayers(rollout, change).filter(({ members }) => members.length > size);
  return [whole, ...layers].flatMap((trial) => limitOf(trial, size, progress, options) ?? []);
}

/** The blueprints and layers that are new to some cluster which runs the workload. The canaries may get none of them. */
function newLayers({ members }: Rollout, { due, hasReached }: Change): Trial[] {
  // A record from Topovar 0.1 names no layers. If such a one has this change, there is no telling what it has tried.
  if (members.some((each) => hasReached(each) && !each.published?.layers)) return [];
  const gaining = byLayer(due, ({ proposal, published }) => {
    const had = published && published.digest !== ABSENT ? (published.layers ?? []) : undefined;
    return had && proposal.kind === "write" ? proposal.record.layers?.filter((layer) => !had.includes(layer)) : [];
  });
  const having = byLayer(gaining.size > 0 ? members : [], ({ published }) => published?.layers);
  return Array.from(gaining, ([layer, due]) => ({
    title: "the override or class that these clusters get",
    members: [...(having.get(layer) ?? []), ...due],
    due,
  }));
}

function byLayer(
  members: readonly Member[],
  layersOf: (member: Member) => readonly string[] | undefined,
): Map<string, Member[]> {
  const groups = new Map<string, Member[]>();
  for (const member of members)
    for (const layer of new Set(layersOf(member))) ensure(groups, layer, () => []).push(member);
  return groups;
}

/** Undefined once the trial is over. */
function limitOf(trial: Trial, size: number, progress: WaveInProgress, options: LimitOptions): Limit | undefined {
  const { rollout, change, wave, isActive } = progress;
  const { waves } = rollout;
  const first = waves[0] as Wave;
  const hasTried = (member: Member): boolean =>
    waves.indexOf(member.wave) < waves.indexOf(wave) &&
    change.hasReached(member) &&
    !change.isStandIn(member) &&
    isHealthy(judgedBy(member.wave, member));
  if (trial.members.some((each) => hasTried(each) && isActive(each))) return undefined;
  const approval = approvalFor(progress, "untried");
  if (options.approvals.waves.includes(approval)) return undefined;

  const standIns = trial.members.filter((each) => isActive(each) && change.isStandIn(each));
  const slots = size - standIns.length;
  const judged = standIns.map((each) => judgedBy(first, each));
  const state = stateOf(`the clusters that stand in for wave ${first.name}`, first, judged, change, options.now);
  if (slots <= 0 && state.state === "passed") return undefined;

  const among = new Set(trial.due);
  const next = trial.due.filter((each) => each.wave === wave && options.scope.hasCluster(each.cluster));
  const chosen = [...standIns, ...next.slice(0, Math.max(0, slots))];
  const names = listSome(chosen.map(({ cluster }) => cluster));
  const cause = `no earlier wave tried ${trial.title}, so it goes to ${names} first`;
  if (first.health !== "ignore" && !chosen.some((each) => reportsHealth(each, options.scope))) {
    const message = `${cause}; no health is reported from there, so look for yourself, and go on with --approve-wave ${approval}`;
    return { slots, among, approval, stop: stop("held", message, wave.origin) };
  }
  const reason = slots <= 0 && "stop" in state ? state.stop.problems[0]?.message : "waiting for health from there";
  const message = `${cause}; ${reason}; or go on with --approve-wave ${approval}`;
  return { slots, among, stop: stop("waiting", message, wave.origin) };
}

function reportsHealth({ cluster, health }: Member, scope: Scope): boolean {
  const declared = scope.clusterNamed(cluster);
  return (health?.healthy ?? declared?.spec.health ?? declared?.report) !== undefined;
}
