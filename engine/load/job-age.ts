import { realpathSync, statSync } from "node:fs";
import { dirname, relative } from "node:path";
import { isInside } from "../../functions/pipeline/package-files.ts";
import type { GitRunner } from "../../repositories/git/git.ts";
import { Checkout, checkoutOf } from "../../repositories/git/later-commits.ts";
import { partition } from "../../support/collections.ts";
import { type Problem, problem } from "../../support/problem.ts";
import { listSome } from "../../support/wording.ts";
import type { Scope } from "../../topology/survey/scope.ts";
import { isFleetFile, scan } from "./files.ts";

/** Whether the fleet that a run has read is still what its branch holds. */
export interface JobAge {
  /** Why the run must change nothing. */
  readonly outdated: readonly Problem[];
  /** Why that could not be asked. */
  readonly warnings: readonly Problem[];
}

export const CURRENT_JOB: JobAge = { outdated: [], warnings: [] };

/** A fleet may also be read from a pipe. */
function isOnDisk(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && (stats.isFile() || stats.isDirectory());
}

/** Asks each checkout that holds part of the fleet whether later commits have changed the fleet's files or blueprints. */
export async function askJobAge(git: GitRunner, paths: readonly string[], { assignments }: Scope): Promise<JobAge> {
  const named = paths.filter((path) => isOnDisk(path)).map((path) => realpathSync(path));
  const [folders, files] = partition(named, (path) => statSync(path).isDirectory());
  const blueprints = new Set(
    [...assignments.byCluster.values()].flatMap((own) =>
      own.flatMap(({ compiled }) => compiled?.blueprint.directory ?? []),
    ),
  );
  // A file of the fleet may be a link, and a folder of it may lie in a submodule, which changes as one path.
  const targets = new Set(scan(named, (path) => path).files.map((file) => realpathSync(file)));
  const isOfFleet = (changed: string): boolean =>
    targets.has(changed) ||
    folders.some(
      (folder) => isInside(folder, changed) || (isInside(changed, folder) && isFleetFile(relative(folder, changed))),
    ) ||
    [...blueprints].some((folder) => isInside(changed, folder) || isInside(folder, changed));

  const roots = await Promise.all(
    Array.from(new Set([...folders, ...files.map((file) => dirname(file))]), (folder) => checkoutOf(git, folder)),
  );
  const [outdated, warnings]: [Problem[], Problem[]] = [[], []];
  for (const root of new Set(roots.flatMap((each) => each ?? []))) {
    const later = await new Checkout(git, root, isOfFleet).laterCommits();
    if (later.kind === "unknown")
      warnings.push(
        problem(`cannot ask whether this is the fleet's latest commit, so it is taken to be: ${later.cause}`),
      );
    if (later.kind !== "changed") continue;
    const changed = listSome(
      later.files.map((file) => relative(root, file)),
      3,
    );
    outdated.push(
      problem(
        `a newer commit of the fleet, on ${later.branch}, has changed ${changed}; run from that commit, tag this one, or pass --take-over`,
      ),
    );
  }
  return { outdated, warnings };
}
