import { namesImage } from "../../functions/krm/image.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import { callName, type PackageSite } from "../../functions/pipeline/call.ts";
import type { Call } from "../../functions/pipeline/kptfile.ts";
import { isKptfile, readPipeline } from "../../functions/pipeline/kptfile.ts";
import { createRenderer, type Renderer } from "../../functions/pipeline/render.ts";
import type { Runtime } from "../../functions/pipeline/runtime.ts";
import { ensure, once } from "../../support/collections.ts";
import { fault, type Location, type Origin, place, problem, problemsOf, within } from "../../support/problem.ts";
import type { TakeTurn } from "../../support/timing.ts";
import { suggest } from "../../support/wording.ts";
import type { Reference } from "../expressions/variables.ts";
import type { Blueprint } from "../fleet/blueprint.ts";
import type { Fleet } from "../fleet/fleet.ts";
import type { Layer } from "../fleet/layers.ts";
import { type BlueprintRequest, stackOf, type Workload } from "../fleet/layers.ts";
import { type Chains, chainsOf, inputsRead, type ShareOf, unknownInput } from "../inputs/inputs.ts";
import { checkImplements, type Inputs, inputsOf } from "../inputs/interface.ts";
import { sensitiveFactsOf } from "../inputs/secrets.ts";
import type { WorkloadClass, WorkloadType } from "../schema/resources.ts";
import { compileSettings, type Settings } from "./settings.ts";
import { layerDigests } from "./source.ts";

/** Everything that stamping needs but the cluster. Clusters that match the same overrides share one. */
export interface CompiledWorkload {
  readonly workload: Workload;
  readonly blueprint: Blueprint;
  readonly chains: Chains;
  readonly settings: Settings;
  readonly renderer: Renderer;
  readonly sensitiveFacts: readonly Reference[];
  /** Whether each entry of `functions.skip` names a function. */
  readonly effects: readonly Note[];
  readonly layerDigests: () => string[];
}

/** What the pure rules need from the world. */
export interface Sources {
  /** It gives the same object for the same blueprint. */
  readonly loadBlueprint: (request: BlueprintRequest) => Promise<Blueprint>;
  readonly runtime: Runtime;
  /** For a process that several fleets share. */
  readonly takeTurn?: TakeTurn;
}

/** Compiles workloads. Those of one blueprint share its inputs and its renderer. */
export class WorkloadCompiler {
  readonly #fleet: Fleet;
  readonly #sources: Sources;
  readonly #inputs = new Map<Blueprint, Map<WorkloadType | undefined, Inputs>>();
  readonly #renderers = new Map<Blueprint, Map<string, Renderer>>();

  constructor(fleet: Fleet, sources: Sources) {
    this.#fleet = fleet;
    this.#sources = sources;
  }

  async compile(workload: Workload, overrides: readonly number[], shareOf: ShareOf): Promise<CompiledWorkload> {
    const { request, workloadClass, layers } = stackOf(workload, overrides, this.#fleet);
    const blueprint = await this.#sources.loadBlueprint(request);
    const chains = chainsOf(this.inputsFor(blueprint, workloadClass, request.origin), layers, shareOf);
    const site: PackageSite = { root: blueprint.root, directory: blueprint.directory, runtime: this.#sources.runtime };
    const settings = compileSettings(layers, site);
    for (const { reads, file } of blueprint.templates) requireDeclared(reads, chains, { file });
    requireDeclared(settings.reads, chains, workload.origin);

    // Stamping adds the deployment itself, so a Kptfile that asks for it has been served.
    const skipped = blueprint.application ? [...settings.skip, "margo-deployment"] : settings.skip;
    const isSkipped = (call: Call): boolean => skipped.some((name) => namesCall(name, call));
    const renderers = ensure(this.#renderers, blueprint, () => new Map<string, Renderer>());
    const renderer = ensure(renderers, skipped.join(" "), () => createRenderer(site, isSkipped));
    renderer.prepare(blueprint.resources);
    return {
      workload,
      blueprint,
      chains,
      settings,
      renderer,
      sensitiveFacts: sensitiveFactsOf(chains),
      effects: skipEffects(layers, blueprint),
      layerDigests: once(() => layerDigests(blueprint, layers)),
    };
  }

  /** The blueprints that the workload and its overrides name, whether or not a cluster gets them. */
  async blueprintsOf(workload: Workload): Promise<Blueprint[]> {
    const choices = (workload.spec.overrides ?? []).flatMap((each, index) =>
      each.blueprint || each.class || each.vendor ? [[index]] : [],
    );
    const load = async (overrides: number[]) => [
      await this.#sources.loadBlueprint(stackOf(workload, overrides, this.#fleet).request),
    ];
    // One that cannot be loaded is reported for the clusters that need it.
    const found = await Promise.all(
      [[], ...choices].map((each) => load(each).catch((error) => problemsOf(error) && [])),
    );
    return found.flat();
  }

  /** The inputs of a blueprint, with those of the type that it or its class names. */
  inputsFor(blueprint: Blueprint, workloadClass: WorkloadClass | undefined, requestedAt: Origin): Inputs {
    const [claimed, wanted] = [blueprint.spec.implements, workloadClass?.spec.type];
    if (claimed && wanted && claimed !== wanted) {
      throw fault(`this blueprint implements ${claimed}, but the class is of type ${wanted}`, requestedAt);
    }
    const name = wanted ?? claimed;
    const { types } = this.#fleet;
    const type = name === undefined ? undefined : types.get(name);
    if (name && !type) {
      const at =
        workloadClass && wanted
          ? within(workloadClass.origin, "spec", "type")
          : within(blueprint.origin, "spec", "implements");
      throw fault(
        `there is no WorkloadType "${name}"; ${types.size > 0 ? suggest(name, types.keys()) : "add it to the fleet"}`,
        at,
      );
    }
    const byType = ensure(this.#inputs, blueprint, () => new Map<WorkloadType | undefined, Inputs>());
    return ensure(byType, type, () => {
      if (claimed && type) checkImplements(blueprint, type);
      return inputsOf(blueprint, type);
    });
  }
}

function namesCall(name: string, call: Call): boolean {
  return name === callName(call) || namesImage(name, call.entry.image ?? "");
}

function skipEffects(layers: readonly Layer[], { resources, templates, root }: Blueprint): Note[] {
  // A Kptfile that is a template may have any function on some cluster.
  if (templates.some(({ file }) => file.endsWith("Kptfile.hbs"))) return [];
  const calls = once(() => resources.filter(isKptfile).flatMap((each) => readPipeline(each, root)));
  return layers.flatMap(({ spec, origin }) =>
    (spec.functions?.skip ?? []).map((name, index): Note => {
      const message = `the blueprint's pipeline has no function "${name}" to skip; ${suggest(name, new Set(calls().map(callName)))}`;
      const hasEffect = calls().some((call) => namesCall(name, call));
      return { ...problem(message, within(origin, "functions", "skip", index)), severity: "info", hasEffect };
    }),
  );
}

/** `{{#if inputs.x}}` takes a missing value as false, so a misspelt name has to be caught here. */
function requireDeclared(reads: readonly Reference[], chains: Chains, at: Origin | Location): void {
  const unknown = inputsRead(reads, chains).find((name) => !chains.has(name));
  if (unknown !== undefined) throw place(unknownInput(unknown, chains), at);
}
