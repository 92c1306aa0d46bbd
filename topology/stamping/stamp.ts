import { newResource, type Resource, unlisted } from "../../functions/krm/resource.ts";
import { buildDeployment } from "../../functions/margo/deployment.ts";
import type { Note } from "../../functions/pipeline/call.ts";
import type { Rendering } from "../../functions/pipeline/render.ts";
import { own } from "../../functions/yaml/value.ts";
import { Fault, type Problem, place, placed } from "../../support/problem.ts";
import { clusterView, type Variables } from "../expressions/variables.ts";
import type { FindObject } from "../fleet/fleet.ts";
import { type Resolution, resolveInputs } from "../inputs/inputs.ts";
import { mask, secretDataOf, spellingsOf } from "../inputs/secrets.ts";
import type { Cluster } from "../schema/resources.ts";
import type { CompiledWorkload } from "./compiled-workload.ts";
import { inject, requireReady } from "./injection.ts";
import { withLocalConfig } from "./local-config.ts";
import { type Output, outputOf } from "./output.ts";

/** One workload, stamped for one cluster. */
export interface Variant extends Output, Resolution {
  readonly compiled: CompiledWorkload;
  readonly variables: Variables;
  /** The texts that must not be shown. */
  readonly secrets: readonly string[];
  readonly warnings: readonly Problem[];
}

export interface Tracer {
  /** Told what the blueprint gave, before any function. */
  readonly start: (resources: readonly Resource[]) => void;
  readonly step: NonNullable<Rendering["trace"]>;
}

/** Stamps a variant from the pristine blueprint. The same compiled workload and cluster give the same bytes. */
export async function stamp(
  compiled: CompiledWorkload,
  cluster: Cluster,
  findObject: FindObject,
  tracer?: Tracer,
): Promise<Variant> {
  const { workload, blueprint, chains, settings, renderer } = compiled;
  const variables: Variables = {
    cluster: clusterView(cluster),
    inputs: {},
    workload: { name: workload.name },
    topology: { name: workload.topology.name },
  };
  const sensitive = new Set<string>();
  const secrets = (): string[] => [...sensitive].flatMap((name) => spellingsOf(own(variables.inputs, name)));
  let resources = blueprint.resources;
  const masked = (problems: readonly Problem[]): Problem[] => {
    const hidden = problems.length > 0 ? [...secrets(), ...resources.flatMap(({ node }) => secretDataOf(node))] : [];
    return problems.map(({ message, at }) => ({ message: mask(message, hidden), at }));
  };

  try {
    const { winners } = resolveInputs(chains, variables, workload.origin, sensitive);
    const context = { name: workload.name, ...settings.packageContext(variables) };
    resources = withLocalConfig(
      unlisted([...resources, ...blueprint.templates.flatMap((each) => each.evaluate(variables))], blueprint.root),
      variables,
      context,
    );
    const injected = await inject(resources, settings.injectors(variables), findObject, blueprint.root);
    resources = [...injected.resources, ...deploymentFor(compiled, cluster, variables)];
    tracer?.start(resources);
    const rendered = await renderer.render(resources, {
      before: settings.before(variables),
      after: settings.after(variables),
      trace: tracer?.step,
    });
    resources = unlisted(rendered.resources, blueprint.root);
    requireReady(resources, injected.met, blueprint.root);
    const warnings = masked([...injected.notes, ...rendered.notes].filter(({ severity }: Note) => severity !== "info"));
    return {
      ...outputOf(resources, compiled, cluster, context.name),
      compiled,
      variables,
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
  { blueprint: { application }, workload, settings }: CompiledWorkload,
  cluster: Cluster,
  variables: Variables,
): Resource[] {
  if (!application) return [];
  const device = { ...cluster.spec.margo, deviceId: cluster.spec.margo?.deviceId ?? cluster.name };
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
