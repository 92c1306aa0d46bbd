import { newResource, type Resource, unlisted } from "../../functions/krm/resource.ts";
import { buildDeployment } from "../../functions/margo/deployment.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import type { Rendering } from "../../functions/pipeline/render.ts";
import { placed, rethrow } from "../../support/problem.ts";
import { BUDGET, type Variables } from "../expressions/variables.ts";
import { deviceIdOf } from "../fleet/devices.ts";
import type { FindObject } from "../fleet/fleet.ts";
import type { Cluster } from "../schema/resources.ts";
import type { CompiledWorkload } from "./compiled-workload.ts";
import { type Injected, inject, requireReady } from "./injection.ts";
import { withLocalConfig } from "./local-config.ts";

/** One variant that is to be built, with its inputs resolved. */
export interface Order {
  readonly compiled: CompiledWorkload;
  readonly cluster: Cluster;
  readonly variables: Variables;
  readonly findObject: FindObject;
}

export interface BuildHooks extends Pick<Rendering, "trace" | "onFailure"> {
  /** Is given what the blueprint gave, before any function, and returns what the functions get. */
  readonly start: (resources: readonly Resource[]) => readonly Resource[];
}

export interface Built {
  readonly resources: readonly Resource[];
  readonly packageName: string;
  readonly notes: readonly Note[];
}

/** Runs templates, injection and functions. With `onFailure`, a step that fails is left out and the rest go on. */
export async function build(order: Order, { start, trace, onFailure = rethrow }: BuildHooks): Promise<Built> {
  const { compiled, variables, findObject } = order;
  const { workload, blueprint, settings, renderer } = compiled;
  const attempt = <T>(work: (variables: Variables) => T, fallback: T): T => {
    try {
      return work(variables);
    } catch (error) {
      onFailure(error);
      return fallback;
    }
  };

  const context = { name: workload.name, ...attempt(settings.packageContext, {}) };
  const filled = blueprint.templates.flatMap(({ evaluate }) => attempt(evaluate, []));
  const given = withLocalConfig(
    attempt(() => unlisted([...blueprint.resources, ...filled], blueprint.root), []),
    variables,
    context,
  );
  const injected = await inject(given, attempt(settings.injectors, []), findObject, blueprint.root).catch(
    (error): Injected => {
      onFailure(error);
      return { resources: given, met: new Set(), notes: [] };
    },
  );
  const rendered = await renderer.render(start([...injected.resources, ...attempt(() => deploymentFor(order), [])]), {
    before: attempt(settings.before, []),
    after: attempt(settings.after, []),
    budget: variables[BUDGET],
    trace,
    onFailure,
  });
  const resources = attempt(() => unlisted(rendered.resources, blueprint.root), []);
  attempt(() => requireReady(resources, injected.met, blueprint.root), undefined);
  return { resources, packageName: context.name, notes: [...injected.notes, ...rendered.notes] };
}

function deploymentFor({ compiled, cluster, variables }: Order): Resource[] {
  const { workload, settings } = compiled;
  const { application } = compiled.blueprint;
  if (!application) return [];
  const device = { ...cluster.spec.margo, deviceId: deviceIdOf(cluster) };
  // A new id, name or namespace would reinstall the application, so those come from the first names that the two had.
  const firstDeviceId = cluster.spec.margo?.deviceId ?? cluster.spec.formerNames?.[0] ?? cluster.name;
  const firstName = workload.spec.formerNames?.[0] ?? workload.name;
  const request = {
    idName: `${firstDeviceId}/${firstName}`,
    namespace: settings.packageContext(variables).name ?? firstName,
    ...settings.margo(variables),
    workload: firstName,
    device,
    values: variables.inputs,
  };
  return [
    newResource(
      placed(workload.origin, () => buildDeployment(application, request)),
      "application-deployment.yaml",
    ),
  ];
}
