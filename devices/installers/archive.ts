import { join, posix } from "node:path";
import type { ReadEntry } from "tar";
import { lazyLibrary } from "../../support/lazy.ts";
import { Fault, fault } from "../../support/problem.ts";

const tar = lazyLibrary<typeof import("tar")>("tar");

/** In the order in which Compose looks for them. */
export const COMPOSE_FILES = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];

const MAX_ENTRIES = 50_000;
export const MAX_UNPACKED_BYTES = 1 << 30;
/** What one read inflates to is in memory all at once. */
const READING = { sync: true, strict: true, maxReadSize: 32 << 10 } as const;

interface Entry {
  readonly path: string;
  readonly type: ReadEntry["type"];
  readonly target: string;
}

/** Unpacks a Compose package into an empty folder, once all of it is known to be safe. Gives the project's folder there. */
export function unpack(file: string, folder: string): string {
  try {
    const entries = entriesIn(file);
    const root = rootOf(entries);
    const links = new Set(entries.flatMap(({ path, type }) => (type === "SymbolicLink" ? path : [])));
    for (const entry of entries) requireInside(entry, root, links);
    tar().extract({ ...READING, file, cwd: folder, preserveOwner: false, onReadEntry: dropSpecialBits });
    return join(folder, root);
  } catch (error) {
    throw error instanceof Fault
      ? error
      : fault(`the package is not a tar archive that can be unpacked (${(error as Error).message})`);
  }
}

function entriesIn(file: string): Entry[] {
  const entries: Entry[] = [];
  let bytes = 0;
  const onReadEntry = ({ path, type, linkpath = "", size }: ReadEntry): void => {
    bytes += size;
    if (entries.length >= MAX_ENTRIES || bytes > MAX_UNPACKED_BYTES)
      throw fault(`a package may hold at most ${MAX_ENTRIES} files and ${MAX_UNPACKED_BYTES >> 30} GiB`);
    if (leadsOut(path)) throw unsafe(path, "leads out of the package");
    entries.push({ path: normalized(path), type, target: linkpath });
  };
  tar().list({ ...READING, file, onReadEntry });
  return entries;
}

/** Margo asks for one top folder. Earlier packages have their files at the top. */
function rootOf(entries: readonly Entry[]): string {
  const folders = entries.flatMap(({ path }) =>
    COMPOSE_FILES.includes(posix.basename(path)) && path.split("/").length <= 2 ? posix.dirname(path) : [],
  );
  const [root, another] = folders.includes(".") ? ["."] : new Set(folders);
  if (!root || another) throw fault("the package must have one top folder that holds compose.yaml");
  return root;
}

function requireInside({ path, type, target }: Entry, root: string, links: ReadonlySet<string>): void {
  const isInRoot = (inner: string): boolean => !leadsOut(posix.relative(`/top/${root}`, posix.join("/top", inner)));
  if (isBelowLink(path, links)) throw unsafe(path, "lies behind a link");
  if (type === "SymbolicLink") {
    // A `..` after a name could go up from wherever another link has led.
    const goesUpOnlyFirst = !leadsOut(target.replace(/^(?:\.\.?(?:\/|$))*/, ""));
    const isTooHigh =
      target.split("/").filter((part) => part === "..").length >=
      posix.relative(`/top/${root}`, `/top/${path}`).split("/").length;
    if (!goesUpOnlyFirst || isTooHigh) throw unsafe(path, "is a link that leads out of the package");
  } else if (type === "Link") {
    const original = normalized(target);
    if (leadsOut(target) || !isInRoot(original) || links.has(original) || isBelowLink(original, links))
      throw unsafe(path, "is a link that leads out of the package");
  } else if (type !== "File" && type !== "Directory") throw unsafe(path, "is not a file, a folder or a link");
}

function isBelowLink(path: string, links: ReadonlySet<string>): boolean {
  const parent = posix.dirname(path);
  return parent !== path && (links.has(parent) || isBelowLink(parent, links));
}

function leadsOut(path: string): boolean {
  return path.startsWith("/") || path.split("/").includes("..");
}

function normalized(path: string): string {
  return posix.normalize(path).replace(/\/$/, "");
}

/** Setuid, setgid and sticky. */
function dropSpecialBits(entry: ReadEntry): void {
  if (entry.mode) entry.mode &= 0o777;
}

function unsafe(path: string, reason: string): Fault {
  return fault(`the package is refused: ${JSON.stringify(path)} ${reason}`);
}
