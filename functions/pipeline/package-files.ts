import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, posix, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { compareText } from "../../support/collections.ts";
import type { Problem } from "../../support/problem.ts";
import { fault, problem } from "../../support/problem.ts";
import { decodeText } from "../yaml/parse.ts";

export const MAX_FILE_BYTES = 16 << 20;
export const MAX_PACKAGE_BYTES = 64 << 20;

const IS_READ = /(?:\.ya?ml|\.json|^Kptfile)(?:\.hbs)?$/;
/** kpt and the sync agents pass over these, though their authors surely meant them to be read. */
const IS_MISNAMED = /(?:\.ya?ml|\.json|^Kptfile)(?:\.hbs)?\s*$/i;
const MISNAMED =
  "this file is left out, since its name is not Kptfile and does not end in .yaml, .yml or .json, in lower case; rename it, or list it in .krmignore";

export interface PackageFile {
  /** The folder of its package, from the root package. */
  readonly package: string;
  /** Its path from its own package's folder. */
  readonly path: string;
  /** How messages name it. */
  readonly file: string;
  readonly text: string;
}

/** The YAML, JSON and templates of a package and its subpackages, less what each one's `.krmignore` lists. */
export function readPackageFiles(
  directory: string,
  root = directory,
  onPassedOver: (warning: Problem) => void = () => {},
): PackageFile[] {
  const boundary = realpathSync(directory);
  const files: PackageFile[] = [];
  let total = 0;

  const read = (path: string): string => {
    const file = posix.join(root, path);
    const real = realPath(join(boundary, path), file);
    if (!isInside(real, boundary)) throw fault("this link leads out of the package; copy the file in", { file });
    const stats = statSync(real);
    if (!stats.isFile()) throw fault("this is not a regular file; remove it, or list it in .krmignore", { file });
    total += stats.size;
    if (total > MAX_PACKAGE_BYTES) throw fault(`a package may hold at most ${MAX_PACKAGE_BYTES >> 20} MiB`, { file });
    return readText(real, file, MAX_FILE_BYTES);
  };

  const visit = (folder: string, parent: { home: string; ignored: Ignore }): void => {
    const entries = readdirSync(join(boundary, folder), { withFileTypes: true }).sort((a, b) =>
      compareText(a.name, b.name),
    );
    const has = (name: string): boolean => entries.some((each) => each.name === name);
    const startsPackage = folder === "" || has("Kptfile") || has("Kptfile.hbs");
    const rules = startsPackage && has(".krmignore") ? read(posix.join(folder, ".krmignore")) : "";
    const scope = startsPackage ? { home: folder, ignored: ignore({ ignorecase: false }).add(rules) } : parent;
    for (const each of entries) {
      const full = posix.join(folder, each.name);
      const path = scope.home === "" ? full : full.slice(scope.home.length + 1);
      if (each.name === ".git") continue;
      if (each.isDirectory()) visit(full, scope);
      else if (each.name !== "Kptfile" && scope.ignored.ignores(path)) continue;
      else if (IS_READ.test(each.name))
        files.push({ package: scope.home, path, file: posix.join(root, full), text: read(full) });
      else if (IS_MISNAMED.test(each.name)) onPassedOver(problem(MISNAMED, { file: posix.join(root, full) }));
      else if (each.isSymbolicLink() && statSync(join(boundary, full), { throwIfNoEntry: false })?.isDirectory()) {
        throw fault("links to folders are not followed; copy the folder in, or list it in .krmignore", {
          file: posix.join(root, full),
        });
      }
    }
  };

  visit("", { home: "", ignored: ignore() });
  return files;
}

/** A failed export leaves such a file, and what it held would otherwise vanish unseen. */
export function emptyFile(file: string): Problem {
  return problem("this file is empty; fill it, or remove it", { file });
}

/** The path with its links followed. `file` is how a message names it. */
export function realPath(path: string, file: string): string {
  if (!existsSync(path)) throw fault("this link leads nowhere; mend it, or remove it", { file });
  return realpathSync(path);
}

export function readText(path: string, file: string, maxBytes: number): string {
  const stats = statSync(path);
  if (stats.size > maxBytes) throw fault(`a file may be at most ${maxBytes >> 20} MiB; split it`, { file });
  return decodeText(readFileSync(path), file);
}

export function isInside(path: string, folder: string): boolean {
  const step = relative(folder, path);
  return !/^\.\.(?:[/\\]|$)/.test(step) && !isAbsolute(step);
}

export function isKustomization({ path }: Pick<PackageFile, "path">): boolean {
  return /(?:^|\/)kustomization\.ya?ml$/.test(path);
}
