import pLimit from "p-limit";
import type { Logger } from "pino";
import type { Branch } from "../../engine/load/branches.ts";
import type { NewCommit } from "../../repositories/destinations/destination.ts";
import { type Address, type Destination, stateAddress } from "../../repositories/destinations/destination.ts";
import { afterLostRace } from "../../repositories/destinations/races.ts";
import { repositoryKey } from "../../repositories/git/remote.ts";
import { compareText, ensure, groupBy } from "../../support/collections.ts";
import { describeProblem, type Problem } from "../../support/problem.ts";
import { Debouncer, serial } from "../../support/timing.ts";
import { clientIdOf } from "../../topology/fleet/devices.ts";
import type { DeviceState } from "../../topology/records/devices.ts";
import { deviceContents } from "../../topology/records/devices.ts";
import { requireRoomForState, stateWriteProblems } from "../../topology/records/state.ts";
import { namesOfCluster } from "../../topology/schema/resources.ts";
import { BranchReader, type Reading, unreadable } from "./branch-reader.ts";
import type { Client } from "./client.ts";
import type { ClusterIndex } from "./next-manifest.ts";
import { type Plan, planFor } from "./plan.ts";

/** A device reports several states within seconds, and they make one commit. */
const QUIET_MS = 1000;
const MAX_BATCH_MS = 5000;
const FILES_AT_ONCE = 32;

export interface GroupContext extends ClusterIndex {
  readonly destination: Destination;
  readonly log: Logger;
}

/** A repository's state branch, as it was read together with the output. */
interface StateBranch {
  readonly address: Address;
  readonly tip: string | undefined;
}

/** There is none for a cluster whose repository cannot be named. */
type StateBranches = ReadonlyMap<Reading, StateBranch | undefined>;

/** One cluster's new state. */
interface Change {
  readonly plan: Plan;
  readonly names: readonly string[];
  readonly device: DeviceState;
  readonly branch: StateBranch;
}

/**
 * The clients that share repositories, kept in step with them: usually one device and its one repository. A manifest is
 * served only after each of its repositories has recorded its version. That push succeeds only from the tip that was
 * read, so two replicas can never give one version to different content.
 */
export class Group {
  readonly #branches: readonly Branch[];
  readonly #context: GroupContext;
  readonly #readers = new Map<string, BranchReader>();
  #isClosed = false;
  /** The clients that have called. The repositories of the others are left alone. */
  readonly #followed = new Map<string, Client>();
  /** The readings that a client needs nothing more for. */
  readonly #settled = new Map<Client, readonly Reading[]>();
  readonly #batch = new Debouncer(() => this.sync(), QUIET_MS, MAX_BATCH_MS);

  constructor(branches: readonly Branch[], context: GroupContext) {
    this.#branches = branches;
    this.#context = context;
  }

  get isFollowed(): boolean {
    return this.#followed.size > 0;
  }

