import { dirname, isAbsolute, join } from "node:path";
import { createRuntime, type FunctionOptions } from "../../functions/pipeline/runtime.ts";
import { GitClient, type GitOptions } from "../../repositories/git/client.ts";
import { GitRunner } from "../../repositories/git/git.ts";
import { remoteOf } from "../../repositories/git/remote.ts";
import { Fault, fault, placed, within } from "../../support/problem.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import type { NarrowingOptions } from "../../topology/fleet/narrowing.ts";
import type { Sources } from "../../topology/stamping/compiled-workload.ts";
import { type Purpose, resolveScope, type Scope } from "../../topology/survey/scope.ts";
import { abortedReport, type Command, type Report, strictly } from "../report/report.ts";
import { Blueprints, located } from "./blueprints.ts";
import { type Locate, loadFleet } from "./files.ts";
import { requireFolderOrNothing } from "./folders.ts";

export interface Progress {
  readonly step: "render" | "survey" | "push" | "wait";
  readonly done: number;
  readonly total: number;
  readonly message?: string | undefined;
}

export interface FleetOptions extends NarrowingOptions, FunctionOptions, GitOptions {
  /** Files and folders that hold the fleet. */
  readonly fleet: readonly string[];
  /** Take warnings for errors. A run that has one writes to no repository. */
  readonly strict?: boolean | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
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
    requireFolderOrNothing(options.cache, "--cache");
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
    return Session.run(options, work).then(
      (report) => (options.strict ? strictly(report) : report),
      (error) => abortedReport(command, error),
    );
  }

  /** Resolves the fleet for this command. Throws if it has a mistake, so that nothing is written. */
  async resolve(fleet: Fleet, purpose: Purpose, narrowing: NarrowingOptions = this.options): Promise<Scope> {
    const scope = await resolveScope(
      fleet,
      { purpose, narrowing, invalidClusters: 0, invalidTopologies: 0 },
      this.sources(),
    );
    const mistakes = scope.findings.filter(({ severity }) => severity === "invalid");
    if (mistakes.length > 0) throw new Fault(mistakes);
    return scope;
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
        const { git, oci, path = "" } = request.reference;
        if (oci) return this.blueprints.fromRegistry(oci.ref, within(request.origin, "oci"));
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
