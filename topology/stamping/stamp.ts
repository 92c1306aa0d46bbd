import { newResource, type Resource, unlisted } from "../../functions/krm/resource.ts";
import { buildDeployment } from "../../functions/margo/deployment.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import type { Rendering } from "../../functions/pipeline/render.ts";
import { Fault, type Problem, place, placed } from "../../functions/problem.ts";
import { own } from "../../functions/yaml/value.ts";
import { clusterView, type Scope } from "../expressions/scope.ts";
import type { Cluster, FindObject } from "../fleet.ts";
import { type Resolution, resolveInputs } from "../inputs.ts";
import type { Recipe } from "../recipe.ts";
import { mask, secretDataOf, spellingsOf } from "../secrets.ts";
import { inject, requireReady } from "./injection.ts";
import { withLocalConfig } from "./local-config.ts";
import { type Output, outputOf } from "./output.ts";

/** One workload, stamped for one cluster. */
export interface Variant extends Output, Resolution {
  readonly recipe: Recipe;
  readonly scope: Scope;
  /** The texts that must not be shown. */
  readonly secrets: readonly string[];
  readonly warnings: readonly Problem[];
}

export interface Tracer {
  /** Told what the blueprint gave, before any function. */
  readonly start: (resources: readonly Resource[]) => void;
  readonly step: NonNullable<Rendering["trace"]>;
}

/** Stamps a variant from the pristine blueprint. The same recipe and cluster give the same bytes. */
export async function stamp(
  recipe: Recipe,
  cluster: Cluster,
  findObject: FindObject,
  tracer?: Tracer,
): Promise<Variant> {
  const { workload, blueprint, chains, settings, renderer } = recipe;
  const scope: Scope = {
    cluster: clusterView(cluster),
    inputs: {},
    workload: { name: workload.name },
    topology: { name: workload.topology.name },
  };
  const sensitive = new Set<string>();
  const secrets = (): string[] => [...sensitive].flatMap((name) => spellingsOf(own(scope.inputs, name)));
  let resources = blueprint.resources;
  const masked = (problems: readonly Problem[]): Problem[] => {
    const hidden = problems.length > 0 ? [...secrets(), ...resources.flatMap(({ node }) => secretDataOf(node))] : [];
    return problems.map(({ message, at }) => ({ message: mask(message, hidden), at }));
  };

  try {
    const { winners } = resolveInputs(chains, scope, workload.origin, sensitive);
    const context = { name: workload.name, ...settings.packageContext(scope) };
    resources = withLocalConfig(
      unlisted([...resources, ...blueprint.templates.flatMap((each) => each.evaluate(scope))], blueprint.root),
      scope,
      context,
    );
    const injected = await inject(resources, settings.injectors(scope), findObject, blueprint.root);
    resources = [...injected.resources, ...deploymentFor(recipe, cluster, scope, context.name)];
    tracer?.start(resources);
    const rendered = await renderer.render(resources, {
      before: settings.before(scope),
      after: settings.after(scope),
      trace: tracer?.step,
    });
    resources = unlisted(rendered.resources, blueprint.root);
    requireReady(resources, injected.met, blueprint.root);
    const warnings = masked([...injected.notes, ...rendered.notes].filter(({ severity }: Note) => severity !== "info"));
    return {
      ...outputOf(resources, recipe, cluster, context.name),
      recipe,
      scope,
      winners,
      sensitive,
      secrets: secrets(),
      warnings,
    };
  } catch (error) {
    throw new Fault(masked(place(error, workload.origin).problems));
  }
}

function deploymentFor(
  { blueprint: { application }, workload, settings }: Recipe,
  cluster: Cluster,
  scope: Scope,
  namespace: string,
): Resource[] {
  if (!application) return [];
  const device = { ...cluster.spec.margo, deviceId: cluster.spec.margo?.deviceId ?? cluster.name };
  const request = { namespace, ...settings.margo(scope), workload: workload.name, device, values: scope.inputs };
  return [
    newResource(
      placed(workload.origin, () => buildDeployment(application, request)),
      "application-deployment.yaml",
    ),
  ];
}
