import { type Origin, type Problem, problemsOf, within } from "../../support/problem.ts";
import { Inventory } from "../fleet/selection.ts";
import { ABSENT } from "../records/record.ts";
import type { Cluster, Topology } from "../schema/resources.ts";
import type { WaveSpec } from "../schema/topology.ts";
import type { Proposal } from "../survey/proposal.ts";
import { isChange, isPublished } from "../survey/proposal.ts";
import type { Scope } from "../survey/scope.ts";
import { freezeOf } from "./freeze.ts";
import type { Health } from "./health.ts";

export interface Wave extends Omit<WaveSpec, "clusters"> {
  readonly origin: Origin;
}

export interface Waves {
  /** With the last one, for the clusters that match none. */
  readonly waves: readonly Wave[];
  readonly waveOf: (cluster: string) => Wave;
  /** Clusters whose wave cannot be told. */
  readonly undecided: ReadonlyMap<string, readonly Problem[]>;
}

/** One cluster's part in one workload's rollout. */
export interface Member {
  readonly proposal: Proposal;
  readonly wave: Wave;
  readonly isFrozen: boolean;
  /** What is published there is what is wanted. */
  readonly isCurrent: boolean;
  /** On what is published there, whether or not that is current. */
  readonly health: Health | undefined;
}

export function wavesOf({ name, spec, origin }: Topology, clusters: readonly Cluster[]): Waves | undefined {
  if (!spec.rollout) return undefined;
  const at = within(origin, "spec", "rollout", "waves");
  const inventory = new Inventory(clusters);
  const placed = new Map<string, Wave>();
  const undecided = new Map<string, readonly Problem[]>();
  const waves = spec.rollout.waves.map(({ clusters: selector, ...rest }, index): Wave => {
    const wave = { ...rest, origin: within(at, index) };
    let selection: ReturnType<Inventory["select"]>;
    try {
      selection = inventory.select(selector, within(wave.origin, "clusters"), {
        topology: { name },
        workload: { name: "" },
      });
    } catch (error) {
      selection = { clusters: [], undecided: new Map(clusters.map((cluster) => [cluster, problemsOf(error)])) };
    }
    for (const [cluster, problems] of selection.undecided)
      if (!placed.has(cluster.name)) undecided.set(cluster.name, problems);
    for (const cluster of [...selection.clusters, ...selection.undecided.keys()])
      if (!placed.has(cluster.name)) placed.set(cluster.name, wave);
    return wave;
  });
  const rest: Wave = { name: "(rest)", origin: at };
  return { waves: [...waves, rest], waveOf: (cluster) => placed.get(cluster) ?? rest, undecided };
}

/** The members of one workload's rollout. A cluster that it has left counts only while it is leaving others. */
export function membersOf(
  proposals: readonly Proposal[],
  { waveOf }: Waves,
  options: { scope: Scope; now: number; health: ReadonlyMap<string, Health> },
): Member[] {
  const isLeaving = proposals.some((each) => isChange(each) && each.action === "remove");
  return proposals.flatMap((proposal) => {
    const { cluster, published } = proposal;
    if (proposal.kind === "current" && proposal.digest === ABSENT && !isLeaving) return [];
    const wave = waveOf(cluster);
    const health =
      wave.health === "ignore" ? published && { healthy: true, since: undefined } : options.health.get(proposal.id);
    return {
      proposal,
      wave,
      health,
      isFrozen: freezeOf(cluster, options) !== undefined,
      isCurrent: isPublished(proposal),
    };
  });
}
