import { Fault } from "../../support/problem.ts";
import { type Commit, type History, NO_HISTORY } from "../../topology/records/history.ts";
import { STATE_BRANCH } from "../../topology/records/state.ts";
import { Damaged } from "../git/cache.ts";
import type { GitClient } from "../git/client.ts";
import { GitCommit } from "../git/commit.ts";
import { type Address, type Destination, type NewCommit, NO_TIPS, type Tips } from "./destination.ts";

const STATE_REF = `refs/heads/${STATE_BRANCH}`;
const MAX_DAMAGED_WRITES = 3;

/** Is given a repository before it is read, and says whether there is anything to read. */
export type Prepare = (address: Address) => Promise<boolean>;

/** Real repositories, through git and its cache. */
export class GitDestination implements Destination {
  readonly #git: GitClient;
  readonly #prepare: Prepare | undefined;
  readonly #visited = new Set<string>();
  /** For each branch, how many writes in a row have found the cache damaged. */
  readonly #damage = new Map<string, number>();
  /** The cache has been emptied for the damage that writes are finding now. */
  #hasDiscarded = false;

  constructor(git: GitClient, prepare?: Prepare) {
    this.#git = git;
    this.#prepare = prepare;
  }

  async read<T>(address: Address, work: (history: History) => Promise<T>, known?: Tips): Promise<T> {
    if (this.#prepare && !(await this.#prepare(address))) return work(NO_HISTORY);
    return this.#git.repairing(async (isRepair) => {
      const mustFetch = isRepair || this.#damage.has(address.key);
      const tips = known && !mustFetch ? known : await this.#fetchTips(address, mustFetch);
      return work({
        tip: await this.#load(tips.branch),
        state: await this.#load(tips.state),
        find: (id) => this.#find(address, id, isRepair),
        ancestor: (id, distance) => this.#ancestor(address, id, distance),
      });
    });
  }

  /** It costs one request, and fetches nothing. */
  async tips({ remote, branch }: Address): Promise<Tips> {
    const refs = await this.#git.listRefs(remote, ["--heads"], [`refs/heads/${branch}`, STATE_REF]);
    return { branch: refs.get(`refs/heads/${branch}`), state: refs.get(STATE_REF) };
  }

  store(text: string, blob: string): void {
    this.#git.writer.keep(text, blob);
  }

  drain(): Promise<void> {
    return this.#git.writer.catchUp();
  }

  async write(
    { key, remote, branch }: Address,
    { parent, time, message, contents }: NewCommit,
  ): Promise<string | undefined> {
    const damagedWrites = this.#damage.get(key) ?? 0;
    if (this.#damage.size === 0) this.#hasDiscarded = false;
    this.#damage.delete(key);
    try {
      const commit = await this.#git.commit(time, () => ({ parent, message, contents: contents() }));
      return (await this.#git.push(remote, branch, commit, parent)) ? commit : undefined;
    } catch (error) {
      if (!(error instanceof Damaged)) throw error;
      if (damagedWrites >= MAX_DAMAGED_WRITES) throw new Fault([error.problem]);
      // Fetching again brings what is missing, but does not replace what is there and bad.
      if (damagedWrites === 1 && !this.#hasDiscarded) this.#git.discardCache();
      this.#hasDiscarded ||= damagedWrites === 1;
      this.#damage.set(key, damagedWrites + 1);
      return undefined;
    }
  }

  /** Finds where the branches stand, and makes sure that the cache has those commits. */
  async #fetchTips(address: Address, mustFetch: boolean): Promise<Tips> {
    const git = this.#git;
    const isSurelyMissing = git.cache.wasEmpty && !this.#visited.has(address.key);
    this.#visited.add(address.key);
    if (!mustFetch && !isSurelyMissing) {
      const tips = await this.tips(address);
      if (!tips.branch) return NO_TIPS;
      if ((await git.objects.find(tips.branch)) && (!tips.state || (await git.objects.find(tips.state)))) return tips;
    }
    const [branch, state] = await git.fetchPair(address.remote, `refs/heads/${address.branch}`, STATE_REF);
    return { branch, state };
  }

  async #find({ remote }: Address, id: string, mustFetch: boolean): Promise<Commit | undefined> {
    const isCached = !mustFetch && (await this.#git.objects.find(id));
    return isCached || (await this.#git.fetch(remote, id)) ? this.#load(id) : undefined;
  }

  /** Each fetch goes many times as deep as the last, so a long search costs a few of them. */
  async #ancestor({ remote, branch }: Address, id: string, distance: number): Promise<Commit | undefined> {
    const git = this.#git;
    if (!(await git.objects.find(id))) await git.fetch(remote, `refs/heads/${branch}`, distance * 16);
    return (await git.objects.find(id)) && this.#load(id);
  }

  async #load(id: string | undefined): Promise<Commit | undefined> {
    const { objects } = this.#git;
    return id === undefined ? undefined : new GitCommit(objects, id, await objects.read(id));
  }
}
