import type { Address, Destination } from "../../repositories/destinations/destination.ts";
import { MemoryDestination } from "../../repositories/destinations/memory.ts";
import { describeProblem, problem, problemsOf } from "../../support/problem.ts";
import type { Approvals } from "../../topology/decide/decide.ts";
import { type Fleet, fleetOf } from "../../topology/fleet/fleet.ts";
import { branchNameOf, prefixOf } from "../../topology/fleet/repository.ts";
import type { History } from "../../topology/records/history.ts";
import { type Cluster, namesOfCluster, ownerOf, owns } from "../../topology/schema/resources.ts";
import { resolveScope, type Scope } from "../../topology/survey/scope.ts";
import type { RemoteFor } from "../load/branches.ts";
import type { Locate } from "../load/files.ts";
import { CURRENT_JOB } from "../load/job-age.ts";
import { loadEarlierFleet } from "../load/revision.ts";
import type { Session } from "../load/session.ts";
import { byClusterAndWorkload, countStates, type Report, ReportBuilder } from "../report/report.ts";
import { apply } from "../run/apply.ts";
import { decideRun } from "../run/decide.ts";
import { runPipeline } from "../run/pipeline.ts";
import { createRun, type Run, type RunCommand, stampingLimit } from "../run/run.ts";
import { surveyBranch } from "../run/survey.ts";

/** Plans against an earlier revision of the fleet, as if that had been published. It reads no cluster's repository. */
export async function planAgainst(session: Session, locate: Locate): Promise<Report> {
  const { options } = session;
  const fleet = session.load(false);
  const scope = await session.resolve(fleet, "compare");
  const builder = new ReportBuilder();
  const request = { purpose: "publish", narrowing: {}, invalidClusters: 0, invalidTopologies: 0 } as const;
  const asItWas = earlierFleet(options.fleet, locate, builder);
  const earlier = await resolveScope(unrestrained(asItWas), request, session.sources(locate));
  const predecessors = predecessorsOf(fleet.clusters, earlier);
  const destination = new EarlierFleet(earlier, predecessors);
  const report = await runPipeline(runInMemory("plan", scope, destination), inMemory, NO_APPROVALS, options);

  noteBlindSpots(builder, asItWas, scope, predecessors);
  noteOrphans(builder, earlier, scope, predecessors);
  const orphans = builder.build("plan");
  const variants = [...report.variants, ...orphans.variants].sort(byClusterAndWorkload);
  return {
    ...report,
    variants,
    counts: countStates(variants),
    problems: [...report.problems, ...orphans.problems],
    // A digest names removals from the real records, and health is not known here.
    heldRemovals: report.heldRemovals && { ...report.heldRemovals, digest: undefined },
    rollouts: [],
  };
}

const NO_APPROVALS: Approvals = { removals: [], waves: [], resumes: [] };

const inMemory: RemoteFor = ({ name }) => ({ url: name, host: "", credentials: {} });

function runInMemory(command: RunCommand, scope: Scope, destination: Destination): Run {
  const healthSource = async () => undefined;
  return createRun({
    command,
    scope,
    destination,
    healthSource,
    clock: Date.now,
    askJobAge: async () => CURRENT_JOB,
    overrides: { skipWaves: true },
    stamping: stampingLimit(),
  });
}

function earlierFleet(paths: readonly string[], locate: Locate, builder: ReportBuilder): Fleet {
  try {
    return loadEarlierFleet(paths, locate);
  } catch (error) {
    for (const each of problemsOf(error))
      builder.note("warning", [
        problem(`the earlier fleet is invalid, so everything shows as added: ${describeProblem(each)}`),
      ]);
    return fleetOf([], async () => undefined);
  }
}

/** The earlier fleet stands for what is published, so nothing may hold its output back. */
function unrestrained(fleet: Fleet): Fleet {
  return {
    ...fleet,
    clusters: fleet.clusters.map((each) => ({ ...each, spec: { ...each.spec, freeze: undefined } })),
    topologies: fleet.topologies.map((each) => ({
      ...each,
      spec: { ...each.spec, suspend: false, rollout: undefined },
    })),
  };
}

