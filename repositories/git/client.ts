import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { fault, Unreachable } from "../../support/problem.ts";
import type { Environment, ProgramResult } from "../../support/runner.ts";
import { type Author, authorEnvironment, configuredAuthor } from "./author.ts";
import { Cache, Damaged, defaultCacheDirectory, type Slot } from "./cache.ts";
import { causeOf, type GitRunner, userEnvironment, withSettings } from "./git.ts";
import { Hosts } from "./hosts.ts";
import { ObjectReader } from "./object-reader.ts";
import { type CommitObject, ObjectWriter } from "./object-writer.ts";
import { type Remote, withCredentials } from "./remote.ts";

export interface GitOptions {
  /** Where fetched objects are kept between runs; `~/.cache/topovar` by default. */
  readonly cache?: string | undefined;
  /** The most git commands at once for each host; 8 by default. */
  readonly concurrency?: number | undefined;
  /** The seconds that one git command may take; 120 by default. */
  readonly gitTimeout?: number | undefined;
}

const MAX_REPAIRS = 4;
const FETCH = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-maintenance"];
/** A global pre-push hook is for its owner's working trees, and there is none here. */
const PUSH = ["push", "--quiet", "--no-verify", "--no-thin", "--no-follow-tags", "--recurse-submodules=no"];
const BAD_OBJECTS =
  /is corrupt|unable to (?:unpack|read) [\da-f]{40}|inflate: |bad (?:packed |tree )?object|SHA1 COLLISION/i;

/** Talks to remotes with git's own client. It has no working trees: everything is read from and written to the cache. */
export class GitClient {
  readonly runner: GitRunner;
  readonly cache: Cache;
  readonly objects: ObjectReader;
  readonly writer: ObjectWriter;
  /** Is asked before each push; while it says no, none is made. */
  mayPush: () => boolean = () => true;
  readonly #env: Environment;
  readonly #hosts: Hosts;
  readonly #timeoutMs: number | undefined;
  readonly #signing = pLimit(availableParallelism());
  #author: Promise<Author> | undefined;
  #generation = 0;

  constructor(runner: GitRunner, { cache, concurrency, gitTimeout }: GitOptions, env = userEnvironment()) {
    this.runner = runner;
    this.cache = new Cache(cache ?? defaultCacheDirectory(), env);
    this.objects = new ObjectReader(this.cache);
    this.writer = new ObjectWriter(this.cache);
    this.#env = env;
    this.#hosts = new Hosts(concurrency);
    this.#timeoutMs = gitTimeout === undefined ? undefined : gitTimeout * 1000;
  }

