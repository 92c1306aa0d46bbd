import { runsKubernetes } from "../../functions/margo/device.ts";
import type { Value } from "../../functions/yaml/value.ts";
import { fault, type Origin, type Problem, problem, within } from "../../support/problem.ts";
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
  /** The seconds that Flux waits for workloads to become healthy; 20 minutes by default. */
  readonly timeout?: number | undefined;
}

interface Connection {
  readonly metadata: { readonly name: string; readonly namespace: string };
  readonly url: string;
  readonly isSsh: boolean;
  readonly branch: string;
  readonly folder: string;
  readonly secret: string | undefined;
  readonly timeout: string;
}

/** The resources that make a sync agent follow a cluster's repository. They hold no credentials. */
export function connect({ fleet, agent, cluster: name, secret, timeout }: ConnectOptions): {
  resources: Value[];
  warnings: Problem[];
} {
  const cluster = narrow(loadFleet(fleet), { cluster: [name] }).clusters[0] as Cluster;
  const { repository, margo, health } = cluster.spec;
  if (!runsKubernetes(margo))
    throw fault(
      "this device does not run Kubernetes; run topovar agent on it, or serve it with topovar serve",
      cluster.origin,
    );
  if (!repository) throw fault("the Cluster has no spec.repository; add one", cluster.origin);
  const { url, host } = declaredRemote(cluster);
  const named = health?.agent === agent ? health : undefined;
  const connection: Connection = {
    metadata: {
      name: named?.name ?? AGENT_KINDS[agent].name,
      namespace: named?.namespace ?? AGENT_KINDS[agent].namespace,
    },
    url,
    isSsh: host !== "" && !/^https?:/.test(url),
    branch: branchNameOf(cluster),
    folder: `${prefixOf(cluster)}kubernetes`,
    secret: secret ?? repository.secretRef?.name,
    // Releases that depend on each other take the sum of their timeouts.
    timeout: timeout === undefined ? "20m" : `${timeout}s`,
  };
  const at = within(cluster.origin, "spec", "repository", "url");
  return {
    resources: RESOURCES[agent](connection).map(withoutUndefined),
    warnings:
      host === ""
        ? [problem("this repository is on this machine, where no agent can reach it", at)]
        : credentialAdvice(agent, connection, at),
  };
}

function credentialAdvice(agent: Agent, { secret, isSsh }: Connection, at: Origin): Problem[] {
  if (!secret) return isSsh ? [problem("the agent needs a key for this SSH URL; pass --secret", at)] : [];
  const keys = SECRET_KEYS[agent]?.[isSsh ? "ssh" : "https"];
  return keys ? [problem(`the Secret ${secret} on the cluster needs ${keys}`)] : [];
}

const SECRET_KEYS: Readonly<Partial<Record<Agent, { readonly ssh: string; readonly https: string }>>> = {
  "config-sync": { ssh: "the key ssh", https: "the keys username and token" },
  argocd: { ssh: "the key sshPrivateKey", https: "the keys username and password" },
};

const RESOURCES: Readonly<Record<Agent, (connection: Connection) => Sparse[]>> = {
  flux: ({ metadata, url, isSsh, branch, folder, secret, timeout }) => [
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
        timeout,
        retryInterval: "2m",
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
  argocd: ({ metadata, url, branch, folder, secret }) => [
    {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Application",
      metadata,
      spec: {
        project: "default",
        source: { repoURL: url, targetRevision: branch, path: folder, directory: { recurse: true } },
        destination: { server: "https://kubernetes.default.svc", namespace: "default" },
        syncPolicy: {
          automated: { prune: true, selfHeal: true, allowEmpty: true },
          // A client-side apply fails on an object of more than 256 KiB, as many CustomResourceDefinitions are.
          syncOptions: ["ServerSideApply=true"],
        },
      },
    },
    // Argo CD finds credentials by this label and URL. Applying this keeps the keys that the Secret has.
    ...(secret
      ? [
          {
            apiVersion: "v1",
            kind: "Secret",
            metadata: {
              name: secret,
              namespace: metadata.namespace,
              labels: { "argocd.argoproj.io/secret-type": "repository" },
            },
            stringData: { type: "git", url },
          },
        ]
      : []),
  ],
};