  get hasReports(): boolean {
    return [...this.#followed.values()].some(({ inbox }) => inbox.reports.length > 0);
  }

  follow(client: Client): void {
    this.#followed.set(client.id, client);
  }

  /** The inventory has replaced it, so whatever it went on to record might no longer be so. */
  close(): void {
    this.#isClosed = true;
    for (const client of this.#followed.values()) client.isCaughtUp = false;
  }

  syncSoon(): void {
    this.#batch.request();
  }

  /** Reads the repositories, and records new versions and reports. It never rejects: each client is told its problem. */
  readonly sync = serial(async () => {
    try {
      for (let race = 0; !this.#isClosed && !(await this.#trySync()); race++) await afterLostRace(race);
    } catch (error) {
      for (const client of this.#followed.values()) {
        client.isCaughtUp = false;
        this.#settled.delete(client);
        this.#note(client, [{ message: (error as Error).message }]);
      }
    }
  });

  /** False if someone else has pushed meanwhile. */
  async #trySync(): Promise<boolean> {
    const stateBranches = await this.#read();
    const readings = [...stateBranches.keys()].sort((a, b) => compareText(a.cluster.name, b.cluster.name));
    const plans = [...groupBy(readings, ({ cluster }) => clientIdOf(cluster))].flatMap(([id, own]) => {
      const client = this.#followed.get(id) as Client;
      const settled = client.inbox.reports.length === 0 && this.#settled.get(client);
      return settled && own.every((each, at) => each === settled[at]) ? [] : planFor(client, own, this.#context);
    });

    const failures = await this.#record(plans, stateBranches);
    if (!failures) return false;
    await pLimit(FILES_AT_ONCE).map(plans, (plan) => this.#finish(plan, failures.get(plan)));
    return true;
  }

  /** Makes one commit in each repository. Gives the plans that it could not record, or undefined for a lost race. */
  async #record(
    plans: readonly Plan[],
    stateBranches: StateBranches,
  ): Promise<Map<Plan, readonly Problem[]> | undefined> {
    const changes = plans.flatMap((plan) =>
      Array.from(
        plan.changes,
        ([reading, device]): Change => ({
          plan,
          names: namesOfCluster(reading.cluster),
          device,
          branch: stateBranches.get(reading) as StateBranch,
        }),
      ),
    );
    const byRepository = groupBy(changes, ({ branch }) => repositoryKey(branch.address.remote));
    const failures = new Map<Plan, readonly Problem[]>();
    // Replicas push in one order, so the one that loses a race has written nothing yet.
    for (const [, own] of [...byRepository].sort(([a], [b]) => compareText(a, b))) {
      try {
        if (!(await this.#write(own))) return undefined;
      } catch (error) {
        for (const { plan } of own) failures.set(plan, stateWriteProblems(error));
      }
    }
    return failures;
  }

  /** Each followed cluster's reading, and the state branch that it is of. */
  async #read(): Promise<StateBranches> {
    const followed = new Set(this.#followed.keys());
    const readBranch = async ({
      key,
      address,
      problems,
      clusters: all,
    }: Branch): Promise<[Reading, StateBranch | undefined][]> => {
      const clusters = all.filter((each) => followed.has(clientIdOf(each)));
      if (!address || clusters.length === 0) return clusters.map((each) => [unreadable(each, problems), undefined]);
      const reader = ensure(this.#readers, key, () => new BranchReader(address));
      const { state, readings } = await reader.read(this.#context.destination, clusters);
      const branch = { address, tip: state };
      return readings.map((each) => [each, branch]);
    };
    return new Map((await Promise.all(this.#branches.map(readBranch))).flat());
  }

  /** Branches of one repository share its state branch, and may have read it at different moments. */
  async #write(changes: readonly Change[]): Promise<boolean> {
    const { address, tip } = (changes[0] as Change).branch;
    if (changes.some(({ branch }) => branch.tip !== tip)) return false;
    requireRoomForState(address.branch);
    const commit: NewCommit = {
      parent: tip,
      time: Date.now(),
      message: "Record devices' manifests and reports\n",
      contents: () => changes.flatMap(({ names, device }) => [...deviceContents(names, device)]),
    };
    return (await this.#context.destination.write(stateAddress(address), commit)) !== undefined;
  }

  async #finish(
    { client, readings, manifest, problems, changes, reports }: Plan,
    failure: readonly Problem[] | undefined,
  ): Promise<void> {
    const devices = readings.flatMap((each) => (!failure && changes.get(each)) || (each.device ?? []));
    client.isCaughtUp = devices.length === readings.length;
    if (client.isCaughtUp) client.devices = devices;
    this.#note(client, failure ?? problems);
    this.#settled.delete(client);
    if (failure) return;
    if (manifest && manifest.version !== client.manifest?.version)
      this.#context.log.info({ client: client.id, manifestVersion: manifest.version }, "serving a new manifest");
    await Promise.all([manifest && client.offer(manifest), client.inbox.remove(reports)]);
    if (manifest && changes.size === 0) this.#settled.set(client, readings);
  }

  #note(client: Client, problems: readonly Problem[]): void {
    const cause = problems.map(describeProblem).join("; ") || undefined;
    if (cause && cause !== client.problem)
      this.#context.log.warn(
        { client: client.id, manifestVersion: client.manifest?.version, cause },
        "cannot bring its manifest up to date",
      );
    client.problem = cause;
  }
}