  /** The commit ids of the refs that match, by their full names. */
  async listRefs(
    remote: Remote,
    options: readonly string[],
    patterns: readonly string[],
  ): Promise<Map<string, string>> {
    const result = await this.#retrying(remote, () =>
      this.#call(remote, ["ls-remote", ...options, "--", remote.url, ...patterns]),
    );
    if (!result.isOk) throw this.#failure("read", remote, result);
    const refs = new Map(
      Array.from(result.stdout.matchAll(/^(\w+)\t(.*)$/gm), ([, id, name]) => [name as string, id as string]),
    );
    if ([...refs.values()].some((id) => id.length !== 40))
      throw fault("repositories with SHA-256 ids are not supported");
    return refs;
  }

  async tipOf(remote: Remote, branch: string): Promise<string | undefined> {
    return (await this.listRefs(remote, ["--heads"], [`refs/heads/${branch}`])).get(`refs/heads/${branch}`);
  }

  /** Fetches one ref or commit, with `depth` commits of its history. Undefined if the remote has no such ref. */
  async fetch(remote: Remote, ref: string, depth = 1): Promise<string | undefined> {
    return (await this.#fetch(remote, depth, [ref]))[0]?.id;
  }

  /** Fetches a ref, and with the same request another that the remote may lack. Without the first, there is neither. */
  async fetchPair(remote: Remote, ref: string, optional: string): Promise<[string | undefined, string | undefined]> {
    // Git fails on a missing ref, but not on a pattern that matches nothing. A pattern needs a place to be stored.
    const [first, ...matches] = await this.#fetch(remote, 1, [ref, `${optional}*:refs/fetched/ref*`]);
    return [first?.id, matches.find(({ name }) => `refs/heads/${name}` === optional)?.id];
  }

  async #fetch(remote: Remote, depth: number, refspecs: readonly string[]): Promise<{ id: string; name: string }[]> {
    let fetched = "";
    const result = await this.#retrying(remote, () =>
      this.#call(remote, [...FETCH, `--depth=${depth}`, "--", remote.url, ...refspecs], {
        before: ({ directory }) => rmSync(join(directory, "shallow"), { force: true }),
        after: ({ directory }) => {
          fetched = readFileSync(join(directory, "FETCH_HEAD"), "utf8");
          // A ref that stayed would tell the slot's next remote that we have its whole history.
          rmSync(join(directory, "refs/fetched"), { recursive: true, force: true });
        },
      }),
    );
    if (!result.isOk && !/couldn't find remote ref|not our ref|unadvertised object/.test(result.stderr))
      throw this.#failure("read", remote, result);
    return Array.from(fetched.matchAll(/^(\w+)\t.*?\t(?:branch '(\S+)')?/gm), ([, id = "", name = ""]) => ({
      id,
      name,
    }));
  }

  /** Fetches every branch and tag with its history, to find a commit that the remote will not give by its id. */
  async search(remote: Remote, commit: string): Promise<string | undefined> {
    const { env, directory } = this.cache.newSlot();
    try {
      return await this.#search(remote, commit, env);
    } finally {
      rmSync(directory, { recursive: true, force: true });
    }
  }

  async #search(remote: Remote, commit: string, env: Environment): Promise<string | undefined> {
    const args = [...FETCH, "--refetch", "--", remote.url, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"];
    const result = await this.#retrying(remote, () =>
      this.#hosts.run(remote, () =>
        withCredentials(env, remote, (all) => this.runner.run(args, { env: all, timeoutMs: this.#timeoutMs })),
      ),
    );
    if (!result.isOk) throw this.#failure("read", remote, result);
    return (await this.runner.run(["rev-list", "--all"], { env })).stdout
      .split("\n")
      .find((id) => id.startsWith(commit));
  }

  async commit(time: number, make: () => Omit<CommitObject, "author" | "committer">): Promise<string> {
    this.#author ??= configuredAuthor(this.runner, this.#env);
    const author = await this.#author;
    let made: Pick<CommitObject, "parent" | "message">;
    const unsigned = await this.writer.commit(() => {
      const commit = make();
      const date = `${Math.floor(time / 1000)} +0000`;
      made = { parent: commit.parent, message: commit.message };
      return { ...commit, author: `${author.author} ${date}`, committer: `${author.committer} ${date}` };
    });
    const { signing } = author;
    if (!signing) return unsigned;
    const tree = await this.objects.rootOf(unsigned);
    const result = await this.#signing(() =>
      this.cache.withSlot(({ env }) =>
        this.runner.run(["commit-tree", "-S", ...(made.parent ? ["-p", made.parent] : []), tree], {
          env: withSettings({ ...env, ...authorEnvironment(author) }, signing),
          input: made.message,
        }),
      ),
    );
    if (!result.isOk) throw fault(`cannot sign the commit: ${causeOf(result)}`);
    return result.stdout.trim();
  }

  /** Moves the branch from `parent` to `commit`. False if the branch is no longer at `parent`. */
  async push(remote: Remote, branch: string, commit: string, parent: string | undefined): Promise<boolean> {
    for (let attempt = 1; ; attempt++) {
      const result = await this.#call(remote, [...PUSH, "--", remote.url, `${commit}:refs/heads/${branch}`], {
        // The parent is marked shallow, so git accepts this push only while the remote branch is exactly at the parent.
        // Otherwise a push could bring back commits that someone removed with a force-push.
        before: (slot) => {
          if (!this.mayPush()) throw fault("the push was called off");
          markShallow(slot, parent);
        },
      });
      if (result.isOk) return true;
      // Servers word a lost race in many ways. Where the branch is now says what happened.
      const tip = await this.tipOf(remote, branch).catch(() => parent);
      if (tip !== parent) return tip === commit;
      if (await this.#hosts.shouldRetry(remote, result, attempt)) continue;
      await this.#verify(commit, parent);
      throw this.#failure("push to", remote, result);
    }
  }

  /** Runs `work` again after damage to the cache: first with `mustFetch`, and then on an empty cache. */
  async repairing<T>(work: (mustFetch: boolean) => Promise<T>): Promise<T> {
    for (let attempt = 0; ; attempt++) {
      const generation = this.#generation;
      try {
        return await work(attempt > 0);
      } catch (error) {
        if (!(error instanceof Damaged)) throw error;
        if (attempt >= MAX_REPAIRS) throw new Unreachable([error.problem]);
        if (attempt > 0 && generation === this.#generation) this.discardCache();
      }
    }
  }

  async close(): Promise<void> {
    this.objects.stop();
    await this.writer.close();
    await this.cache.tidy(this.runner);
    this.cache.close();
  }

  /** Closes it, and removes what it has fetched. */
  async discard(): Promise<void> {
    this.objects.stop();
    await this.writer.close();
    rmSync(this.cache.directory, { recursive: true, force: true, maxRetries: 3 });
  }

  #failure(verb: string, remote: Remote, result: ProgramResult): Error {
    const own = result.stderr.replace(/^remote: .*/gm, "");
    const isOfCache = own.includes(this.cache.directory) || BAD_OBJECTS.test(own);
    return isOfCache ? new Damaged(causeOf(result)) : unreachable(verb, remote, result);
  }

  forgetTenant(tenant: string): void {
    this.#hosts.forget(tenant);
  }

  discardCache(): void {
    this.#generation++;
    this.cache.discardObjects();
    this.objects.stop();
  }

  /** Throws `Damaged` if the fault of a failed push lies in the cache. */
  async #verify(commit: string, parent: string | undefined): Promise<void> {
    const generation = this.#generation;
    const result = await this.cache.withSlot((slot) => {
      markShallow(slot, parent);
      return this.runner.run(["rev-list", "--verify-objects", "--quiet", commit], { env: slot.env });
    });
    if (result.isOk) return;
    if (generation === this.#generation && /corrupt|hash mismatch|inflate|is empty/.test(result.stderr))
      this.discardCache();
    throw new Damaged(causeOf(result));
  }

  async #retrying(remote: Remote, call: () => Promise<ProgramResult>): Promise<ProgramResult> {
    for (let attempt = 1; ; attempt++) {
      const before = this.cache.identity();
      const result = await call();
      if (result.isOk) return result;
      // A fetch fails in many ways when the cache is discarded under it, and most do not name the cache.
      if (attempt <= MAX_REPAIRS && this.cache.identity() !== before) continue;
      if (!(await this.#hosts.shouldRetry(remote, result, attempt))) return result;
    }
  }

  #call(
    remote: Remote,
    args: readonly string[],
    hooks: { before?: (slot: Slot) => void; after?: (slot: Slot) => void } = {},
  ): Promise<ProgramResult> {
    return this.#hosts.run(remote, () =>
      this.cache.withSlot(async (slot) => {
        hooks.before?.(slot);
        const result = await withCredentials(slot.env, remote, (env) =>
          this.runner.run(args, { env, timeoutMs: this.#timeoutMs }),
        );
        if (result.isOk) hooks.after?.(slot);
        return result;
      }),
    );
  }
}

function markShallow({ directory }: Slot, commit: string | undefined): void {
  // Rewriting a file in place makes some file systems flush it to disk.
  rmSync(join(directory, "shallow"), { force: true });
  if (commit) writeFileSync(join(directory, "shallow"), `${commit}\n`);
}

/** The URL is left out unless it is the cause, so that one outage on many repositories reads as one problem. */
function unreachable(verb: string, { url, host, credentials }: Remote, result: ProgramResult): Unreachable {
  const hidden = [credentials.username, credentials.password, credentials.bearerToken].filter(
    (each) => each && each.length > 7,
  ) as string[];
  const cause = hidden
    .reduce((text, secret) => text.replaceAll(secret, "***"), causeOf(result))
    .replaceAll(url.replace(/^file:\/\//, ""), "…")
    .replace(/ after \d+ ms/, "");
  const isMissing = /not found|does not (?:exist|appear to be a git repository)|could not be found/i.test(cause);
  const where = isMissing ? ` ${url}` : host && ` on ${host}`;
  const hint = /could not read (?:Username|Password)/.test(cause)
    ? "; git has no credentials that this server accepts"
    : "";
  return new Unreachable([{ message: `cannot ${verb} the repository${where}: ${cause}${hint}`, isTransient: true }]);
}
