import { posix } from "node:path";
import { printFiles } from "../../functions/krm/files.ts";
import {
  fileOf,
  isLocalConfig,
  kindOf,
  objectId,
  originIn,
  type Resource,
  withNode,
} from "../../functions/krm/resource.ts";
import { runsKubernetes } from "../../functions/margo/device.ts";
import { asPublished, deploymentId, isDeployment } from "../../functions/margo/formats.ts";
import { isKustomization } from "../../functions/pipeline/package-files.ts";
import { fault } from "../../support/problem.ts";
import { kustomizationFault } from "../fleet/blueprint.ts";
import { kubernetesFolder, MARGO, margoFile } from "../fleet/repository.ts";
import type { Cluster } from "../schema/resources.ts";
import type { CompiledWorkload } from "./compiled-workload.ts";
import { isVariant, publishedKptfile } from "./local-config.ts";

/** What stands for a workload's Margo deployment among object ids. */
export const DEPLOYMENT = "ApplicationDeployment";

/** What a variant puts into its cluster's repository. */
export interface Output {
  readonly workload: string;
  readonly packageName: string;
  /** The Kubernetes resources to apply, by object id. */
  readonly objects: ReadonlyMap<string, Resource>;
  readonly deployment: Resource | undefined;
}

export function margoIdOf({ deployment }: Output): string | undefined {
  return deployment && deploymentId(deployment.node);
}

export function outputOf(
  rendered: readonly Resource[],
  { workload, blueprint }: CompiledWorkload,
  cluster: Cluster,
  packageName: string,
): Output {
  const objects = new Map<string, Resource>();
  let deployment: Resource | undefined;
  for (const resource of rendered) {
    const { node } = resource;
    if (kindOf(node) === "Kptfile" || isLocalConfig(node) || isVariant(node)) continue;
    if (isDeployment(node)) {
      if (deployment) throw fault("a workload has one ApplicationDeployment", originIn(blueprint.root, deployment));
      deployment = resource;
      continue;
    }
    if (isKustomization({ path: publishedPath(resource) }))
      throw kustomizationFault(posix.join(blueprint.root, fileOf(resource)));
    const id = objectId(node);
    const twin = objects.get(id);
    if (twin) throw fault(`${id} is also in ${fileOf(twin)}; remove or rename one`, originIn(blueprint.root, resource));
    objects.set(id, resource);
  }
  if (!runsKubernetes(cluster.spec.margo)) {
    if (!deployment)
      throw fault("this device does not run Kubernetes, and the blueprint has no margo.yaml; narrow the selector");
    objects.clear();
  }
  return { workload: workload.name, packageName, objects, deployment };
}

/** Flux passes over JSON, which is also YAML, so every file gets a YAML name. */
export function publishedPath(resource: Resource): string {
  const path = fileOf(resource);
  return path.endsWith(".yaml") || path.endsWith(".yml") ? path : `${path.replace(/\.json$/, "")}.yaml`;
}

/** The resources at their paths from the cluster's folder. `omitted` are objects that another workload publishes. */
export function resourcesOf({ workload, objects, deployment }: Output, omitted: readonly string[] = []): Resource[] {
  const at = ({ node, frame, index }: Resource, path: string): Resource => ({ node, frame, package: "", path, index });
  const resources = deployment ? [at(deployment, margoFile(workload))] : [];
  const folder = kubernetesFolder(workload);
  for (const [id, each] of objects) if (!omitted.includes(id)) resources.push(at(each, folder + publishedPath(each)));
  return resources;
}

export function filesOf(output: Output, omitted?: readonly string[]): Map<string, string> {
  const resources = resourcesOf(output, omitted);
  const files = printFiles(
    resources.map((each) => (each.path.startsWith(MARGO) ? withNode(each, asPublished(each.node)) : each)),
  );
  const hasObjects = files.size > (output.deployment ? 1 : 0);
  return hasObjects
    ? files.set(`${kubernetesFolder(output.workload)}Kptfile`, publishedKptfile(output.packageName))
    : files;
}
