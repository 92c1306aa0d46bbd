import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { ensure } from "../functions/collections.ts";
import type { Files } from "../functions/krm/files.ts";
import { insidePath } from "../functions/krm/resource.ts";
import { fault } from "../functions/problem.ts";

/** Lists what `render` has written, a line of JSON for each variant. A folder without it is not ours to change. */
export const OUT_DIR_MARKER = ".topovar-render";
const BATCH = 64;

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
  #pending: { cluster: string; files: Files; stale: readonly string[]; isNew: boolean }[] = [];

  constructor(root: string) {
    this.#root = root;
    this.#marker = join(root, OUT_DIR_MARKER);
    mkdirSync(root, { recursive: true });
    if (!existsSync(this.#marker)) {
      if (readdirSync(root).length > 0)
        throw fault("this folder is not empty, and render did not make it; name a new or empty one", { file: root });
      writeFileSync(this.#marker, "");
    }
    // A run that was killed leaves two lines for one variant, and the files of both.
    for (const line of readFileSync(this.#marker, "utf8").match(/^\{.*\]\}$/gm) ?? []) {
      const written: Written = JSON.parse(line);
      const key = keyOf(written);
      this.#old.set(key, { ...written, files: [...new Set([...(this.#old.get(key)?.files ?? []), ...written.files])] });
    }
  }

  write(variant: Omit<Written, "files">, files: Files): void {
    const old = this.#old.get(keyOf(variant));
    this.#old.delete(keyOf(variant));
    const { cluster, workload, topology } = variant;
    this.#lines.push(`${JSON.stringify({ cluster, workload, topology, files: [...files.keys()] })}\n`);
    this.#pending.push({ cluster, files, stale: old?.files.filter((path) => !files.has(path)) ?? [], isNew: !old });
    if (this.#pending.length >= BATCH) this.#flush();
  }

  /** Removes the earlier output that is stale. The rest, such as that of a variant that failed, stays. */
  finish(isStale: (written: Written) => boolean): void {
    this.#flush();
    for (const written of this.#old.values()) {
      if (isStale(written)) this.#remove(written.cluster, written.files);
      else this.#lines.push(`${JSON.stringify(written)}\n`);
    }
    writeFileSync(`${this.#marker}.new`, this.#lines.sort().join(""));
    renameSync(`${this.#marker}.new`, this.#marker);
  }

  /** Files are listed before they are written, so that none is ever left behind unknown. */
  #flush(): void {
    if (this.#pending.length === 0) return;
    appendFileSync(this.#marker, this.#lines.slice(-this.#pending.length).join(""));
    const folders = new Map<string, boolean>();
    for (const { cluster, files, stale, isNew } of this.#pending) {
      this.#remove(cluster, stale);
      for (const [path, text] of files) {
        const file = `${this.#root}/${cluster}/${path}`;
        if (!isNew && existsSync(file)) {
          if (readFileSync(file, "utf8") === text) continue;
          // Rewriting a file in place makes some file systems flush it to disk.
          rmSync(file);
        }
        ensure(folders, dirname(file), () => mkdirSync(dirname(file), { recursive: true }) !== "");
        writeFileSync(file, text);
      }
    }
    this.#pending = [];
  }

  #remove(cluster: string, paths: readonly string[]): void {
    for (const each of paths) {
      const path = insidePath(`${cluster}/${each}`);
      rmSync(join(this.#root, path), { force: true });
      for (
        let folder = dirname(path);
        folder !== "." && isEmptyFolder(join(this.#root, folder));
        folder = dirname(folder)
      ) {
        rmdirSync(join(this.#root, folder));
      }
    }
  }
}

function keyOf({ cluster, workload }: Pick<Written, "cluster" | "workload">): string {
  return `${cluster}/${workload}`;
}

function isEmptyFolder(path: string): boolean {
  return existsSync(path) && readdirSync(path).length === 0;
}
