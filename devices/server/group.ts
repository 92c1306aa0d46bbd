import type { Logger } from "pino";
import type { Branch } from "../../engine/load/branches.ts";
import { type Address, type Destination, stateAddress } from "../../repositories/destinations/destination.ts";
import { afterLostRace } from "../../repositories/destinations/races.ts";
import { repositoryKey } from "../../repositories/git/remote.ts";
import { compareText, ensure, groupBy } from "../../support/collections.ts";
import { describeProblem, type Problem, problemsOf } from "../../support/problem.ts";
import { Debouncer, serial } from "../../support/timing.ts";
import { clientIdOf } from "../../topology/fleet/devices.ts";
import { deviceContents } from "../../topology/records/devices.ts";
import type { Content } from "../../topology/records/history.ts";
import { requireRoomForState, STATE_BRANCH } from "../../topology/records/state.ts";
import { namesOfCluster } from "../../topology/schema/resources.ts";
import { BranchReader, type Reading, unreadable } from "./branch-reader.ts";
import type { Client } from "./client.ts";
import type { ClusterIndex } from "./next-manifest.ts";
import { type Plan, planFor } from "./plan.ts";

/** A device reports several states within seconds, and they make one commit. */
const QUIET_MS = 1000;
const MAX_BATCH_MS = 5000;

export interface GroupContext extends ClusterIndex {
  readonly destination: Destination;
  readonly log: Logger;
}

/** A repository's state branch, as it was read together with the output. */
interface StateBranch {
  readonly address: Address;
  readonly tip: string | undefined;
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

    const changes = plans.flatMap((plan) =>
      Array.from(plan.changes, ([reading, device]) => ({
        plan,
        reading,
        device,
        ...(stateBranches.get(reading) as StateBranch),
      })),
    );
    const failures = new Map<Plan, readonly Problem[]>();
    // Replicas push in one order, so the one that loses a race has written nothing yet.
    for (const [, own] of [...groupBy(changes, ({ address }) => repositoryKey(address.remote))].sort(([a], [b]) =>
      compareText(a, b),
    )) {
      const contents = own.flatMap(({ reading, device }) => [
        ...deviceContents(namesOfCluster(reading.cluster), device),
      ]);
      try {
        if (!(await this.#write(own, contents))) return false;
      } catch (error) {
        const problems = problemsOf(error).map(({ message }) => ({
          message: `cannot write to ${STATE_BRANCH}: ${message}`,
        }));
        for (const { plan } of own) failures.set(plan, problems);
      }
    }
    await Promise.all(plans.map((plan) => this.#finish(plan, failures.get(plan))));
    return true;
  }

  /** Each followed cluster's reading, and the state branch that it is of. */
  async #read(): Promise<Map<Reading, StateBranch | undefined>> {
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
  async #write(reads: readonly StateBranch[], contents: readonly [string, Content][]): Promise<boolean> {
    const { address, tip } = reads[0] as StateBranch;
    if (reads.some((each) => each.tip !== tip)) return false;
    requireRoomForState(address.branch);
    const commit = {
      parent: tip,
      time: Date.now(),
      message: "Record devices' manifests and reports\n",
      contents: () => contents,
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
