import type { Address } from "../../repositories/destinations/destination.ts";
import { afterLostRace } from "../../repositories/destinations/races.ts";
import { groupBy } from "../../support/collections.ts";
import { type Problem, problemsOf } from "../../support/problem.ts";
import { type Accepted, clusterContents, commitMessage } from "../../topology/decide/commit.ts";
import { decideAgain } from "../../topology/decide/decide.ts";
import { Verdicts } from "../../topology/decide/verdict.ts";
import { prefixOf } from "../../topology/fleet/repository.ts";
import { isLater } from "../../topology/records/record.ts";
import { historyTrailers } from "../../topology/records/reverts.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { isPending } from "../../topology/survey/proposal.ts";
import type { RunDecision } from "./decide.ts";
import { clustersWithNewState, recordRollouts, recordSpentRemovals } from "./record-state.ts";
import type { Run } from "./run.ts";
import { type BranchSurvey, proposalsOf, surveyBranch } from "./survey.ts";

/** A branch after the run, and what became of each of its proposals. */
export interface Applied {
  readonly survey: BranchSurvey;
  readonly verdicts: Verdicts;
  /** The commit that was pushed. */
  readonly commit?: string | undefined;
  /** Why halts or soaks could not be recorded. */
  readonly stateProblems?: readonly Problem[] | undefined;
  /** Why approved removals could not be recorded as spent. The branch's own log still has them. */
  readonly warnings?: readonly Problem[] | undefined;
  readonly hasChangedState?: boolean;
  /** Why the output could not be pushed. */
  readonly problems?: readonly Problem[] | undefined;
}

/** Writes what the decision has for one repository: its halts first, since those are what a crash must not lose. */
export async function apply(run: Run, survey: BranchSurvey, decision: RunDecision): Promise<Applied> {
  const address = survey.branch.address as Address;
  const updates = clustersWithNewState(survey, decision);
  const stateProblems = updates.length > 0 ? await recordRollouts(run, address, updates, decision) : [];
  const applied = await publishOutput(run, survey, decision);
  const spent = applied.commit ? spentRemovalsIn(run, applied) : [];
  const warnings = spent.length > 0 ? await recordSpentRemovals(run, address, spent) : [];
  return { ...applied, stateProblems, warnings, hasChangedState: updates.length + spent.length > 0 };
}

function spentRemovalsIn(run: Run, applied: Applied): [Cluster, string[]][] {
  const approved = acceptedIn(run, applied).filter(({ verdict }) => verdict.approval);
  return Array.from(
    groupBy(approved, ({ proposal }) => proposal.cluster),
    ([name, group]) => [
      run.scope.clusterNamed(name) as Cluster,
      group.flatMap(({ proposal }) => proposal.removal?.id ?? []),
    ],
  );
}

/** Commits and pushes what may go. If the branch has moved, it is surveyed again, and the same changes go on top. */
async function publishOutput(run: Run, surveyed: BranchSurvey, decision: RunDecision): Promise<Applied> {
  let state: Applied = { survey: surveyed, verdicts: decision.verdicts };
  for (let race = 0; ; race++) {
    const accepted = acceptedIn(run, state);
    if (accepted.length === 0) return state;
    try {
      const commit = await write(run, state.survey, accepted);
      if (commit) return { ...state, commit };
      await afterLostRace(race);
    } catch (error) {
      return failed(state, accepted, problemsOf(error));
    }
    const publishedBefore = new Map(proposalsOf(surveyed).map(({ id, published }) => [id, published]));
    const survey = await surveyBranch(run, surveyed.branch);
    // Another run has changed one of the same workloads. It may be of a newer commit, which this one must not undo.
    const hasRival = proposalsOf(survey).some(
      (each) => isPending(each) && each.published && isLater(each.published, publishedBefore.get(each.id)),
    );
    const { outdated } = hasRival ? await run.askJobAge() : decision.options;
    const options = { ...decision.options, now: run.clock(), outdated };
    state = { survey, verdicts: decideAgain(surveyed.clusters, survey.clusters, decision.verdicts, options) };
  }
}

/** The branch's proposals that the run is to write. */
export function acceptedIn({ scope }: Run, { survey, verdicts }: Applied): Accepted[] {
  return proposalsOf(survey).flatMap((proposal) => {
    const verdict = verdicts.of(proposal);
    return verdict.state === "go" && isPending(proposal) && scope.hasCluster(proposal.cluster)
      ? { proposal, verdict }
      : [];
  });
}

function write(
  run: Run,
  { branch, tips, clusters, revertMarks }: BranchSurvey,
  accepted: readonly Accepted[],
): Promise<string | undefined> {
  const time = run.clock();
  const byCluster = groupBy(accepted, ({ proposal }) => proposal.cluster);
  const contents = () =>
    clusters.flatMap((survey, index) => {
      const prefix = prefixOf(branch.clusters[index] as Cluster);
      const own = clusterContents(survey, byCluster.get(survey.cluster) ?? [], run.surveyOptions.writer, time);
      return Array.from(own, ([path, content]) => [prefix + path, content] as const);
    });
  const message = commitMessage(
    accepted.map(({ proposal }) => proposal),
    historyTrailers(tips.branch, revertMarks),
  );
  return run.destination.write(branch.address as Address, { parent: tips.branch, time, message, contents });
}

function failed(
  { survey, verdicts: decided }: Applied,
  accepted: readonly Accepted[],
  problems: readonly Problem[],
): Applied {
  const verdicts = new Verdicts();
  for (const proposal of proposalsOf(survey)) verdicts.byId.set(proposal.id, decided.of(proposal));
  for (const { proposal } of accepted) verdicts.set(proposal, { state: "failed", problems });
  return { survey, verdicts, problems };
}
