// A fleet, its repositories and its sites, all in memory, with the CLI's pipeline and the controller's steps on top.
import { BranchWorker } from "../../controllers/reconcile/branch-worker.ts";
import { snapshotOf } from "../../controllers/reconcile/snapshot.ts";
import { decideNamespace, runFor, surveysOf } from "../../controllers/reconcile/steps.ts";
import { branchesOf } from "../../engine/load/branches.ts";
import { CURRENT_JOB } from "../../engine/load/job-age.ts";
import { runPipeline } from "../../engine/run/pipeline.ts";
import { createRun, stampingLimit } from "../../engine/run/run.ts";
import { createRuntime } from "../../functions/pipeline/runtime.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { MemoryDestination } from "../../repositories/destinations/memory.ts";
import { memoize } from "../../support/collections.ts";
import { fault } from "../../support/problem.ts";
import { readBlueprint } from "../../topology/fleet/blueprint.ts";
import { fleetOf } from "../../topology/fleet/fleet.ts";
import { readResource } from "../../topology/schema/resources.ts";
import { resolveScope } from "../../topology/survey/scope.ts";
import { kptfile, resource } from "../support/fleet.ts";

export const FILE = "kubernetes/app/app.yaml";
const NAMESPACE = "team";

const FILES = {
  Kptfile: JSON.stringify(kptfile()),
  "blueprint.yaml": JSON.stringify(resource("Blueprint", "app", { inputs: { version: { type: "string" } } })),
  "app.yaml.hbs": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\ndata:\n  version: {{inputs.version}}\n",
};
const BLUEPRINT = readBlueprint(
  Object.entries(FILES).map(([path, text]) => ({ package: "", path, file: `app/${path}`, text })),
  { root: "app", directory: "app", source: "app" },
);
const remoteFor = ({ name }) => ({ url: name, host: "", credentials: {} });
const SOURCES = {
  loadBlueprint: async () => BLUEPRINT,
  runtime: createRuntime({}),
  markBlueprintsUnused: () => {},
  remotesFor: async () => remoteFor,
};
const parsed = memoize((json) => readResource(JSON.parse(json), originOf("fleet", undefined)));

class Repositories extends MemoryDestination {
  unreachable = new Set();

  async read(address, work, known) {
    if (this.unreachable.has(address.remote.url)) throw fault("the repository is down");
    return super.read(address, work, known);
  }

  /** As a person on the git server sees it, whether or not Topovar can reach that. */
  history(address) {
    return super.read(address, async (history) => history);
  }
}

/** A cluster's first letter is its wave: `c` for the canaries, then `w`, then the rest. */
export class Simulation {
  repositories = new Repositories();
  now = Date.parse("2027-01-01T00:00:00Z");
  /** The inventory: each cluster's name, and whether it is frozen. */
  clusters = new Map();
  reports = new Map();
  /** `selected` is undefined for all clusters. `overridden` get `overrideVersion` in place of `version`. */
  source = { version: "v0", selected: undefined, overridden: [], overrideVersion: "v0" };
  /** Like annotations, these stay in force once they are given. */
  approvals = { removals: [], waves: [], resumes: [] };

  constructor(names, policy) {
    this.policy = policy;
    for (const name of names) this.clusters.set(name, { isFrozen: false });
  }

  /** The version that the source gives a cluster; undefined if it gives it none. */
  wantedOn(name) {
    const { version, selected, overridden, overrideVersion } = this.source;
    if (selected && !selected.includes(name)) return undefined;
    return overridden.includes(name) ? overrideVersion : version;
  }

