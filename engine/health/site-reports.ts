import { Fault } from "../../support/problem.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import type { SiteReport } from "../../topology/schema/cluster.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { loadWhatIsValid } from "../load/files.ts";

/** A file that is being written can be unreadable for a moment. */
const MAX_FAILED_READS = 3;

/** The `status.report` of each Cluster in a fleet's files, which is all of those files that a waiting run reads again. */
export class SiteReports {
  readonly #paths: readonly string[];
  readonly #reports: Map<string, SiteReport | undefined>;
  #failedReads = 0;

  constructor(paths: readonly string[], { clusters }: Fleet) {
    this.#paths = paths;
    this.#reports = new Map(clusters.map(({ name, report }) => [name, report]));
  }

  /** The cluster with its latest report. */
  latest(cluster: Cluster): Cluster {
    return { ...cluster, report: this.#reports.get(cluster.name) };
  }

  /** A Cluster that cannot be read keeps its last report. Throws if mistakes go on hiding one. */
  reread(): void {
    const { fleet, problems } = loadWhatIsValid(this.#paths);
    const found = fleet.clusters.filter(({ name }) => this.#reports.has(name));
    for (const { name, report } of found) this.#reports.set(name, report);
    this.#failedReads = problems.length > 0 && found.length < this.#reports.size ? this.#failedReads + 1 : 0;
    if (this.#failedReads >= MAX_FAILED_READS) throw new Fault(problems);
  }
}
