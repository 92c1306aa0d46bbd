import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Files } from "../../functions/krm/files.ts";
import { insidePath } from "../../functions/krm/resource.ts";
import { fault } from "../../support/problem.ts";
import { OUT_DIR_MARKER } from "../load/files.ts";
import { requireFolderOrNothing } from "../load/folders.ts";
import { type Batch, DIRECT_WRITER, type FileWriter, threadedWriter } from "./file-writer.ts";

const BATCH = 100;

export interface Written {
  readonly cluster: string;
  readonly workload: string;
  readonly topology: string;
  readonly files: readonly string[];
}

/** The folder that `render` writes to. It removes only files that it wrote. */
export class OutDir {
  readonly #root: string;
  readonly #marker: string;
  readonly #old = new Map<string, Written>();
  readonly #lines: string[] = [];
  readonly #writer: FileWriter;
  readonly #isNew: boolean;
  #batch: Batch;
  #listed = 0;

  constructor(root: string, isLarge: boolean) {
    this.#root = root;
    this.#batch = { root, removals: [], writes: [] };
    this.#marker = join(root, OUT_DIR_MARKER);
    requireFolderOrNothing(root, "--out-dir");
    mkdirSync(root, { recursive: true });
    this.#isNew = !existsSync(this.#marker);
    if (this.#isNew) {
      if (readdirSync(root).length > 0)
        throw fault("this folder is not empty, and render did not make it; name a new or empty one", { file: root });
      writeFileSync(this.#marker, "");
    }
    // A run that was killed leaves two lines for one variant, and the files of both.
    for (const line of readFileSync(this.#marker, "utf8").match(/^\{.*\]\}$/gm) ?? []) {
      const written: Written = this.#parse(line);
      const key = keyOf(written);
      this.#old.set(key, { ...written, files: [...new Set([...(this.#old.get(key)?.files ?? []), ...written.files])] });
    }
    this.#writer = isLarge ? threadedWriter() : DIRECT_WRITER;
  }

  write(variant: Omit<Written, "files">, files: Files): Promise<void> | undefined {
    const old = this.#old.get(keyOf(variant));
    this.#old.delete(keyOf(variant));
    const { cluster, workload, topology } = variant;
    for (const path of this.#isNew ? [] : files.keys()) {
      const file = join(this.#root, cluster, path);
      if (!old?.files.includes(path) && existsSync(file))
        throw fault("render did not write this file, so it is not overwritten; move it away", { file });
    }
    this.#lines.push(`${JSON.stringify({ cluster, workload, topology, files: [...files.keys()] })}\n`);
    this.#remove(cluster, old?.files.filter((path) => !files.has(path)) ?? []);
    for (const [path, text] of files) this.#batch.writes.push([`${cluster}/${path}`, text, old !== undefined]);
    return this.#batch.writes.length >= BATCH ? this.#flush() : undefined;
  }

  /** Removes the earlier output that is stale. The rest, such as that of a variant that failed, stays. */
  async finish(isStale: (written: Written) => boolean): Promise<void> {
    for (const written of this.#old.values()) {
      if (isStale(written)) this.#remove(written.cluster, written.files);
      else this.#lines.push(`${JSON.stringify(written)}\n`);
    }
    await this.#flush();
    await this.#writer.finish();
    writeFileSync(`${this.#marker}.new`, this.#lines.sort().join(""));
    renameSync(`${this.#marker}.new`, this.#marker);
  }

  close(): Promise<void> {
    return this.#writer.close();
  }

  #parse(line: string): Written {
    try {
      return JSON.parse(line);
    } catch {
      throw fault("this file is damaged; render to a new folder", { file: this.#marker });
    }
  }

  #remove(cluster: string, paths: readonly string[]): void {
    this.#batch.removals.push(...paths.map((path) => insidePath(`${cluster}/${path}`)));
  }

  /** Files are listed before they are written, so that none is ever left behind unknown. */
  async #flush(): Promise<void> {
    const [batch, lines] = [this.#batch, this.#lines.slice(this.#listed)];
    [this.#batch, this.#listed] = [{ root: this.#root, removals: [], writes: [] }, this.#lines.length];
    appendFileSync(this.#marker, lines.join(""));
    await this.#writer.write(batch);
  }
}

function keyOf({ cluster, workload }: Pick<Written, "cluster" | "workload">): string {
  return `${cluster}/${workload}`;
}
