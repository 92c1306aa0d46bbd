import { own } from "../../functions/yaml/value.ts";
import type { Soak } from "../records/soaks.ts";
import type { Proposal } from "../survey/proposal.ts";
import type { ClusterSurvey } from "../survey/survey.ts";
import type { Health } from "./health.ts";
import type { Rollout } from "./rollout.ts";

/** A soak that starts, or without `soak`, one that is broken. */
export interface SoakUpdate {
  readonly cluster: string;
  readonly workload: string;
  readonly soak: Soak | undefined;
}

/** The soak that is recorded for what is published now. */
export function recordedSoak({ workload, published }: Proposal, survey: ClusterSurvey | undefined): Soak | undefined {
  const soak = own(survey?.soaks, workload);
  return soak?.writtenAt === published?.writtenAt ? soak : undefined;
}

/** The health, with the recorded start of its soak in place of a time that moves. */
export function steadied(health: Health | undefined, soak: Soak | undefined, now: number): Health | undefined {
  if (!health?.healthy || !health.isSinceMoving) return health;
  return { ...health, since: soak ? Date.parse(soak.since) : (health.since ?? now) };
}

/** What the repositories must keep for this rollout's soaks to end. */
export function soakUpdates({ members, waves, surveys, workload }: Rollout, now: number): SoakUpdate[] {
  if (!waves.some(({ soak }) => soak) || members.every(({ isCurrent }) => isCurrent)) return [];
  return members.flatMap(({ cluster, proposal, published, health, wave, isCurrent }): SoakUpdate[] => {
    if (!isCurrent || !published || !health) return [];
    const recorded = recordedSoak(proposal, surveys.get(cluster));
    if (!health.healthy) {
      const isBroken = health.healthy === false || ("breaksSoak" in health && health.breaksSoak);
      return recorded && isBroken ? [{ cluster, workload, soak: undefined }] : [];
    }
    const isSoaking = (wave.soak ?? (published.isStandIn ? waves[0]?.soak : undefined)) !== undefined;
    if (recorded || !health.isSinceMoving || !isSoaking) return [];
    const since = new Date(Math.min(health.since ?? now, now)).toISOString();
    return [{ cluster, workload, soak: { writtenAt: published.writtenAt, since } }];
  });
}
