import { groupBy, once } from "../../support/collections.ts";
import { problemsOf } from "../../support/problem.ts";
import { prefixOf } from "../fleet/repository.ts";
import { type Halt, readHalts } from "../records/halts.ts";
import { type History, publishedAt, treeAt } from "../records/history.ts";
import { type Published, recordsIn } from "../records/published.ts";
import type { WorkloadRecord } from "../records/record.ts";
import { type Revert, type RevertMark, revertMarks, revertsAt } from "../records/reverts.ts";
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
  readonly #marks = once(async () => groupBy(await revertMarks(this.#history), ({ prefix }) => prefix));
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

  /** What people have reverted in a folder. Marks that prove to hold no revert are not passed on. */
  async revertsIn(prefix: string, published: Published): Promise<Revert[]> {
    const marks = await this.#marks();
    const own = marks.get(prefix) ?? [];
    const reverts = await revertsAt(this.#history, own, published);
    marks.set(
      prefix,
      own.filter((mark) => reverts.some(({ commit }) => commit === mark.commit)),
    );
    return reverts;
  }

  /** The marks that the next commit must pass on, those of clusters outside the run too. */
  async openMarks(): Promise<RevertMark[]> {
    return [...(await this.#marks()).values()].flat();
  }

  /** The records that name this cluster, in folders that are no surveyed cluster's own. */
  async outputOf(cluster: Cluster): Promise<MisplacedOutput[]> {
    const all = await this.#outputByCluster();
    return namesOfCluster(cluster).flatMap((name) => all.get(name) ?? []);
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
