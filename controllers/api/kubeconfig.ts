import { existsSync } from "node:fs";
import type { KubeConfig } from "@kubernetes/client-node";
import { newKubeConfig } from "../../engine/kubernetes/api.ts";
import { fault } from "../../support/problem.ts";

/** The management cluster: the one in this file, or else the one that the process runs in. */
export async function kubeConfigOf(file: string | undefined): Promise<KubeConfig> {
  const config = await newKubeConfig();
  const isInCluster = !file && !process.env.KUBECONFIG && process.env.KUBERNETES_SERVICE_HOST;
  // Falling back on ~/.kube/config could point a trial run at production.
  const path = file ?? process.env.KUBECONFIG;
  if (!isInCluster && !path) throw fault("this is not running in a cluster; pass --kubeconfig");
  if (path && !existsSync(path)) throw fault("there is no such file", { file: path });
  try {
    if (path) config.loadFromFile(path);
    else config.loadFromCluster();
  } catch (error) {
    throw fault(`this is not a kubeconfig: ${(error as Error).message.split("\n")[0]}`, { file: path ?? "" });
  }
  return config;
}
