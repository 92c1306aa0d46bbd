import { type Sparse, withoutUndefined } from "../../engine/authoring/documents.ts";
import type { Value } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import { GROUP } from "../../topology/schema/common.ts";
import { NAMES } from "../api/kinds.ts";
import { crds } from "./crds.ts";
import { CONTAINER_SECURITY, grant, POD_SECURITY, READ, restrictedNamespace, rule } from "./parts.ts";

export interface ManifestOptions {
  readonly crds?: boolean | undefined;
  readonly namespace: string;
  readonly watchNamespace?: string | undefined;
  readonly inventoryNamespace?: string | undefined;
  readonly allowLocalRepositories?: boolean | undefined;
  readonly image: string;
  readonly replicas: number;
  /** Further kinds that may be injected, each as `plural.group`. */
  readonly inject?: readonly string[] | undefined;
  /** As `namespace/cluster`. */
  readonly site?: string | undefined;
}

const NAME = "topovar";
const PORT = 8080;

/** Everything that installs the controller, or just the part that the options ask for. */
export function manifests(options: ManifestOptions): Value[] {
  const { namespace, watchNamespace, inventoryNamespace, site } = options;
  if (options.crds || site) return (site ? siteAccess(site) : crds()).map(withoutUndefined);
  const account = { kind: "ServiceAccount", name: NAME, namespace };
  const watched = watchNamespace ? [...new Set([watchNamespace, inventoryNamespace ?? watchNamespace])] : [undefined];
  return [
    ...crds(),
    restrictedNamespace(namespace),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: NAME, namespace } },
    ...watched.flatMap((each) => grant(NAME, each, account, controllerRules(options))),
    ...grant(`${NAME}-leader`, namespace, account, [
      rule("coordination.k8s.io", ["leases"], ["get", "create", "update"]),
    ]),
    deployment(options),
  ].map(withoutUndefined);
}

function controllerRules({ inject = [] }: ManifestOptions): Sparse[] {
  const plurals = Object.values(NAMES).map(({ plural }) => plural);
  const injected = ["workloadclusters.infra.nephio.org", ...inject].map((name) => name.split(/\.(.*)/));
  return [
    rule(GROUP, plurals, READ),
    rule(
      GROUP,
      plurals.map((plural) => `${plural}/status`),
      ["patch"],
    ),
    // For its finalizer.
    rule(GROUP, [NAMES.Topology.plural], ["patch"]),
    rule("", ["secrets", "configmaps"], READ),
    rule("", ["events"], ["create"]),
    ...injected.map(([plural = "", group = ""]) => rule(group, [plural], READ)),
  ];
}

/** An account that can write one Cluster's status, and do nothing else. */
function siteAccess(site: string): Sparse[] {
  const [, namespace, cluster] = /^([a-z0-9-]+)\/([a-z0-9.-]+)$/.exec(site) ?? [];
  if (!cluster) throw fault(`--site takes NAMESPACE/CLUSTER, but is "${site}"`);
  const name = `${NAME}-site-${cluster}`;
  const own = (resource: string, verbs: readonly string[]) => ({
    ...rule(GROUP, [resource], verbs),
    resourceNames: [cluster],
  });
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
    ...grant(name, namespace, { kind: "ServiceAccount", name, namespace }, [
      own("clusters", ["get"]),
      own("clusters/status", ["get", "patch"]),
    ]),
  ];
}

function deployment({
  namespace,
  watchNamespace,
  inventoryNamespace,
  allowLocalRepositories,
  image,
  replicas,
}: ManifestOptions): Sparse {
  const labels = { "app.kubernetes.io/name": NAME };
  const probe = (path: string) => ({ httpGet: { path, port: "http" }, timeoutSeconds: 5 });
  const container = {
    name: "controller",
    image,
    args: [
      "controller",
      `--listen=:${PORT}`,
      "--cache=/tmp/cache",
      ...(watchNamespace ? [`--namespace=${watchNamespace}`] : []),
      ...(inventoryNamespace ? [`--inventory-namespace=${inventoryNamespace}`] : []),
      ...(allowLocalRepositories ? ["--allow-local-repositories"] : []),
    ],
    ports: [{ name: "http", containerPort: PORT }],
    livenessProbe: probe("/healthz"),
    readinessProbe: probe("/readyz"),
    resources: { requests: { cpu: "250m", memory: "512Mi" }, limits: { memory: "2Gi" } },
    securityContext: CONTAINER_SECURITY,
    volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: NAME, namespace, labels },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: { "prometheus.io/scrape": "true", "prometheus.io/port": String(PORT) } },
        spec: {
          serviceAccountName: NAME,
          securityContext: POD_SECURITY,
          containers: [container],
          volumes: [{ name: "tmp", emptyDir: {} }],
        },
      },
    },
  };
}
