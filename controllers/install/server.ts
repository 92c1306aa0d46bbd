import { type Sparse, withoutUndefined } from "../../engine/authoring/documents.ts";
import type { Value } from "../../functions/yaml/value.ts";
import { GROUP } from "../../topology/schema/common.ts";
import { NAMES } from "../api/kinds.ts";
import type { ManifestOptions } from "./manifests.ts";
import { CONTAINER_SECURITY, grant, POD_SECURITY, READ, restrictedNamespace, rule } from "./parts.ts";

const NAME = "topovar-serve";
const PORT = 8443;
const LABELS = { "app.kubernetes.io/name": NAME };

/** What installs `topovar serve` for the Clusters of the namespace `served`. */
export function serverManifests(served: string, options: ManifestOptions): Value[] {
  const { namespace } = options;
  const account = { kind: "ServiceAccount", name: NAME, namespace };
  const metadata = { name: NAME, namespace, labels: LABELS };
  return [
    restrictedNamespace(namespace),
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    ...grant(NAME, served, account, [rule(GROUP, [NAMES.Cluster.plural], READ), rule("", ["secrets"], READ)]),
    {
      apiVersion: "v1",
      kind: "Service",
      metadata,
      // A gateway's report is known to the other replicas only once it is in git, and its children's follow at once.
      spec: {
        selector: LABELS,
        sessionAffinity: "ClientIP",
        ports: [{ name: "https", port: 443, targetPort: "https" }],
      },
    },
    { apiVersion: "apps/v1", kind: "StatefulSet", metadata, spec: statefulSetSpec(served, options) },
  ].map(withoutUndefined);
}

/** Each replica has a volume, since a report that it has acknowledged is only there until git has taken it. */
function statefulSetSpec(served: string, { image, replicas, allowLocalRepositories }: ManifestOptions): Sparse {
  const probe = { tcpSocket: { port: "https" }, timeoutSeconds: 5 };
  const container = {
    name: "serve",
    image,
    args: [
      "serve",
      `--namespace=${served}`,
      `--listen=:${PORT}`,
      "--state=/state/topovar",
      "--cache=/tmp/cache",
      "--cert=/identity/tls.crt",
      "--key=/identity/tls.key",
      "--trust-bundle=/identity/bundle.json",
      ...(allowLocalRepositories ? ["--allow-local-repositories"] : []),
    ],
    ports: [{ name: "https", containerPort: PORT }],
    startupProbe: { ...probe, failureThreshold: 30 },
    livenessProbe: probe,
    readinessProbe: probe,
    resources: { requests: { cpu: "250m", memory: "512Mi" }, limits: { memory: "2Gi" } },
    securityContext: CONTAINER_SECURITY,
    volumeMounts: [
      { name: "tmp", mountPath: "/tmp" },
      { name: "state", mountPath: "/state" },
      { name: "identity", mountPath: "/identity", readOnly: true },
    ],
  };
  const volumes = [
    { name: "tmp", emptyDir: {} },
    { name: "identity", secret: { secretName: NAME, defaultMode: 0o440 } },
  ];
  // Without this policy, each start would open every file on the volume to the group.
  const securityContext = { ...POD_SECURITY, fsGroup: POD_SECURITY.runAsGroup, fsGroupChangePolicy: "OnRootMismatch" };
  return {
    serviceName: NAME,
    replicas,
    podManagementPolicy: "Parallel",
    selector: { matchLabels: LABELS },
    template: {
      metadata: { labels: LABELS },
      spec: { serviceAccountName: NAME, securityContext, containers: [container], volumes },
    },
    volumeClaimTemplates: [
      {
        metadata: { name: "state" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "2Gi" } } },
      },
    ],
  };
}
