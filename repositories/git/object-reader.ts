import { type ChildProcessByStdio, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { type Cache, Damaged } from "./cache.ts";

export interface TreeEntry {
  readonly name: string;
  readonly id: string;
  readonly kind: "tree" | "file" | "other";
}

interface Request {
  readonly id: string;
  readonly resolve: (content: Buffer | undefined) => void;
  readonly reject: (error: Error) => void;
}

/** Reads objects through one `git cat-file --batch`. */
export class ObjectReader {
  readonly #cache: Cache;
  #process: ChildProcessByStdio<Writable, Readable, null> | undefined;
  #requests: Request[] = [];
  #unsent = "";

  constructor(cache: Cache) {
    this.#cache = cache;
  }

  /** Undefined if the cache does not have it. */
  find(id: string): Promise<Buffer | undefined> {
    this.#process ??= this.#start();
    if (this.#unsent === "") {
      process.nextTick(() => {
        this.#process?.stdin.write(this.#unsent);
        this.#unsent = "";
      });
    }
    this.#unsent += `${id}\n`;
    return new Promise((resolve, reject) => this.#requests.push({ id, resolve, reject }));
  }

  async read(id: string): Promise<Buffer> {
    const content = await this.find(id);
    if (!content) throw new Damaged(`object ${id} is missing`);
    return content;
  }

  async rootOf(commit: string): Promise<string> {
    return (await this.read(commit)).toString("latin1", "tree ".length, "tree ".length + 40);
  }

  async readTree(id: string): Promise<TreeEntry[]> {
    const content = await this.read(id);
    const entries: TreeEntry[] = [];
    for (let at = 0; at < content.length; ) {
      const space = content.indexOf(0x20, at);
      const end = content.indexOf(0, space);
      const mode = content.toString("latin1", at, space);
      const kind = mode.endsWith("40000") ? "tree" : mode.startsWith("100") ? "file" : "other";
      entries.push({
        name: content.toString("utf8", space + 1, end),
        id: content.toString("hex", end + 1, end + 21),
        kind,
      });
      at = end + 21;
    }
    return entries;
  }

  /** Stops the process, failing what was asked of it. The next read starts another. */
  stop(cause = "it was replaced"): void {
    this.#process?.kill();
    this.#process = undefined;
    this.#unsent = "";
    for (const { reject } of this.#requests.splice(0)) reject(new Damaged(cause));
  }

  #start(): ChildProcessByStdio<Writable, Readable, null> {
    const { env, directory } = this.#cache.newSlot();
    const child = spawn("git", ["cat-file", "--batch"], { env, stdio: ["pipe", "pipe", "ignore"] });
    const fail = (): void => {
      if (this.#process === child) this.stop("an object cannot be read");
      rmSync(directory, { recursive: true, force: true });
    };
    child.on("error", fail).on("close", fail).stdin.on("error", fail);
    let chunks: Buffer[] = [];
    let [size, needed] = [0, 0];
    child.stdout.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size < needed || this.#process !== child) return;
      const { rest, wanted } = this.#answer(chunks.length === 1 ? chunk : Buffer.concat(chunks));
      [chunks, size, needed] = [rest.length > 0 ? [rest] : [], rest.length, wanted];
    });
    return child;
  }

  /** Answers the requests whose objects have arrived whole. */
  #answer(output: Buffer): { rest: Buffer; wanted: number } {
    let [at, answered, wanted] = [0, 0, 0];
    for (let lineEnd = output.indexOf(0x0a); lineEnd >= 0; lineEnd = output.indexOf(0x0a, at)) {
      const [, type, size] = output.toString("latin1", at, lineEnd).split(" ");
      const end = size === undefined ? lineEnd : lineEnd + 1 + Number(size);
      wanted = end >= output.length ? end + 1 - at : 0;
      if (wanted > 0) break;
      const request = this.#requests[answered++];
      const content = size === undefined ? undefined : output.subarray(lineEnd + 1, end);
      const hash = content && createHash("sha1").update(`${type} ${size}\0`).update(content).digest("hex");
      if (content && hash !== request?.id) request?.reject(new Damaged(`object ${request.id} is corrupt`));
      else request?.resolve(content);
      at = end + 1;
    }
    this.#requests.splice(0, answered);
    return { rest: output.subarray(at), wanted };
  }
}
