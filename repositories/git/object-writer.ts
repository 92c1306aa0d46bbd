import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import type { Writable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Content } from "../../topology/records/history.ts";
import { type Cache, Damaged } from "./cache.ts";
import { causeOf } from "./git.ts";

const MAX_BUFFERED = 4 << 20;

export interface CommitObject {
  readonly parent: string | undefined;
  /** As git writes them: a name, an address, a time and a zone. */
  readonly author: string;
  readonly committer: string;
  readonly message: string;
  readonly contents: Iterable<readonly [path: string, content: Content]>;
}

interface Import {
  readonly input: Writable;
  readonly blobs: Set<string>;
  /** The ids of its commits, in order, once everything is in the cache. */
  readonly finished: Promise<readonly string[] | Damaged>;
}

interface Queued {
  /** Made when it is its turn, so that thousands are never text at once. */
  readonly make: () => CommitObject;
  readonly resolve: (id: string) => void;
  readonly reject: (error: unknown) => void;
}

/** Writes objects through `git fast-import`. Commits that are asked for together share one process and one pack. */
export class ObjectWriter {
  readonly #cache: Cache;
  #import: Import | undefined;
  #queue: Queued[] = [];
  #flushed: Promise<void> = Promise.resolve();

  constructor(cache: Cache) {
    this.#cache = cache;
  }

  /** Stores a blob for a later commit. */
  keep(text: string, id: string): void {
    this.#import ??= this.#start();
    if (this.#import.blobs.has(id)) return;
    this.#import.blobs.add(id);
    this.#import.input.write(`blob\n${data(text)}`);
  }

  /** Waits while git is far behind. */
  async catchUp(current = this.#import): Promise<void> {
    if (!current || current.input.writableLength < MAX_BUFFERED) return;
    await Promise.race([current.finished, new Promise((resolve) => current.input.write("", resolve))]);
  }

  commit(make: () => CommitObject): Promise<string> {
    if (this.#queue.length === 0) this.#flushed = this.#flushed.then(() => nextTurn()).then(() => this.#flush());
    return new Promise((resolve, reject) => this.#queue.push({ make, resolve, reject }));
  }

  async close(): Promise<void> {
    await this.#flushed;
    if (this.#import) await this.#flush();
  }

  async #flush(): Promise<void> {
    const queue = this.#queue.splice(0);
    try {
      const current = this.#import ?? this.#start();
      this.#import = undefined;
      for (const { make } of queue) {
        current.input.write(commands(make()));
        await this.catchUp(current);
      }
      current.input.end("done\n");
      const ids = await current.finished;
      if (ids instanceof Damaged) throw ids;
      for (const [index, { resolve }] of queue.entries()) resolve(ids[index] as string);
    } catch (error) {
      for (const { reject } of queue) reject(error);
    }
  }

  #start(): Import {
    const { env, directory } = this.#cache.newSlot();
    const child = spawn("git", ["fast-import", "--quiet", "--done", "--depth=0"], { env });
    let [stdout, stderr] = ["", ""];
    child.stdout.on("data", (chunk) => {
      stdout += chunk;
    });
    child.stderr.on("data", (chunk) => {
      stderr += chunk;
    });
    const finished = new Promise<string[] | Damaged>((resolve) => {
      child.on("error", (error) => resolve(new Damaged(error.message)));
      child.on("close", (code) => {
        rmSync(directory, { recursive: true, force: true });
        resolve(
          code === 0
            ? stdout.split("\n")
            : new Damaged(causeOf({ isOk: false, stdout, stderr: stderr.replace(/^fast-import: .*/m, "") })),
        );
      });
    });
    return { input: child.stdin.on("error", () => {}), blobs: new Set(), finished };
  }
}

/** The branch is reset afterwards, so the next commit starts afresh and no ref is ever written. */
function commands({ parent, author, committer, message, contents }: CommitObject): string {
  let [deletions, writes] = ["", ""];
  for (const [path, content] of contents) {
    const name = `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
    if (!content) deletions += `D ${name}\n`;
    else
      writes +=
        "blob" in content ? `M 100644 ${content.blob} ${name}\n` : `M 100644 inline ${name}\n${data(content.text)}`;
  }
  const head = `commit refs/topovar\nmark :1\nauthor ${author}\ncommitter ${committer}\n${data(message)}`;
  return `${head}${parent ? `from ${parent}\n` : ""}${deletions}${writes}\nget-mark :1\nreset refs/topovar\n\n`;
}

function data(text: string): string {
  return `data ${Buffer.byteLength(text)}\n${text}\n`;
}
