import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { decode } from "../../functions/validation/decode.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import type { Address } from "../../repositories/destinations/destination.ts";
import { GitDestination } from "../../repositories/destinations/git.ts";
import { writeStateBranch } from "../../repositories/destinations/state-branch.ts";
import { GitClient } from "../../repositories/git/client.ts";
import { GitRunner } from "../../repositories/git/git.ts";
import { remoteOf, repositoryKey } from "../../repositories/git/remote.ts";
import { blobId } from "../../support/digest.ts";
import { fault } from "../../support/problem.ts";
import {
  type DeviceState,
  deviceContents,
  NEW_DEVICE,
  readDevice,
  withStatus,
} from "../../topology/records/devices.ts";
import type { History, Tree } from "../../topology/records/history.ts";
import { directoryPrefix, gitDirectory, gitRef, gitUrl, objectName } from "../../topology/schema/common.ts";
import { deploymentsIn, recordedClusters, wasEmptied } from "../margo/folder.ts";
import type { Desired, News, Source } from "./source.ts";
import type { Position } from "./state.ts";

export interface GitSourceOptions {
  readonly git: string;
  readonly branch?: string | undefined;
  readonly directory?: string | undefined;
  readonly report?: boolean | undefined;
}

/** A device's own folder in its repository, in any of Margo's formats. */
export class GitSource implements Source {
  readonly mayListOthers = false;
  readonly report: Source["report"];
  readonly #address: Address;
  readonly #prefix: string;
  readonly #cache: string;

  constructor({ git, branch = "main", directory = "", report }: GitSourceOptions, stateFolder: string) {
    const remote = remoteOf(decode(gitUrl, git, originOf("--git", undefined)), ".");
    this.#prefix = directoryPrefix(decode(gitDirectory, directory, originOf("--directory", undefined)));
    const key = `${repositoryKey(remote)} ${branch} ${this.#prefix}`;
    this.#address = { key, remote, branch: decode(gitRef, branch, originOf("--branch", undefined)) };
    this.#cache = join(stateFolder, "cache");
    this.report = report ? (news) => this.#report(news) : undefined;
  }

  deviceId(position: Position | undefined): string | undefined {
    return position?.cluster;
  }

  pull(position: Position | undefined): Promise<Desired | undefined> {
    const known = position?.source === this.#address.key ? position : undefined;
    return this.#withGit((destination) => destination.read(this.#address, (history) => this.#read(history, known)));
  }

  async #read(history: History, known: Position | undefined): Promise<Desired | undefined> {
    const { tip } = history;
    if (!tip) throw fault(`the repository has no branch ${this.#address.branch}`);
    if (tip.id === known?.commit) return undefined;
    const tree = await tip.tree(this.#prefix);
    if (tree.files.size === 0 && !(known && (await wasEmptied(history, this.#prefix))))
      throw fault(`nothing is published in ${this.#prefix || "the repository's root"}`);
    const [cluster = known?.cluster] = (await recordedClusters(tree)).filter(
      (name) => objectName.safeParse(name).success,
    );
    return {
      position: { source: this.#address.key, commit: tip.id, cluster },
      deployments: (await deploymentsIn(tree)).map(({ id, workload, text, digest }) => ({
        id,
        name: workload,
        text,
        digest,
      })),
    };
  }

  async #report({ position: { cluster }, capabilities, deployments }: News): Promise<void> {
    if (!cluster) return;
    const contentsOn = async (state: Tree) => {
      const before = (await readDevice(state, [cluster])) ?? NEW_DEVICE;
      let device = capabilities ? { ...before, capabilities: [capabilities] } : before;
      for (const { id, name, wanted, status } of deployments) {
        const received = { ...status, blob: wanted ? blobId(wanted.text) : null, reportedAt: new Date().toISOString() };
        device = withStatus(device, { id, workload: name }, received);
      }
      // A report that only repeats the last one makes no commit.
      const timeless = (each: DeviceState): unknown =>
        JSON.parse(JSON.stringify(each), (key, value) => (key === "reportedAt" ? undefined : value));
      return isDeepStrictEqual(timeless(device), timeless(before)) ? [] : [...deviceContents([cluster], device)];
    };
    await this.#withGit((destination) =>
      writeStateBranch(destination, this.#address, {
        subject: `Record the reports of ${cluster}`,
        clock: Date.now,
        contentsOn,
      }),
    );
  }

  /** Git's helper processes end with the work, so that an idle agent has none. */
  async #withGit<T>(work: (destination: GitDestination) => Promise<T>): Promise<T> {
    const runner = new GitRunner();
    const git = new GitClient(runner, { cache: this.#cache });
    try {
      return await work(new GitDestination(git));
    } finally {
      await git.close();
      runner.close();
    }
  }
}
