import { existsSync } from "node:fs";
import { describeProblem, type Problem, problemsOf } from "../functions/problem.ts";
import { Snapshot } from "../repositories/snapshot.ts";
import type { Cluster } from "../topology/fleet.ts";
import { differences, showing } from "../topology/merge/differences.ts";
import { documentsOf } from "../topology/merge/documents.ts";
import type { FieldChange } from "../topology/publishing/proposal.ts";
import {
  editedPaths,
  type Published,
  readBases,
  readManifests,
  readPublished,
} from "../topology/publishing/published.ts";
import type { Session } from "./session.ts";
import { branchOf, declaredRemote, localRemote, prefixOf } from "./units.ts";

export interface HandEdits {
  readonly editsOf: (workload: string) => Promise<FieldChange[]>;
  /** Why some edits are not known. */
  readonly warnings: readonly Problem[];
}

/** What people have changed in a cluster's repository, field by field. */
export async function readHandEdits(
  session: Session,
  cluster: Cluster,
  { local, offline }: { readonly local?: string | undefined; readonly offline?: boolean | undefined },
): Promise<HandEdits> {
  const warnings: Problem[] = [];
  const warn = (error: unknown): undefined => {
    warnings.push(
      ...problemsOf(error).map((each) => ({ message: `hand edits are not shown: ${describeProblem(each)}` })),
    );
  };
  const read = async (): Promise<Published | undefined> => {
    const remote = local === undefined ? declaredRemote(cluster) : localRemote(local)(cluster);
    if (local !== undefined && !existsSync(remote.url)) return undefined;
    const { git } = session;
    return git.repairing(async () => {
      const tip = await git.fetch(remote, `refs/heads/${branchOf(cluster)}`);
      return readPublished(await new Snapshot(git.objects, tip).tree(prefixOf(cluster)));
    });
  };
  const published = offline || (local === undefined && !cluster.spec.repository) ? undefined : await read().catch(warn);

  const editsOf = async (workload: string): Promise<FieldChange[]> => {
    const present = published?.workloads.get(workload);
    if (!published || !present?.record || editedPaths(present).length === 0) return [];
    const base = documentsOf(await readBases(published.tree, workload, present.record.files));
    const edited = documentsOf(await readManifests(published.tree, present));
    const show = showing(present.record.sensitiveFields ?? [], []);
    return differences(base, edited).map((each) => ({
      resource: each.id,
      field: each.field,
      before: show(each, each.before),
      after: show(each, each.after),
    }));
  };
  return { editsOf: async (workload) => (await editsOf(workload).catch(warn)) ?? [], warnings };
}
