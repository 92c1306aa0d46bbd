import { existsSync, lstatSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fault } from "../../support/problem.ts";

/** Throws if there is something other than a folder at the path, or on the way to it. */
export function requireFolderOrNothing(path: string | undefined, flag: string): void {
  let existing = resolve(path ?? "/");
  while (!existsSync(existing) && !isLink(existing)) existing = dirname(existing);
  if (existsSync(existing) && statSync(existing).isDirectory()) return;
  throw fault(`${flag} needs a folder, and this is not one`, {
    file: existing === resolve(path ?? "") ? (path ?? "") : existing,
  });
}

function isLink(path: string): boolean {
  return (
    existsSync(dirname(path)) &&
    statSync(dirname(path)).isDirectory() &&
    lstatSync(path, { throwIfNoEntry: false }) !== undefined
  );
}