  async run(command, narrowing = {}, overrides = {}) {
    this.now += 60_000;
    const request = { purpose: "publish", narrowing, invalidClusters: 0, invalidTopologies: 0 };
    const scope = await resolveScope(fleetOf(this.#resources()), request, SOURCES);
    const run = createRun({ ...this.#surroundings(), command, scope, overrides, askJobAge: async () => CURRENT_JOB });
    return runPipeline(run, remoteFor, this.approvals);
  }

  /** What the controller would decide now, from its own view of the same objects. */
  async controllersDecision() {
    const annotations = {
      "topovar.dev/approve-removals": this.approvals.removals.join(),
      "topovar.dev/approve-wave": this.approvals.waves.join(),
      "topovar.dev/resume": this.approvals.resumes.join(),
    };
    const objects = this.#resources().map((each) => ({
      kind: each.kind,
      resource: each,
      problems: [],
      stored: { metadata: { name: each.name, annotations } },
    }));
    const cache = { in: (namespace) => (namespace === NAMESPACE ? objects : []) };
    const snapshot = await snapshotOf(NAMESPACE, undefined, cache, SOURCES);
    const run = runFor(snapshot, this.#surroundings());
    const workers = await new Promise((resolve, onBug) => {
      const onNews = () => all.every(({ observed }) => observed) && resolve(all);
      const context = { run: () => run, maxBackoffMs: 60_000, onNews, onFailed: () => {}, onBug };
      const all = snapshot.branches.map((branch) => new BranchWorker(branch, context));
    });
    for (const worker of workers) worker.close();
    return decideNamespace(run, snapshot, surveysOf(run, workers), () => undefined);
  }

  /** A cluster's branch: its tip, and the text of the workload's file there. */
  async look(name) {
    const { tip } = await this.repositories.history(addressOf(name));
    const tree = await tip?.tree("");
    const blob = tree?.files.get(FILE);
    const text = blob && Buffer.from(await tree.read(blob)).toString();
    return {
      tip,
      text,
      version: text && /version: (\S+)/.exec(text)?.[1],
      isPublished: tree?.files.has(".topovar/app/record") ?? false,
    };
  }

  commitByHand(name, contents) {
    const address = addressOf(name);
    const parent = this.repositories.tips(address).branch;
    return this.repositories.write(address, { parent, time: this.now, message: "By hand\n", contents: () => contents });
  }

  /** Takes the tip's changes back, in a new commit. */
  async revert(name) {
    const history = await this.repositories.history(addressOf(name));
    const before = (await history.find(history.tip.parents[0]))?.files ?? new Map();
    const paths = new Set([...history.tip.files.keys(), ...before.keys()]);
    return this.commitByHand(
      name,
      Array.from(paths, (path) => [path, before.has(path) ? { blob: before.get(path) } : undefined]),
    );
  }

  #surroundings() {
    const healthSource = async ({ name }) => this.reports.get(name);
    return { destination: this.repositories, healthSource, clock: () => this.now, stamping: stampingLimit() };
  }

  #resources() {
    const { version, selected, overridden, overrideVersion } = this.source;
    const { maxVariants, minHealthyPercent, maxConcurrent, approval } = this.policy;
    const wave = (name, rules) => ({ name, clusters: { matchLabels: { ring: name } }, ...rules });
    const workload = {
      name: "app",
      blueprint: { path: "app" },
      clusters: selected ? { names: ["typo", ...selected] } : { all: true },
      inputs: { version },
      overrides: [{ clusters: { names: ["none", ...overridden] }, inputs: { version: overrideVersion } }],
    };
    const waves = [wave("c", { minHealthyPercent }), wave("w", { minHealthyPercent, maxConcurrent, approval })];
    const documents = [
      resource(
        "Topology",
        "main",
        { workloads: [workload], removal: { maxVariants }, rollout: { waves } },
        { namespace: NAMESPACE },
      ),
      ...Array.from(this.clusters, ([name, { isFrozen }]) =>
        resource("Cluster", name, isFrozen ? { freeze: { reason: "audit" } } : {}, { labels: { ring: name[0] } }),
      ),
    ];
    return documents.map((each) => parsed(JSON.stringify(each)));
  }
}

const addressOf = (name) => branchesOf([{ name, spec: {} }], remoteFor)[0].address;
