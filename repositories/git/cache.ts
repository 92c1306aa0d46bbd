import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Problem } from "../../support/problem.ts";
import type { Environment } from "../../support/runner.ts";
import { type GitRunner, withSettings } from "./git.ts";

const MAX_PACKS = 32;
const MAX_BYTES = 2 ** 31;
const STALE_MS = 24 * 3_600_000;

const SETTINGS = [
  ["core.fsync", "none"],
  ["core.compression", "1"],
  ["core.commitGraph", "false"],
  ["core.multiPackIndex", "false"],
  ["pack.threads", "1"],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
] as const;

/**
 * The cache lacks an object, or holds a bad one. Fetching again cures that. It is no `Fault`, so no code that turns
 * failures into problems can take it for a fault of the repository: it always reaches the code that repairs the cache.
 */
export class Damaged extends Error {
  /** The problem to report once repairing has failed too. */
  get problem(): Problem {
    return {
      message: `the cache is unusable: ${this.message}; check its disk, or pass another --cache`,
      isTransient: true,
    };
  }
}

/** A git folder for one command at a time, so that no two contend for a lock. */
export interface Slot {
  readonly directory: string;
  readonly env: Environment;
}

export function defaultCacheDirectory(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "topovar");
}

/**
 * One store of git objects for all repositories, shared between runs. It has no refs, configuration or locks:
 * an object is either there or fetched, so any number of runs may use it and losing it loses nothing.
 */
export class Cache {
  /** It held nothing when it was opened, so there is no use in asking whether it has a remote's tip. */
  readonly wasEmpty: boolean;
  readonly directory: string;
  readonly #objects: string;
  readonly #scratch: string;
  readonly #env: Environment;
  readonly #idle: Slot[] = [];

  constructor(directory: string, env: Environment) {
    this.directory = resolve(directory);
    this.#objects = join(this.directory, "objects");
    this.wasEmpty = !existsSync(this.#objects);
    mkdirSync(join(this.directory, "runs"), { recursive: true, mode: 0o700 });
    this.#scratch = mkdtempSync(join(this.directory, "runs", "run-"));
    this.#env = withSettings({ ...env, GIT_OBJECT_DIRECTORY: this.#objects }, SETTINGS);
  }

  /** A folder that goes when the cache is closed. */
  temporaryFolder(): string {
    mkdirSync(this.#scratch, { recursive: true, mode: 0o700 });
    return mkdtempSync(join(this.#scratch, "t-"));
  }

  newSlot(): Slot {
    const directory = this.temporaryFolder();
    this.#makeObjectFolders();
    mkdirSync(join(directory, "refs"));
    writeFileSync(join(directory, "HEAD"), "ref: refs/heads/none\n");
    writeFileSync(join(directory, "config"), "[core]\n\tbare = true\n");
    return { directory, env: { ...this.#env, GIT_DIR: directory } };
  }

  /** A slot in which a command failed may hold its locks, so only one that succeeded is used again. */
  async withSlot<T extends { readonly isOk: boolean }>(work: (slot: Slot) => Promise<T>): Promise<T> {
    const idle = this.#idle.pop();
    const slot = idle && existsSync(idle.directory) && existsSync(this.#objects) ? idle : this.newSlot();
    const result = await work(slot);
    if (result.isOk) this.#idle.push(slot);
    else rmSync(slot.directory, { recursive: true, force: true, maxRetries: 3 });
    return result;
  }

  discardObjects(): void {
    if (existsSync(this.#objects)) {
      const bin = this.temporaryFolder();
      renameSync(this.#objects, join(bin, "objects"));
      rmSync(bin, { recursive: true, force: true, maxRetries: 3 });
    }
    this.#makeObjectFolders();
  }

  /** Changes when this run or another discards the objects. */
  identity(): string {
    const folder = statSync(this.#objects, { throwIfNoEntry: false });
    return `${folder?.ino} ${folder?.birthtimeMs}`;
  }

  /** A file system that has been repaired may have left a file where a folder was. */
  #makeObjectFolders(): void {
    for (const folder of [this.#objects, join(this.#objects, "pack")]) {
      if (statSync(folder, { throwIfNoEntry: false })?.isFile()) rmSync(folder, { force: true });
      mkdirSync(folder, { recursive: true, mode: 0o700 });
    }
  }

  /** Keeps the packs few, since every git command opens them all, and the whole within its size. */
  async tidy(git: GitRunner): Promise<void> {
    const packs = entriesIn(join(this.#objects, "pack")).filter((path) => path.endsWith(".pack"));
    const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (packs.reduce((sum, path) => sum + sizeOf(path), 0) > MAX_BYTES) this.discardObjects();
    else if (packs.length > MAX_PACKS || entriesIn(join(this.#objects, "00")).length > 1000) {
      await this.withSlot(({ env }) => git.run(["repack", "-d", "-n", "-q", "--geometric=2", "--window=0"], { env }));
    }
  }

  close(): void {
    const isStale = (path: string): boolean =>
      (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) < Date.now() - STALE_MS;
    const leftByKilledRuns = [
      ...entriesIn(join(this.directory, "runs")),
      ...entriesIn(join(this.#objects, "pack")).filter((path) => /\/tmp_[^/]*$/.test(path)),
    ].filter(isStale);
    for (const path of [this.#scratch, ...leftByKilledRuns])
      rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  }
}

function entriesIn(folder: string): string[] {
  return statSync(folder, { throwIfNoEntry: false })?.isDirectory()
    ? readdirSync(folder).map((name) => join(folder, name))
    : [];
}
