import pLimit from "p-limit";
import type { Logger } from "pino";
import { type Branch, branchesOf } from "../../engine/load/branches.ts";
import type { Destination } from "../../repositories/destinations/destination.ts";
import { repositoryKey } from "../../repositories/git/remote.ts";
import { ensure, groupBy } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import { clientIdOf } from "../../topology/fleet/devices.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { Client } from "./client.ts";
import { Group, type GroupContext } from "./group.ts";
import { Inbox } from "./inbox.ts";
import type { Inventory } from "./inventory.ts";

/** Few enough that a caller who is waiting for git does not stand behind the whole fleet. */
const POLLS_AT_ONCE = 16;

/** A client that the inventory has, and the way to its repositories. */
export interface Admitted {
  readonly client: Client;
  readonly clusters: readonly Cluster[];
  readonly group: Group;
}

/** Knows who may call, and polls the repositories of those that have. */
export class ServedFleet {
  readonly #stateFolder: string;
  readonly #context: GroupContext;
  readonly #polling = pLimit(POLLS_AT_ONCE);
  readonly #queued = new Set<Group>();
  #clusters = new Map<string, Cluster>();
  /** By a digest of all that they take from the inventory, so that a change elsewhere leaves them as they are. */
  #groups = new Map<string, Group>();
  #members = new Map<string, Omit<Admitted, "client">>();
  #admitted = new Map<string, Admitted>();

  constructor(stateFolder: string, destination: Destination, log: Logger) {
    this.#stateFolder = stateFolder;
    this.#context = { destination, log, clusterNamed: (name) => this.#clusters.get(name) };
  }

  setInventory({ clusters, remoteFor }: Inventory): void {
    const [groups, admitted] = [this.#groups, this.#admitted];
    this.#clusters = new Map(clusters.map((each) => [each.name, each]));
    [this.#groups, this.#members, this.#admitted] = [new Map(), new Map(), new Map()];
    for (const branches of connected(branchesOf(clusters, remoteFor))) {
      const key = keyOf(branches);
      const group = groups.get(key) ?? new Group(branches, this.#context);
      this.#groups.set(key, group);
      for (const [id, own] of groupBy(
        branches.flatMap((each) => each.clusters),
        clientIdOf,
      ))
        this.#members.set(id, { clusters: own, group });
    }
    for (const [key, group] of groups) if (!this.#groups.has(key)) group.close();
    for (const id of new Set([...admitted.keys(), ...Inbox.clientsIn(this.#stateFolder)])) {
      const before = admitted.get(id);
      const group = this.admit(id, before?.client)?.group;
      if (group && group !== before?.group) this.#poll(group);
    }
  }

  /** Undefined until the client has been admitted. */
  find(id: string): Admitted | undefined {
    return this.#admitted.get(id);
  }

  /** Starts to follow a client's repositories. Undefined if it is no Cluster's. */
  admit(id: string, known?: Client): Admitted | undefined {
    const member = this.#members.get(id);
    if (!member) return undefined;
    const admitted = ensure(this.#admitted, id, () => ({
      ...member,
      client: known ?? new Client(id, this.#stateFolder),
    }));
    member.group.follow(admitted.client);
    return admitted;
  }

  poll(): void {
    for (const group of this.#groups.values()) if (group.isFollowed) this.#poll(group);
  }

  /** Tries once to get every report into git. */
  async flush(): Promise<void> {
    this.#polling.clearQueue();
    await Promise.all([...this.#groups.values()].filter(({ hasReports }) => hasReports).map((each) => each.sync()));
  }

  #poll(group: Group): void {
    if (this.#queued.has(group)) return;
    this.#queued.add(group);
    this.#polling(async () => {
      await group.sync();
      this.#queued.delete(group);
    });
  }
}

/** The branches in sets, such that no two sets share a repository or a client. */
function connected(branches: readonly Branch[]): Branch[][] {
  const tiesOf = ({ address, clusters }: Branch): string[] => [
    ...(address ? [`repository ${repositoryKey(address.remote)}`] : []),
    ...clusters.map((each) => `client ${clientIdOf(each)}`),
  ];
  const byTie = groupBy(
    branches.flatMap((branch) => tiesOf(branch).map((tie) => ({ tie, branch }))),
    ({ tie }) => tie,
  );
  const placed = new Set<Branch>();
  return branches.flatMap((first) => {
    if (placed.has(first)) return [];
    // A Set's loop also visits what is added while it runs.
    const set = new Set([first]);
    for (const branch of set) {
      placed.add(branch);
      for (const tie of tiesOf(branch)) {
        for (const tied of byTie.get(tie) ?? []) set.add(tied.branch);
        byTie.delete(tie);
      }
    }
    return [[...set]];
  });
}

function keyOf(branches: readonly Branch[]): string {
  const parts = branches.map(({ address, problems, clusters }) => [
    address,
    problems,
    clusters.map(({ name, spec }) => [name, spec.formerNames, spec.repository, spec.margo]),
  ]);
  return digest(JSON.stringify(parts), 32);
}
