import { dirname, isAbsolute, join } from "node:path";
import { createRuntime, type FunctionOptions } from "../../functions/pipeline/runtime.ts";
import { GitClient, type GitOptions } from "../../repositories/git/client.ts";
import { GitRunner } from "../../repositories/git/git.ts";
import { remoteOf } from "../../repositories/git/remote.ts";
import { Fault, fault, placed, within } from "../../support/problem.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import type { Workload } from "../../topology/fleet/layers.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { ownerOf } from "../../topology/schema/resources.ts";
import { type Assignment, type Assignments, assign } from "../../topology/stamping/assign.ts";
import type { Sources } from "../../topology/stamping/compiled-workload.ts";
import { abortedReport, type Command, type Report, ReportBuilder } from "../report/report.ts";
import { Blueprints, located } from "./blueprints.ts";
import { type Locate, loadFleet } from "./files.ts";
import type { Narrowing, NarrowingOptions } from "./narrowing.ts";

export interface Progress {
  readonly step: "render" | "survey" | "push" | "wait";
  readonly done: number;
  readonly total: number;
  readonly message?: string | undefined;
}

export interface FleetOptions extends NarrowingOptions, FunctionOptions, GitOptions {
  /** Files and folders that hold the fleet. */
  readonly fleet: readonly string[];
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** The part of a fleet that a run is about, with its workloads assigned. */
export interface Selected extends Narrowing {
  readonly fleet: Fleet;
  readonly assignments: Assignments;
  /** The cluster's assignments that are in the run. */
  readonly assignedTo: (cluster: Cluster) => readonly Assignment[];
}

/** What one command on files at hand needs. Git is started only if something asks for it. */
export class Session {
  readonly options: FleetOptions;
  readonly blueprints = new Blueprints(() => this.git);
  readonly runner = new GitRunner();
  #git: GitClient | undefined;

  constructor(options: FleetOptions) {
    this.options = options;
  }

  static async run<T>(options: FleetOptions, work: (session: Session) => Promise<T>): Promise<T> {
    const session = new Session(options);
    try {
      return await work(session);
    } finally {
      await session.#git?.close();
      session.runner.close();
    }
  }

  /** Bad input gives a report like any other, with nothing done. */
  static report(command: Command, options: FleetOptions, work: (session: Session) => Promise<Report>): Promise<Report> {
    return Session.run(options, work).catch((error) => abortedReport(command, error));
  }

  get git(): GitClient {
    this.#git ??= new GitClient(this.runner, this.options);
    return this.#git;
  }

  load(needsTopology = true): Fleet {
    const fleet = loadFleet(this.options.fleet);
    if (needsTopology && fleet.topologies.length === 0) {
      throw fault(`there is no Topology in ${this.options.fleet.join(", ")}; write one, or start with topovar init`);
    }
    return fleet;
  }

  sources(locate: Locate = (path) => path): Sources {
    return {
      runtime: createRuntime(this.options),
      loadBlueprint: async (request) => {
        const { git, path = "" } = request.reference;
        const root = isAbsolute(path) ? path : join(dirname(request.origin.file), path);
        if (!git) return located(within(request.origin, "path"), () => this.blueprints.fromFolder(root, locate, path));
        const origin = within(request.origin, "git");
        return this.blueprints.fromGit(
          placed(origin, () => remoteOf(git.repo, dirname(origin.file))),
          git,
          origin,
        );
      },
    };
  }
}

export async function select(fleet: Fleet, narrowing: Narrowing, sources: Sources): Promise<Selected> {
  const topologies = new Set(narrowing.topologies);
  const isInRun = ({ topology, name }: Workload): boolean => topologies.has(topology) && narrowing.hasWorkload(name);
  const all = await assign(fleet, sources, isInRun);
  return {
    ...narrowing,
    fleet,
    assignments: { ...all, findings: all.findings.filter(({ workload }) => isInRun(workload)) },
    assignedTo: ({ name }) => all.byCluster.get(name)?.filter(({ workload }) => isInRun(workload)) ?? [],
  };
}

/** Throws if the Topologies have a mistake, so that nothing is written. */
export function requireValid({ assignments }: Selected): void {
  const invalid = assignments.findings.filter(({ severity }) => severity === "invalid");
  if (invalid.length > 0) throw new Fault(invalid);
}

export function startReport({ assignments }: Selected): ReportBuilder {
  const builder = new ReportBuilder();
  for (const { workload, severity, ...problem } of assignments.findings) {
    builder.note(severity === "invalid" ? "error" : "warning", [problem], {
      workload: workload.name,
      topology: ownerOf(workload.topology),
    });
  }
  return builder;
}
