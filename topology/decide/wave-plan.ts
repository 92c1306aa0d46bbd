import { type Origin, type Problem, problemsOf, within } from "../../support/problem.ts";
import { budgetFor, Inventory } from "../fleet/selection.ts";
import type { Cluster, Topology } from "../schema/resources.ts";
import type { WaveSpec } from "../schema/topology.ts";

export interface Wave extends Omit<WaveSpec, "clusters"> {
  readonly origin: Origin;
}

/** The name of the last wave, which no wave of a Topology can have. */
export const REST = "(rest)";

export interface Waves {
  /** With the last one, for the clusters that match none. */
  readonly waves: readonly Wave[];
  readonly waveOf: (cluster: string) => Wave;
  /** Clusters whose wave cannot be told. */
  readonly undecided: ReadonlyMap<string, readonly Problem[]>;
}

export function wavesOf({ name, spec, origin }: Topology, clusters: readonly Cluster[]): Waves | undefined {
  if (!spec.rollout) return undefined;
  const at = within(origin, "spec", "rollout", "waves");
  const [inventory, budget] = [new Inventory(clusters), budgetFor(clusters)];
  const placed = new Map<string, Wave>();
  const undecided = new Map<string, readonly Problem[]>();
  const waves = spec.rollout.waves.map(({ clusters: selector, ...rest }, index): Wave => {
    const wave = { ...rest, origin: within(at, index) };
    let selection: ReturnType<Inventory["select"]>;
    try {
      selection = inventory.select(
        selector,
        within(wave.origin, "clusters"),
        {
          topology: { name },
          workload: { name: "" },
        },
        budget,
      );
    } catch (error) {
      selection = { clusters: [], undecided: new Map(clusters.map((cluster) => [cluster, problemsOf(error)])) };
    }
    for (const [cluster, problems] of selection.undecided)
      if (!placed.has(cluster.name)) undecided.set(cluster.name, problems);
    for (const cluster of [...selection.clusters, ...selection.undecided.keys()])
      if (!placed.has(cluster.name)) placed.set(cluster.name, wave);
    return wave;
  });
  const rest: Wave = { name: REST, origin: at };
  return { waves: [...waves, rest], waveOf: (cluster) => placed.get(cluster) ?? rest, undecided };
}
