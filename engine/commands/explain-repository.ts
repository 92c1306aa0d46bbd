import { describeProblem } from "../../support/problem.ts";
import { FROZEN } from "../../topology/decide/freeze.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import type { Workload } from "../../topology/fleet/layers.ts";
import { ownerOf } from "../../topology/schema/resources.ts";
import type { Session } from "../load/session.ts";
import { isDone, type Report } from "../report/report.ts";
import { type RepositoryOptions, runOnce } from "./repositories.ts";

/** How a cluster's repository stands to what the fleet says of one workload. */
export interface RepositoryExplanation {
  /** `unknown` where the two cannot be compared. */
  readonly state: "same" | "different" | "unknown";
  /** Why they are not the same. */
  readonly reasons: readonly string[];
}

const SAME: RepositoryExplanation = { state: "same", reasons: [] };

/** Plans for the one cluster, and gives a way to ask what stands between each workload and its repository. */
export async function explainRepository(
  session: Session,
  fleet: Fleet,
  options: RepositoryOptions,
): Promise<(workload: Workload) => RepositoryExplanation> {
  // Suspended Topologies are compared too, since they may or may not have changed.
  const topologies = fleet.topologies.map((each) => ({ ...each, spec: { ...each.spec, suspend: false } }));
  const plan = (skipWaves: boolean): Promise<Report> =>
    runOnce("plan", session, { ...options, skipWaves }, { ...fleet, topologies });
  // Judging waves takes the whole fleet's repositories, so those are read only if a change has waves to pass.
  const alone = await plan(true);
  const report = alone.variants.some((each) => each.wave && isDone(each)) ? await plan(false) : alone;

  return ({ name, topology }) => {
    const variant = report.variants.find((each) => each.workload === name && each.topology === ownerOf(topology));
    if (!variant || variant.state === "unchanged") return SAME;
    if (variant.action && topology.spec.suspend) return { state: "different", reasons: ["its Topology is suspended"] };
    if (isDone(variant)) return { state: "different", reasons: ["it has not been published yet"] };
    const reasons = report.problems.filter(
      ({ workload = name, clusters, severity, message }) =>
        workload === name &&
        clusters.includes(variant.cluster) &&
        (severity !== "warning" || message.startsWith(FROZEN)),
    );
    return { state: variant.action ? "different" : "unknown", reasons: reasons.map(describeProblem) };
  };
}
