import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { own } from "../../functions/yaml/value.ts";
import { digest } from "../../support/digest.ts";
import { writeDurably } from "../../support/files.ts";
import { readStateFile } from "../margo/state-folder.ts";
import { MAX_UNPACKED_BYTES } from "./archive.ts";

const recordSchema = z.object({
  /** The digest of each file and link as its package shipped it. */
  files: z.record(z.string(), z.string()),
  /** The containers have been made since the files last changed. */
  isStarted: z.boolean(),
});

type Files = Readonly<Record<string, string>>;

/**
 * The folder that a Compose project runs in. Containers may keep data there through bind mounts, so it is never
 * replaced or deleted. Only the package's own files change, and one that someone has written to is kept.
 */
export class ProjectFolder {
  readonly path: string;
  readonly #recordFile: string;

  constructor(path: string) {
    this.path = path;
    this.#recordFile = `${path}.json`;
  }

  /** Moves in what differs from the last package. True if running containers may still see the old files. */
  async update(unpacked: string): Promise<boolean> {
    const last = readStateFile(this.#recordFile, recordSchema) ?? { files: {}, isStarted: false };
    const paths = pathsIn(unpacked);
    const files = Object.fromEntries(
      paths.flatMap((path) => {
        const found = digestAt(join(unpacked, path));
        return found ? [[path, found]] : [];
      }),
    );
    const isSame = isDeepStrictEqual(files, last.files);
    if (!isSame) await this.#record(last.files, false);
    mkdirSync(this.path, { recursive: true });
    for (const path of Object.keys(last.files)) if (!own(files, path)) this.#removeIfUntouched(path, last.files);
    for (const path of paths) this.#moveIn(unpacked, path, files, last.files);
    if (!isSame) await this.#record(files, false);
    return !isSame || !last.isStarted;
  }

  async markStarted(): Promise<void> {
    await this.#record(readStateFile(this.#recordFile, recordSchema)?.files ?? {}, true);
  }

  #record(files: Files, isStarted: boolean): Promise<void> {
    return writeDurably(this.#recordFile, JSON.stringify({ files, isStarted }));
  }

  #removeIfUntouched(path: string, shipped: Files): void {
    const [file, folder] = [join(this.path, path), dirname(join(this.path, path))];
    // A container may have put a link in a folder's place.
    if (existsSync(folder) && realpathSync(folder) === folder && digestAt(file) === shipped[path]) rmSync(file);
  }

  /** Folders come before what is in them, so by then each one on the way is a real folder. */
  #moveIn(unpacked: string, path: string, files: Files, before: Files): void {
    const [from, to] = [join(unpacked, path), join(this.path, path)];
    const [wanted, present] = [own(files, path), lstatSync(to, { throwIfNoEntry: false })];
    if (!wanted && present?.isDirectory()) return;
    if (wanted && present && (wanted === own(before, path) || wanted === digestAt(to))) return;
    const isUntouched = own(before, path) !== undefined && digestAt(to) === own(before, path);
    if (present && !isUntouched) renameSync(to, `${to}.saved-${Date.now()}`);
    if (wanted) renameSync(from, to);
    else mkdirSync(to, { mode: lstatSync(from).mode });
  }
}

/** Links are not followed. */
function pathsIn(root: string, folder = ""): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? [path, ...pathsIn(root, path)] : path;
  });
}

/** Undefined for anything but a link, or a file that a package could have held. */
function digestAt(path: string): string | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isSymbolicLink()) return `link ${readlinkSync(path)}`;
  if (!stats?.isFile() || stats.size > MAX_UNPACKED_BYTES) return undefined;
  return `${stats.mode & 0o100 ? "program" : "file"} ${digest(readFileSync(path), 32)}`;
}
