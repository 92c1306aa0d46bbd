import { type Problem, problem } from "../../support/problem.ts";
import { kubernetesFolder, margoFile } from "../fleet/repository.ts";
import type { Published, PublishedWorkload } from "../records/published.ts";
import { recordsFolder, type WorkloadRecord } from "../records/record.ts";
import type { Assignment } from "../stamping/assign.ts";
import { asComponentOf } from "../stamping/ownership.ts";
import type { FileEdit, Proposal } from "./proposal.ts";

/** A published workload that takes a new name, because the fleet lists its old one in `formerNames`. */
export interface Rename {
  readonly from: string;
  readonly to: string;
}

/** The workloads that are published only under a former name. */
export function renamesIn(assignments: readonly Assignment[], { workloads }: Published): Rename[] {
  const isAssigned = (name: string): boolean => assignments.some(({ workload }) => workload.name === name);
  const renames: Rename[] = [];
  for (const {
    workload: { name: to, spec },
  } of assignments) {
    const isFree = (name: string): boolean => !isAssigned(name) && !renames.some(({ from }) => from === name);
    const from = spec.formerNames?.findLast((name) => workloads.get(name)?.recordBlob !== undefined && isFree(name));
    if (from !== undefined && workloads.get(to)?.recordBlob === undefined) renames.push({ from, to });
  }
  return renames;
}

/** Why a workload's files cannot move. */
export function renameErrors(rename: Rename, { workloads, tree }: Published): Problem[] {
  return [...(workloads.get(rename.from)?.files ?? [])].flatMap(([path, blob]) => {
    const file = movedPath(path, rename);
    if (tree.files.has(file))
      return problem(`renaming workload ${rename.from} would overwrite this file; move it away`, { file });
    return blob
      ? []
      : problem("this is a link or a submodule, which a rename cannot move; make it a file", { file: path });
  });
}

/** The folder as it would be if the workload's files, edits and record had been moved, with nothing else changed. */
export function withRename(published: Published, rename: Rename): Published {
  const { from, to } = rename;
  const old = published.workloads.get(from) as PublishedWorkload;
  const record = old.record as WorkloadRecord;
  const moveKeys = <T>(entries: Iterable<readonly [string, T]>): [string, T][] =>
    Array.from(entries, ([path, value]) => [movedPath(path, rename), value]);
  const moveFiles = (files: Readonly<Record<string, string>>) => Object.fromEntries(moveKeys(Object.entries(files)));
  const moved: PublishedWorkload = {
    ...old,
    files: new Map([...(published.workloads.get(to)?.files ?? []), ...moveKeys(old.files)]),
    bases: old.bases.map((path) => movedPath(path, rename)),
    record: {
      ...record,
      workload: to,
      files: moveFiles(record.files),
      objects: record.objects.map((id) => asComponentOf(id, to)),
    },
  };
  const workloads = new Map(published.workloads).set(to, moved);
  workloads.delete(from);
  return { ...published, workloads, tree: { ...published.tree, files: new Map(moveKeys(published.tree.files)) } };
}

/** A proposal that was made on the renamed folder, as it applies to the real one. */
export function withMovedFiles(proposal: Proposal, rename: Rename, real: Published): Proposal {
  const realPath = (path: string): string => movedPath(path, { from: rename.to, to: rename.from });
  const handEdits = proposal.handEdits.map(realPath);
  if (proposal.kind === "blocked") {
    const problems = proposal.problems.map(({ message, at }) =>
      problem(message, at && { ...at, file: realPath(at.file) }),
    );
    return { ...proposal, handEdits, problems };
  }
  if (proposal.kind !== "write") return proposal;
  const moves = [...real.tree.files].flatMap(([path, blob]): FileEdit[] => {
    const moved = movedPath(path, rename);
    return moved === path
      ? []
      : [
          [path, null],
          [moved, blob],
        ];
  });
  return { ...proposal, handEdits, formerName: rename.from, edits: [...new Map([...moves, ...proposal.edits])] };
}

function movedPath(path: string, { from, to }: Rename): string {
  if (path === margoFile(from)) return margoFile(to);
  const folderOf = [kubernetesFolder, recordsFolder].find((each) => path.startsWith(each(from)));
  return folderOf ? folderOf(to) + path.slice(folderOf(from).length) : path;
}
