import { decodeText } from "../../functions/yaml/parse.ts";
import type { Problem } from "../../support/problem.ts";
import { fault, placed, problemsOf } from "../../support/problem.ts";
import { RECORDS } from "../fleet/repository.ts";
import type { Content, Tree } from "./history.ts";

/** The branch for facts that are not output. No agent applies it, and a revert of the output does not touch it. */
export const STATE_BRANCH = "topovar/state";

/** The kinds of fact on the state branch. Clusters may share a repository, so each has a file of its own for each kind. */
type StateKind = "devices" | "halts" | "removals" | "soaks";

/** A cluster's files of one kind. `names` are its name and its former names. */
export async function readStateFiles<T>(
  state: Tree,
  kind: StateKind,
  names: readonly string[],
  parse: (text: string) => T,
): Promise<T[]> {
  const found: T[] = [];
  for (const name of names) {
    const path = statePath(kind, name);
    const [blob, file] = [state.files.get(path), `${STATE_BRANCH}:${path}`];
    if (!blob) continue;
    const text = decodeText(await state.read(blob), file);
    found.push(placed({ file }, () => parse(text)));
  }
  return found;
}

/** The blobs of those files, which tell whether they have changed. */
export function stateBlobs(state: Tree, kind: StateKind, names: readonly string[]): (string | undefined)[] {
  return names.map((name) => state.files.get(statePath(kind, name)));
}

export function requireRoomForState(branch: string): void {
  if (STATE_BRANCH.startsWith(`${branch}/`))
    throw fault(`git cannot have that branch beside the branch ${branch}; publish to another branch`);
}

export function stateWriteProblems(error: unknown): Problem[] {
  return problemsOf(error).map((each) => ({ ...each, message: `cannot write to ${STATE_BRANCH}: ${each.message}` }));
}

/** The changes that leave a cluster with one file of this kind, under the first of its names, or without `value`, with none. */
export function stateContents(
  kind: StateKind,
  names: readonly string[],
  value: object | undefined,
): Map<string, Content> {
  const contents = new Map<string, Content>(names.map((name) => [statePath(kind, name), undefined]));
  return contents.set(statePath(kind, names[0] as string), value && { text: `${JSON.stringify(value, null, 2)}\n` });
}

function statePath(kind: StateKind, cluster: string): string {
  return `${RECORDS}${kind}/${cluster}.json`;
}
