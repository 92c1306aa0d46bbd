import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { isInside } from "../../functions/pipeline/package-files.ts";
import { copyRevision } from "../../repositories/git/local.ts";
import { fault } from "../../support/problem.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import { type Locate, loadFleet } from "./files.ts";
import type { Session } from "./session.ts";

/** Runs `work` with a way to find files as they were at `ref`. What lies outside the fleet's repository is as it is now. */
export async function withRevision<T>(
  { options, runner }: Session,
  ref: string,
  work: (locate: Locate) => Promise<T>,
): Promise<T> {
  const [first = "."] = options.fleet;
  if (!existsSync(first)) throw fault("there is no such file or folder", { file: first });
  const scratch = mkdtempSync(join(tmpdir(), "topovar-"));
  try {
    const { root, copy } = await copyRevision(
      runner,
      statSync(first).isDirectory() ? first : dirname(first),
      ref,
      scratch,
    );
    const real = (path: string): string =>
      existsSync(path) ? realpathSync(path) : join(real(dirname(path)), relative(dirname(path), path));
    return await work((path) => {
      const absolute = real(resolve(path));
      return isInside(absolute, root) ? join(copy, relative(root, absolute)) : path;
    });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

export function loadEarlierFleet(paths: readonly string[], locate: Locate): Fleet {
  return loadFleet(
    paths.filter((path) => existsSync(locate(path))),
    locate,
  );
}
