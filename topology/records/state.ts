import { decodeText } from "../../functions/yaml/parse.ts";
import { placed } from "../../support/problem.ts";
import type { Cluster } from "../schema/resources.ts";
import { namesOfCluster } from "../schema/resources.ts";
import type { Content } from "./history.ts";
import type { Tree } from "./published.ts";
import { RECORDS } from "./record.ts";

/** The branch for facts that are not output. No agent applies it, and a revert of the output does not touch it. */
export const STATE_BRANCH = "topovar/state";

/** The kinds of fact on the state branch. Clusters may share a repository, so each has a file of its own for each kind. */
type StateKind = "halts" | "removals" | "soaks";

/** A cluster's file of one kind, and those that it has under its former names. */
export async function readStateFiles<T>(
  state: Tree,
  kind: StateKind,
  cluster: Cluster,
  parse: (text: string) => T,
): Promise<T[]> {
  const found: T[] = [];
  for (const name of namesOfCluster(cluster)) {
    const path = statePath(kind, name);
    const [blob, file] = [state.files.get(path), `${STATE_BRANCH}:${path}`];
    if (!blob) continue;
    const text = decodeText(await state.read(blob), file);
    found.push(placed({ file }, () => parse(text)));
  }
  return found;
}

/** The changes that leave a cluster with one file of this kind, or without `value`, with none. */
export function stateContents(kind: StateKind, cluster: Cluster, value: object | undefined): Map<string, Content> {
  const contents = new Map<string, Content>(namesOfCluster(cluster).map((name) => [statePath(kind, name), undefined]));
  return contents.set(statePath(kind, cluster.name), value && { text: `${JSON.stringify(value, null, 2)}\n` });
}

function statePath(kind: StateKind, cluster: string): string {
  return `${RECORDS}${kind}/${cluster}.json`;
}
