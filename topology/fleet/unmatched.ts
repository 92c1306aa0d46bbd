import { own } from "../../functions/yaml/value.ts";
import type { Origin, Problem } from "../../support/problem.ts";
import { problem, within } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import type { Selector } from "../schema/selector.ts";
import type { Fleet } from "./fleet.ts";
import type { Workload } from "./layers.ts";

/** Finding the near name looks at every cluster, so only the first few unknown names get one. */
const MAX_HINTS = 20;

type PlacedSelector = readonly [Selector, Origin];

/** The workload's selector and those of its overrides. The first workload also stands for its Topology's waves. */
export function selectorsOf({ spec, origin, topology }: Workload): PlacedSelector[] {
  const waves = spec === topology.spec.workloads[0] ? (topology.spec.rollout?.waves ?? []) : [];
  return [
    [spec.clusters, within(origin, "clusters")],
    ...(spec.overrides ?? []).map(
      (each, at): PlacedSelector => [each.clusters, within(origin, "overrides", at, "clusters")],
    ),
    ...waves.map(
      (each, at): PlacedSelector => [
        each.clusters,
        within(topology.origin, "spec", "rollout", "waves", at, "clusters"),
      ],
    ),
  ];
}

export function unknownNames(selectors: readonly PlacedSelector[], clusters: ReadonlyMap<string, unknown>): Problem[] {
  return selectors
    .flatMap(([{ names = [] }, origin]) =>
      names.flatMap((name, at) => (clusters.has(name) ? [] : { name, origin: within(origin, "names", at) })),
    )
    .map(({ name, origin }, rank) =>
      problem(
        `the fleet has no Cluster "${name}"${rank < MAX_HINTS ? `; ${suggest(name, clusters.keys())}` : ""}`,
        origin,
      ),
    );
}

export function matchesNothing({ spec, origin }: Workload, { clusters }: Fleet): Problem {
  const [key, value] =
    Object.entries(spec.clusters.matchLabels ?? {}).find(
      ([label, wanted]) => !clusters.some(({ labels }) => own(labels, label) === wanted),
    ) ?? [];
  const values = new Set(clusters.flatMap(({ labels }) => own(labels, key ?? "") ?? []));
  const [name] = spec.clusters.names ?? [];
  const names = clusters.map((each) => each.name);
  const ofName = name === undefined || names.includes(name) ? "" : `: none is named ${name}; ${suggest(name, names)}`;
  const hint =
    clusters.length === 0
      ? ": the fleet has no Clusters"
      : key === undefined
        ? ofName
        : values.size > 0
          ? `: none has ${key}=${value}; ${suggest(value ?? "", values)}`
          : `: none has the label ${key}`;
  return problem(`this selector matches no cluster${hint}`, within(origin, "clusters"));
}