/** By each Cluster's name, the earlier Cluster whose output it would find: one in the same place, or else itself. */
function predecessorsOf(clusters: readonly Cluster[], earlier: Scope): Map<string, Cluster> {
  const placeOf = (cluster: Cluster): string | undefined =>
    cluster.spec.repository && `${cluster.spec.repository.url} ${branchNameOf(cluster)} ${prefixOf(cluster)}`;
  const byPlace = new Map(earlier.clusters.flatMap((each) => (each.spec.repository ? [[placeOf(each), each]] : [])));
  return new Map(
    clusters.flatMap((cluster) => {
      const found = byPlace.get(placeOf(cluster)) ?? namesOfCluster(cluster).map(earlier.clusterNamed).find(Boolean);
      return found ? [[cluster.name, found]] : [];
    }),
  );
}

/** Repositories that hold the earlier fleet's output. Each is published when it is read, and is dropped after that. */
class EarlierFleet implements Destination {
  readonly #earlier: Scope;
  readonly #predecessors: ReadonlyMap<string, Cluster>;
  readonly #limit = stampingLimit();

  constructor(earlier: Scope, predecessors: ReadonlyMap<string, Cluster>) {
    this.#predecessors = predecessors;
    this.#earlier = earlier;
  }

  read<T>(address: Address, work: (history: History) => Promise<T>): Promise<T> {
    return this.#limit(async () => {
      const memory = new MemoryDestination();
      const cluster = this.#predecessors.get(address.remote.url);
      if (cluster) {
        const run = runInMemory("publish", this.#earlier, memory);
        const survey = await surveyBranch(run, { key: address.key, address, problems: [], clusters: [cluster] });
        await apply(
          run,
          survey,
          decideRun(run, [survey], {
            health: new Map(),
            outdated: [],
            approvals: NO_APPROVALS,
            delayOf: () => undefined,
          }),
        );
      }
      return memory.read(address, work);
    });
  }

  store(): void {}

  async drain(): Promise<void> {}

  write(): never {
    throw new Error("a plan writes nothing");
  }
}

/** Where the earlier fleet is known not to be what the repository holds, a publish does more than this plan shows. */
function noteBlindSpots(
  builder: ReportBuilder,
  earlier: Fleet,
  scope: Scope,
  predecessors: ReadonlyMap<string, Cluster>,
): void {
  for (const topology of scope.topologies) {
    if (earlier.topologies.some((each) => each.spec.suspend && owns(topology, ownerOf(each))))
      builder.note("warning", [
        problem("this Topology was suspended, and what changed meanwhile is published too", topology.origin),
      ]);
  }
  const branchOf = (cluster: Cluster): string => `${cluster.spec.repository?.url} ${branchNameOf(cluster)}`;
  for (const cluster of scope.clusters) {
    const predecessor = predecessors.get(cluster.name);
    const message =
      "the repository or the branch is new, so the output starts afresh unless you push the old branch there";
    if (predecessor?.spec.repository && branchOf(predecessor) !== branchOf(cluster))
      builder.note("warning", [problem(message)], { cluster: cluster.name });
  }
}

/** The output of a deleted Topology or Cluster stays in its repository, where no later run removes it. */
function noteOrphans(
  builder: ReportBuilder,
  earlier: Scope,
  scope: Scope,
  predecessors: ReadonlyMap<string, Cluster>,
): void {
  const successors = new Map(Array.from(predecessors, ([name, earlierCluster]) => [earlierCluster, name]));
  for (const cluster of earlier.clusters) {
    const successor = successors.get(cluster);
    const isGone = successor === undefined;
    if (isGone ? scope.narrowing.cluster : !scope.hasCluster(successor)) continue;
    for (const { workload } of earlier.assignedTo(cluster)) {
      const topology = ownerOf(workload.topology);
      const isOrphaned = isGone || !scope.fleet.topologies.some((each) => owns(each, topology));
      if (!isOrphaned || !scope.hasWorkload(workload.name)) continue;
      const subject = { cluster: cluster.name, workload: workload.name, topology };
      const message = `its ${isGone ? "Cluster" : "Topology"} is deleted, so its output would be left behind; retire it first if it should go`;
      builder.variants.push({ ...subject, state: "orphaned" });
      builder.note("warning", [problem(message)], subject);
    }
  }
}
