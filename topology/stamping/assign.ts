import { own } from "../../functions/yaml/value.ts";
import { ensure, once } from "../../support/collections.ts";
import { describeLocation, Fault, locate, type Problem, problem, problemsOf, within } from "../../support/problem.ts";
import type { TakeTurn } from "../../support/timing.ts";
import { AT_ONCE } from "../../support/timing.ts";
import type { Blueprint } from "../fleet/blueprint.ts";
import type { Fleet } from "../fleet/fleet.ts";
import { namesOf, stackOf, type Workload, workloadsOf } from "../fleet/layers.ts";
import { budgetFor, Inventory } from "../fleet/selection.ts";
import { sharesOf } from "../fleet/split.ts";
import { matchesNothing, selectorsOf, unknownNames } from "../fleet/unmatched.ts";
import { constantProblems, type ShareOf } from "../inputs/inputs.ts";
import { type Cluster, ownerOf, type Topology } from "../schema/resources.ts";
import { type CompiledWorkload, type Sources, WorkloadCompiler } from "./compiled-workload.ts";
import { sourceDigest } from "./source.ts";

/** A workload that a cluster wants. One that cannot be stamped is still wanted, and has problems in place of `compiled`. */
export interface Assignment {
  readonly workload: Workload;
  readonly compiled: CompiledWorkload | undefined;
  readonly problems: readonly Problem[];
  /** The overrides that the cluster matches. */
  readonly overrides: readonly number[];
  /** Its blueprint could not be fetched, so the problems are not the fleet's. */
  readonly isUnavailable?: boolean;
}

/** A problem with a workload as a whole. An `invalid` one is a mistake in the fleet that no retry can cure. */
export interface Finding extends Problem {
  readonly workload: Workload;
  readonly severity: "invalid" | "warning";
}

export interface Assignments {
  /** By the cluster's name. */
  readonly byCluster: ReadonlyMap<string, readonly Assignment[]>;
  readonly findings: readonly Finding[];
  /** The shares of each input that is split, by the cluster's name. */
  readonly shares: ReadonlyMap<Workload, ReadonlyMap<string, ReadonlyMap<string, number>>>;
  /** The digest of a workload's source; empty if the Topology has no such workload. */
  readonly sourceOf: (topology: Topology, workload: string) => string;
}

/** A blueprint that could not be fetched: the fleet may be right, and a later run may succeed. */
export class Unavailable extends Fault {}

/**
 * Works out which workloads each cluster gets, and its shares, over the whole fleet.
 * Blueprints are loaded only for the workloads that `isWanted` picks.
 */
export async function assign(
  fleet: Fleet,
  sources: Sources,
  isWanted: (workload: Workload) => boolean = () => true,
): Promise<Assignments> {
  const context = {
    fleet,
    inventory: new Inventory(fleet.clusters),
    compiler: new WorkloadCompiler(fleet, sources),
    takeTurn: sources.takeTurn ?? AT_ONCE,
  };
  const workloads = fleet.topologies.flatMap(workloadsOf);
  const placements = await Promise.all(
    workloads.map((workload) => placeWorkload(workload, isWanted(workload), context)),
  );
  const findings = placements.flatMap((each) => each.findings);
  const byCluster = new Map<string, Assignment[]>(fleet.clusters.map(({ name }) => [name, []]));
  const namesakes = new Map<string, Placement[]>();
  for (const placement of placements) {
    const { workload, members } = placement;
    const earlier = ensure(namesakes, workload.name, () => []);
    for (const other of earlier) findings.push(...failSharedName(other, placement));
    earlier.push(placement);
    if (members.size === 0 && placement.findings.length === 0) {
      findings.push({ ...matchesNothing(workload, fleet), workload, severity: "warning" });
    }
    for (const each of members.size > 0 ? unknownNames(selectorsOf(workload), byCluster) : [])
      findings.push({ ...each, workload, severity: "warning" });
  }
  for (const { members } of placements)
    for (const [{ name }, assignment] of members) byCluster.get(name)?.push(assignment);
  const sourceOf: Assignments["sourceOf"] = (topology, name) =>
    namesakes
      .get(name)
      ?.find(({ workload }) => workload.topology === topology)
      ?.source() ?? "";
  return {
    byCluster,
    findings,
    shares: new Map(placements.map(({ workload, shares }) => [workload, shares])),
    sourceOf,
  };
}

/** Undefined if the fleet does not ask for that workload there. */
export function assignmentOf({ byCluster }: Assignments, cluster: string, workload: string): Assignment | undefined {
  return byCluster.get(cluster)?.find((each) => each.workload.name === workload);
}

interface Placement {
  readonly workload: Workload;
  readonly members: Map<Cluster, Assignment>;
  readonly findings: Finding[];
  readonly shares: Map<string, Map<string, number>>;
  readonly source: () => string;
}

interface Context {
  readonly fleet: Fleet;
  readonly inventory: Inventory;
  readonly compiler: WorkloadCompiler;
  readonly takeTurn: TakeTurn;
}

