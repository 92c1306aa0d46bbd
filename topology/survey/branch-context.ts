import { groupBy, once } from "../../support/collections.ts";
import { problemsOf } from "../../support/problem.ts";
import { prefixOf } from "../fleet/repository.ts";
import { type Halt, readHalts } from "../records/halts.ts";
import { type History, treeAt } from "../records/history.ts";
import { type Published, publishedAt, recordsIn } from "../records/published.ts";
import type { WorkloadRecord } from "../records/record.ts";
import {
  type MarkedFolder,
  type Revert,
  type RevertMark,
  readMarkedFolder,
  revertMarks,
  revertsOf,
} from "../records/reverts.ts";
import { readSoaks, type Soaks } from "../records/soaks.ts";
import { readSpentRemovals } from "../records/spent-removals.ts";
import { type Cluster, namesOfCluster } from "../schema/resources.ts";

/** Where a cluster's output lies, apart from the folder that its Cluster names. */
export interface MisplacedOutput {
  readonly prefix: string;
  readonly record: WorkloadRecord;
}

/** What the surveys of one branch's clusters need to know beyond their own folders. Each part is read on first use. */
export class BranchContext {
  readonly #history: History;
  readonly #clusters: readonly Cluster[];
  readonly #marked = once(() => this.#readMarkedFolders());
  /** The marked folders that have proved to hold no revert. */
  readonly #settled = new Set<MarkedFolder>();
  readonly #state = once(() => treeAt(this.#history.state, ""));
  readonly #outputByCluster = once(() => this.#findAllOutput());

  /** `clusters` are those of the branch that the run surveys. */
  constructor(history: History, clusters: readonly Cluster[]) {
    this.#clusters = clusters;
    this.#history = history;
  }

  publishedIn(prefix: string): Promise<Published> {
    return publishedAt(this.#history.tip, prefix);
  }

  async haltsOf(cluster: Cluster): Promise<readonly Halt[]> {
    return this.#history.state ? readHalts(await this.#state(), cluster) : [];
  }

  async soaksOf(cluster: Cluster): Promise<Soaks | undefined> {
    return this.#history.state && readSoaks(await this.#state(), cluster);
  }

  async spentRemovalsOf(cluster: Cluster): Promise<readonly string[]> {
    return this.#history.state ? readSpentRemovals(await this.#state(), cluster) : [];
  }

  /** What people have reverted of a cluster's output, in its folder or in one that they have moved it from since. */
  async revertsOf(cluster: Cluster, published: Published): Promise<Revert[]> {
    const { byPrefix, byCluster } = await this.#marked();
    const elsewhere = namesOfCluster(cluster).flatMap((name) => byCluster.get(name) ?? []);
    const folders = [...(byPrefix.get(prefixOf(cluster)) ?? []), ...elsewhere];
    for (const folder of folders) if (revertsOf([folder], published).length === 0) this.#settled.add(folder);
    return revertsOf(folders, published);
  }

  /** The marks that the next commit must pass on, those of clusters outside the run too. */
  async openMarks(): Promise<RevertMark[]> {
    return [...(await this.#marked()).byPrefix.values()]
      .flat()
      .filter((folder) => folder.publications.length > 0 && !this.#settled.has(folder))
      .map(({ commit, prefix }) => ({ commit, prefix }));
  }

  /** The records that name this cluster, in folders that are no surveyed cluster's own. */
  async outputOf(cluster: Cluster): Promise<MisplacedOutput[]> {
    const all = await this.#outputByCluster();
    return namesOfCluster(cluster).flatMap((name) => all.get(name) ?? []);
  }

  async #readMarkedFolders(): Promise<Record<"byPrefix" | "byCluster", Map<string | undefined, MarkedFolder[]>>> {
    const marks = await revertMarks(this.#history);
    const folders = await Promise.all(marks.map((mark) => readMarkedFolder(this.#history, mark)));
    const surveyed = new Set(this.#clusters.map(prefixOf));
    const leftBehind = folders.filter(({ prefix }) => !surveyed.has(prefix));
    return {
      byPrefix: groupBy(folders, ({ prefix }) => prefix),
      byCluster: groupBy(leftBehind, ({ cluster }) => cluster),
    };
  }

  async #findAllOutput(): Promise<Map<string, MisplacedOutput[]>> {
    const outputIn = async (prefix: string): Promise<MisplacedOutput[]> => {
      // A folder that cannot be read is reported by the cluster that it belongs to.
      const published = await this.publishedIn(prefix).catch((error) => void problemsOf(error));
      return published ? recordsIn(published).map((record) => ({ prefix, record })) : [];
    };
    const surveyed = new Set(this.#clusters.map(prefixOf));
    const prefixes = ((await this.#history.tip?.recordFolders()) ?? []).filter((prefix) => !surveyed.has(prefix));
    return groupBy((await Promise.all(prefixes.map(outputIn))).flat(), ({ record }) => record.cluster);
  }
}
