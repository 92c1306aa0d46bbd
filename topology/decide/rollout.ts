import { compareText, groupBy } from "../../support/collections.ts";
import { type Halt, mergeHalts } from "../records/halts.ts";
import { ABSENT, type Publication } from "../records/record.ts";
import { owns, type Topology } from "../schema/resources.ts";
import { isChange, isPublished, type Proposal, wantedDigest } from "../survey/proposal.ts";
import type { Scope } from "../survey/scope.ts";
import type { ClusterSurvey } from "../survey/survey.ts";
import { freezeOf } from "./freeze.ts";
import type { Health } from "./health.ts";
import { recordedSoak, steadied } from "./soaks.ts";
import type { Wave, Waves } from "./wave-plan.ts";

/** A failure this soon after a push is taken for the change's, even once no cluster is waiting for that change. */
const WATCH_MS = 24 * 3_600_000;

/** One cluster's part in one workload's rollout. */
export interface Member {
  readonly proposal: Proposal;
  readonly cluster: string;
  readonly wave: Wave;
  /** The digest that it is to have; undefined if that is not known. */
  readonly wanted: string | undefined;
  readonly published: Publication | undefined;
  /** What is published there is what is wanted. */
  readonly isCurrent: boolean;
  readonly isFrozen: boolean;
  /** On what is published there, whether or not that is current. */
  readonly health: Health | undefined;
  /** What is published there is still being watched, and a failure is put down to it. */
  readonly isFresh: boolean;
}

/** One workload's way through its Topology's waves. */
export interface Rollout extends Waves {
  readonly topology: Topology;
  readonly workload: string;
  /** The digest of the workload's source. */
  readonly source: string;
  readonly members: readonly Member[];
  /** A member by its name, or by one that it had before. */
  readonly memberNamed: (cluster: string) => Member | undefined;
  /** Every cluster that the run has surveyed, members or not. */
  readonly surveys: ReadonlyMap<string, ClusterSurvey>;
  /** Those that any surveyed repository keeps for this workload. */
  readonly recordedHalts: readonly Halt[];
}

export interface RolloutContext {
  readonly scope: Scope;
  readonly now: number;
  readonly health: ReadonlyMap<string, Health>;
  readonly surveys: ReadonlyMap<string, ClusterSurvey>;
}

/** The rollout of each workload that these proposals of one Topology are about. */
export function rolloutsOf(
  topology: Topology,
  waves: Waves,
  proposals: readonly Proposal[],
  context: RolloutContext,
): Rollout[] {
  const { scope, surveys } = context;
  const halts = mergeHalts(haltsIn(surveys.values()).filter(({ owner }) => owns(topology, owner)));
  return [...groupBy(proposals, ({ workload }) => workload)].flatMap(([workload, own]) => {
    // A cluster that the workload has left counts only while it is leaving others.
    const isLeaving = own.some((each) => isChange(each) && each.action === "remove");
    const members = own
      .filter((each) => isLeaving || wantedDigest(each) !== ABSENT)
      .map((each) => memberOf(each, waves, context))
      .sort((a, b) => compareText(a.cluster, b.cluster));
    if (members.length === 0) return [];
    const formerly = members.flatMap((member) =>
      (scope.clusterNamed(member.cluster)?.spec.formerNames ?? []).map((name) => [name, member] as const),
    );
    const byName = new Map([...formerly, ...members.map((member) => [member.cluster, member] as const)]);
    return {
      ...waves,
      topology,
      workload,
      source: scope.assignments.sourceOf(topology, workload),
      members,
      memberNamed: (cluster) => byName.get(cluster),
      surveys,
      recordedHalts: halts.filter((each) => each.workload === workload),
    };
  });
}

/** Picks the proposals whose health can bear on a verdict: those of a workload that has waves and is on its way. */
export function needsHealth(
  surveys: readonly ClusterSurvey[],
  scope: Scope,
  now: number,
): (proposal: Proposal) => boolean {
  const halted = new Set(haltsIn(surveys).map(({ workload }) => workload));
  const isOnItsWay = (proposal: Proposal): boolean =>
    scope.topologyNamed(proposal.topology)?.spec.rollout !== undefined &&
    (isChange(proposal) || isWatched(proposal.published, now) || halted.has(proposal.workload));
  const keyOf = ({ topology, workload }: Proposal): string => `${topology} ${workload}`;
  const keys = new Set(surveys.flatMap(({ proposals }) => proposals.filter(isOnItsWay).map(keyOf)));
  return (proposal) => keys.size > 0 && keys.has(keyOf(proposal));
}

/** Surveys whose halts files are equal share one list, so each such list is taken once. */
function haltsIn(surveys: Iterable<ClusterSurvey>): Halt[] {
  return [...new Set(Array.from(surveys, ({ halts }) => halts))].flat();
}

function memberOf(proposal: Proposal, { waveOf }: Waves, context: RolloutContext): Member {
  const { id, cluster, published } = proposal;
  const health = context.health.get(id);
  // A sync agent reports on all of a cluster's workloads at once, so a failure is put down to the one that changed last.
  const isAnswerable =
    (health?.healthy !== undefined && health.isOfWorkload) ||
    published?.writtenAt === context.surveys.get(cluster)?.lastWrittenAt;
  return {
    proposal,
    cluster,
    wave: waveOf(cluster),
    wanted: wantedDigest(proposal),
    published,
    isCurrent: isPublished(proposal),
    isFrozen: freezeOf(cluster, context) !== undefined,
    health: steadied(health, recordedSoak(proposal, context.surveys.get(cluster)), context.now),
    isFresh: isWatched(published, context.now) && isAnswerable,
  };
}

export function isWatched(published: Publication | undefined, now: number): boolean {
  if (published?.rollout === undefined || published.rollout === "rollback") return false;
  return now - Date.parse(published.writtenAt) < WATCH_MS;
}