async function placeWorkload(workload: Workload, isWanted: boolean, context: Context): Promise<Placement> {
  const blueprints = new Set<Blueprint>();
  const source = once(() => sourceDigest(workload, [...blueprints], context.fleet));
  const placement: Placement = { workload, members: new Map(), findings: [], shares: new Map(), source };
  const { members, findings, shares } = placement;
  const failed = (problems: readonly Problem[]): Assignment => ({
    workload,
    compiled: undefined,
    problems,
    overrides: [],
  });
  const report = (problems: readonly Problem[], severity: Finding["severity"]): void => {
    findings.push(...problems.map((each) => ({ ...each, workload, severity })));
  };
  // Until its selector has been read, any cluster may want the workload.
  let affected = context.fleet.clusters;
  try {
    const { clusters, undecided } = await context.takeTurn(() =>
      context.inventory.select(workload.spec.clusters, within(workload.origin, "clusters"), namesOf(workload)),
    );
    affected = [...clusters, ...undecided.keys()];
    const failures = new Map(undecided);
    const matched = await context.takeTurn(() =>
      matchOverrides(workload, clusters, failures, context, (warning) => report([warning], "warning")),
    );
    if (isWanted) await context.takeTurn(() => divide(workload, matched, failures, shares));

    const shareOf: ShareOf = (input, { cluster }) => shares.get(input)?.get(String(cluster.name));
    const assignments = new Map<string, Assignment>();
    const badValues: Problem[][] = [];
    const assignmentFor = async (overrides: readonly number[]): Promise<Assignment> => {
      if (!isWanted) return { ...failed([]), overrides };
      const compiled = await context.compiler.compile(workload, overrides, shareOf).catch((error) => {
        if (error instanceof Unavailable) return error;
        throw error;
      });
      if (compiled instanceof Unavailable) return { ...failed(compiled.problems), overrides, isUnavailable: true };
      blueprints.add(compiled.blueprint);
      const problems = constantProblems(compiled.chains, workload.origin);
      if (problems.length > 0) badValues.push(problems);
      return { workload, compiled: problems.length > 0 ? undefined : compiled, problems, overrides };
    };
    for (const [cluster, overrides] of matched) {
      const key = overrides.join();
      if (!assignments.has(key)) assignments.set(key, await assignmentFor(overrides));
      members.set(cluster, assignments.get(key) as Assignment);
    }
    for (const [cluster, problems] of failures) members.set(cluster, failed(problems));
    report(
      [...blueprints].flatMap(({ warnings }) => warnings),
      "warning",
    );
    if (isWanted && workload.topology.spec.rollout)
      for (const each of await context.compiler.blueprintsOf(workload)) blueprints.add(each);
    if (matched.size === 0) await assignmentFor([]);
    // A bad value that only some overrides bring fails their clusters alone.
    else if (badValues.length === assignments.size) report(badValues.flat(), "invalid");
  } catch (error) {
    const assignment = failed(problemsOf(error));
    for (const cluster of affected) members.set(cluster, assignment);
    if (!(error instanceof Unshareable)) report(assignment.problems, "invalid");
  }
  return placement;
}

function matchOverrides(
  workload: Workload,
  clusters: readonly Cluster[],
  failures: Map<Cluster, readonly Problem[]>,
  { fleet }: Context,
  warn: (warning: Problem) => void,
): Map<Cluster, readonly number[]> {
  const none: readonly number[] = [];
  const matched = new Map(clusters.map((cluster) => [cluster, none]));
  const [inventory, budget] = [new Inventory(clusters), budgetFor(clusters)];
  for (const [index, override] of (workload.spec.overrides ?? []).entries()) {
    const origin = within(workload.origin, "overrides", index, "clusters");
    const { clusters: chosen, undecided } = inventory.select(override.clusters, origin, namesOf(workload), budget);
    for (const cluster of chosen) matched.set(cluster, [...(matched.get(cluster) ?? []), index]);
    for (const [cluster, problems] of undecided) failures.set(cluster, problems);
    if (chosen.length > 0 || undecided.size > 0) continue;
    if (override.class) stackOf(workload, [index], fleet);
    if (clusters.length > 0) warn(problem("this override matches none of the workload's clusters", origin));
  }
  return matched;
}

/** The inventory, not the Topology, is at fault: other workloads go on. */
class Unshareable extends Fault {}

function divide(
  workload: Workload,
  matched: ReadonlyMap<Cluster, readonly number[]>,
  failures: ReadonlyMap<Cluster, readonly Problem[]>,
  shares: Map<string, Map<string, number>>,
): void {
  const { split = {}, overrides = [] } = workload.spec;
  for (const [input, spec] of Object.entries(split)) {
    for (const [{ name }, problems] of failures) {
      throw new Unshareable(
        problems.map(({ message, at }) => ({ message: `the split is unknown: for cluster ${name}, ${message}`, at })),
      );
    }
    const sets = (index: number): boolean =>
      own(overrides[index]?.inputs, input) !== undefined || own(overrides[index]?.computed, input) !== undefined;
    const sharers = [...matched].flatMap(([cluster, indexes]) => (indexes.some(sets) ? [] : cluster));
    try {
      shares.set(input, sharesOf(spec, sharers, within(workload.origin, "split", input), namesOf(workload)));
    } catch (error) {
      throw new Unshareable(problemsOf(error));
    }
  }
}

function failSharedName(first: Placement, second: Placement): Finding[] {
  const shared = [...second.members.keys()].filter((cluster) => first.members.has(cluster));
  const conflict = ({ workload, members }: Placement, { workload: other }: Placement): Finding => {
    const where = describeLocation(locate(within(other.origin, "name")));
    const message = `Topology ${ownerOf(other.topology)} (${where}) also has a workload "${workload.name}" on ${shared[0]?.name}; rename one, or narrow its selector`;
    const found = problem(message, within(workload.origin, "name"));
    const assignment = { workload, compiled: undefined, problems: [found], overrides: [] };
    for (const cluster of shared) members.set(cluster, assignment);
    return { ...found, workload, severity: "invalid" };
  };
  return shared.length === 0 ? [] : [conflict(first, second), conflict(second, first)];
}
