import { existsSync } from "node:fs";
import { GitDestination } from "../../repositories/destinations/git.ts";
import { describeProblem, type Problem, problemsOf } from "../../support/problem.ts";
import { branchNameOf, prefixOf } from "../../topology/fleet/repository.ts";
import { differences } from "../../topology/merge/differences.ts";
import { documentsOf } from "../../topology/merge/documents.ts";
import {
  editedPaths,
  type Published,
  publishedAt,
  readBases,
  readManifests,
} from "../../topology/records/published.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { type FieldChange, maskingFor } from "../../topology/secrets/masking.ts";
import type { Variant } from "../../topology/stamping/stamp.ts";
import { declaredRemote, localRemote } from "../load/branches.ts";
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
    const address = { key: remote.url, remote, branch: branchNameOf(cluster) };
    return new GitDestination(session.git).read(address, ({ tip }) => publishedAt(tip, prefixOf(cluster)));
  };
  const published = offline || (local === undefined && !cluster.spec.repository) ? undefined : await read().catch(warn);

  const editsOf: HandEdits["editsOf"] = async (workload, variant) => {
    const present = published?.workloads.get(workload);
    if (!published || !present?.record || editedPaths(present).length === 0) return [];
    const base = documentsOf(await readBases(published.tree, workload, present.record.files));
    const edited = documentsOf(await readManifests(published.tree, present));
    return (await maskingFor(present.record, variant, true)).changes(differences(base, edited));
  };
  return { editsOf: async (workload, variant) => (await editsOf(workload, variant).catch(warn)) ?? [], warnings };
}
