import { existsSync } from "node:fs";
import { Snapshot } from "../../repositories/git/snapshot.ts";
import { describeProblem, type Problem, problemsOf } from "../../support/problem.ts";
import { differences } from "../../topology/merge/differences.ts";
import { documentsOf } from "../../topology/merge/documents.ts";
import {
  editedPaths,
  type Published,
  readBases,
  readManifests,
  readPublished,
} from "../../topology/records/published.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { Variant } from "../../topology/stamping/stamp.ts";
import { Masking, sensitiveFieldsOf } from "../../topology/survey/masking.ts";
import type { FieldChange } from "../../topology/survey/proposal.ts";
import { branchNameOf, declaredRemote, localRemote, prefixOf } from "../load/branches.ts";
import type { Session } from "../load/session.ts";

export interface HandEdits {
  /** The variant says what is sensitive now. */
  readonly editsOf: (workload: string, variant: Variant | undefined) => Promise<FieldChange[]>;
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
      const tip = await git.fetch(remote, `refs/heads/${branchNameOf(cluster)}`);
      return readPublished(await new Snapshot(git.objects, tip).tree(prefixOf(cluster)));
    });
  };
  const published = offline || (local === undefined && !cluster.spec.repository) ? undefined : await read().catch(warn);

  const editsOf: HandEdits["editsOf"] = async (workload, variant) => {
    const present = published?.workloads.get(workload);
    if (!published || !present?.record || editedPaths(present).length === 0) return [];
    const base = documentsOf(await readBases(published.tree, workload, present.record.files));
    const edited = documentsOf(await readManifests(published.tree, present));
    const sensitive = [...(present.record.sensitiveFields ?? []), ...(variant ? sensitiveFieldsOf(variant) : [])];
    const masking = new Masking(sensitive, variant?.secrets);
    return differences(base, edited).map((each) => masking.change(each));
  };
  return { editsOf: async (workload, variant) => (await editsOf(workload, variant).catch(warn)) ?? [], warnings };
}
