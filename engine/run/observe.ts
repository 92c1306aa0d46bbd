import { type Problem, problem, problemsOf, within } from "../../support/problem.ts";
import { type Health, holdsChange } from "../../topology/decide/health.ts";
import { readPublished } from "../../topology/records/published.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import type { Proposal } from "../../topology/survey/proposal.ts";
import type { HealthSource } from "../health/sources.ts";
import type { BranchSurvey, Run } from "./run.ts";

export interface Observed {
  readonly health: Map<Proposal, Health>;
  /** Why a cluster's health is unknown, by its name. */
  readonly problems: Map<string, readonly Problem[]>;
}

/** Whether a reported commit holds a proposal's published change. That can never change, so it is asked once. */
const checked = new WeakMap<Proposal, { commit: string; holds: boolean }>();

/** Finds each cluster's health on what is published for the proposals that `isNeeded` picks. */
export async function observe(
  summaries: readonly BranchSurvey[],
  run: Run,
  source: HealthSource,
  isNeeded: (proposal: Proposal) => boolean,
): Promise<Observed> {
  const observed: Observed = { health: new Map(), problems: new Map() };
  const observeCluster = async (
    { unit, tip }: BranchSurvey,
    cluster: Cluster,
    proposals: readonly Proposal[],
  ): Promise<void> => {
    const observation = await source(cluster);
    if (!observation) return;
    const reported = observation.commit.toLowerCase().replace(/^.*:/, "");
    const commit = reported.length >= 7 && tip?.startsWith(reported) ? tip : reported;
    if (!/^[0-9a-f]{40}$/.test(commit)) {
      observed.problems.set(cluster.name, [
        problem(
          "the reported commit is not a whole commit id, so it counts for nothing",
          within(cluster.origin, "status"),
        ),
      ]);
      return;
    }
    const isPlain = (each: Proposal): boolean => commit === tip && each.handEdits.length === 0;
    const unknown = proposals.filter((each) => !isPlain(each) && checked.get(each)?.commit !== commit);
    const tree = unknown.length > 0 ? await run.treeAt(unit, cluster, commit) : undefined;
    const published = tree && (await readPublished(tree));
    for (const each of unknown)
      checked.set(each, {
        commit,
        holds: !!published && !!each.published && (await holdsChange(published, each.published)),
      });
    if (unknown.length > 0 && !tree)
      observed.problems.set(cluster.name, [problem(`the repository does not have the reported commit ${commit}`)]);
    for (const each of proposals) if (isPlain(each) || checked.get(each)?.holds) observed.health.set(each, observation);
  };
  await Promise.all(
    summaries.flatMap((summary) =>
      summary.clusters.flatMap(({ proposals: all }, index) => {
        const cluster = summary.unit.clusters[index] as Cluster;
        const proposals = all.filter((each) => each.published && isNeeded(each));
        if (proposals.length === 0) return [];
        return observeCluster(summary, cluster, proposals).catch((error) =>
          observed.problems.set(cluster.name, problemsOf(error)),
        );
      }),
    ),
  );
  return observed;
}

/** Health matters only to a workload that has waves and a change to roll out. */
export function inRollout(
  summaries: readonly BranchSurvey[],
  staged: ReadonlySet<string>,
): (proposal: Proposal) => boolean {
  const keyOf = ({ topology, workload }: Proposal): string => `${topology} ${workload}`;
  const moving = new Set<string>();
  for (const { clusters } of summaries) {
    for (const { proposals } of clusters)
      for (const each of proposals) if (each.action !== "none" && staged.has(each.topology)) moving.add(keyOf(each));
  }
  return (proposal) => moving.size > 0 && moving.has(keyOf(proposal));
}
