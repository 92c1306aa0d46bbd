import { runsKubernetes } from "../../functions/margo/device.ts";
import type { Value } from "../../functions/yaml/value.ts";
import { fault, type Problem, problem, within } from "../../support/problem.ts";
import { narrow } from "../../topology/fleet/narrowing.ts";
import { branchNameOf, prefixOf } from "../../topology/fleet/repository.ts";
import type { Agent } from "../../topology/schema/cluster.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { AGENT_KINDS } from "../health/agents.ts";
import { declaredRemote } from "../load/branches.ts";
import { loadFleet } from "../load/files.ts";
import { type Sparse, withoutUndefined } from "./documents.ts";

export interface ConnectOptions {
  readonly fleet: readonly string[];
  readonly agent: Agent;
  readonly cluster: string;
  /** The Secret, on the cluster, with which the agent reads the repository. The Cluster's `secretRef` by default. */
  readonly secret?: string | undefined;
}

interface Connection {
  readonly metadata: { readonly name: string; readonly namespace: string };
  readonly url: string;
  readonly isSsh: boolean;
  readonly branch: string;
  readonly folder: string;
  readonly secret: string | undefined;
}

/** The resources that make a sync agent follow a cluster's repository. They hold no credentials. */
export function connect({ fleet, agent, cluster: name, secret }: ConnectOptions): {
  resources: Value[];
  warnings: Problem[];
} {
  const cluster = narrow(loadFleet(fleet), { cluster: [name] }).clusters[0] as Cluster;
  const { repository, margo, health } = cluster.spec;
  if (!runsKubernetes(margo))
    throw fault("this device does not run Kubernetes; point its Margo agent at margo/", cluster.origin);
  if (!repository) throw fault("the Cluster has no spec.repository; add one", cluster.origin);
  const { url, host } = declaredRemote(cluster);
  const named = health?.agent === agent ? health : undefined;
  const resources = RESOURCES[agent]({
    metadata: {
      name: named?.name ?? AGENT_KINDS[agent].name,
      namespace: named?.namespace ?? AGENT_KINDS[agent].namespace,
    },
    url,
    isSsh: host !== "" && !/^https?:/.test(url),
    branch: branchNameOf(cluster),
    folder: `${prefixOf(cluster)}kubernetes`,
    secret: secret ?? repository.secretRef?.name,
  });
  const at = within(cluster.origin, "spec", "repository", "url");
  return {
    resources: resources.map(withoutUndefined),
    warnings: host === "" ? [problem("this repository is on this machine, where no agent can reach it", at)] : [],
  };
}

const RESOURCES: Readonly<Record<Agent, (connection: Connection) => Sparse[]>> = {
  flux: ({ metadata, url, isSsh, branch, folder, secret }) => [
    {
      apiVersion: "source.toolkit.fluxcd.io/v1",
      kind: "GitRepository",
      metadata,
      spec: {
        interval: "1m",
        // Flux does not take the short form, git@host:path.
        url: isSsh && !url.includes("://") ? `ssh://${url.replace(/:\/?/, "/")}` : url,
        ref: { branch },
        secretRef: secret && { name: secret },
      },
    },
    {
      apiVersion: "kustomize.toolkit.fluxcd.io/v1",
      kind: "Kustomization",
      metadata,
      // Without `wait`, Ready would say nothing about health.
      spec: {
        interval: "10m",
        sourceRef: { kind: "GitRepository", name: metadata.name },
        path: `./${folder}`,
        prune: true,
        wait: true,
        timeout: "5m",
      },
    },
  ],
  "config-sync": ({ metadata, url, isSsh, branch, folder, secret }) => [
    {
      apiVersion: "configsync.gke.io/v1beta1",
      kind: "RootSync",
      metadata,
      spec: {
        sourceFormat: "unstructured",
        sourceType: "git",
        git: {
          repo: url,
          branch,
          dir: folder,
          auth: secret ? (isSsh ? "ssh" : "token") : "none",
          secretRef: secret && { name: secret },
        },
      },
    },
  ],
  argocd: ({ metadata, url, branch, folder }) => [
    {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Application",
      metadata,
      spec: {
        project: "default",
        source: { repoURL: url, targetRevision: branch, path: folder, directory: { recurse: true } },
        destination: { server: "https://kubernetes.default.svc", namespace: "default" },
        syncPolicy: { automated: { prune: true, selfHeal: true, allowEmpty: true } },
      },
    },
  ],
};
