import { groupBy } from "../../support/collections.ts";
import { mapEntries, put, setText, withValue } from "../yaml/edit.ts";
import { get, type Node, scalar, textAt } from "../yaml/tree.ts";
import { type FieldPath, slashedPath, update } from "./field-path.ts";
import { isNamespaced, POD_OWNERS } from "./kinds.ts";
import type { Identity } from "./resource.ts";
import { identify, kindOf, type Resource, withNode } from "./resource.ts";

/** The kind that a field names (`*` if a `kind` beside it says), and the field's path. */
type References = Readonly<Record<string, readonly string[]>>;

const inContainers = (...paths: string[]): string[] =>
  paths.flatMap((path) => [`containers/${path}`, `initContainers/${path}`]);

const FROM_POD: References = {
  ConfigMap: [
    "volumes/configMap/name",
    "volumes/projected/sources/configMap/name",
    ...inContainers("env/valueFrom/configMapKeyRef/name", "envFrom/configMapRef/name"),
  ],
  Secret: [
    "volumes/secret/secretName",
    "volumes/projected/sources/secret/name",
    "imagePullSecrets/name",
    ...inContainers("env/valueFrom/secretKeyRef/name", "envFrom/secretRef/name"),
  ],
  ServiceAccount: ["serviceAccountName"],
  PersistentVolumeClaim: ["volumes/persistentVolumeClaim/claimName"],
  PriorityClass: ["priorityClassName"],
};

const BINDING: References = { "*": ["roleRef/name", "subjects/name"] };
const annotation = (name: string): string => `metadata/annotations/${name.replace("/", "\\/")}`;
const WEBHOOKS: References = { Service: ["webhooks/clientConfig/service/name"] };
const INGRESS_BACKENDS = ["spec/defaultBackend", "spec/backend", "spec/rules/http/paths/backend"];

const SOURCES: readonly (readonly [kinds: readonly string[], prefix: string, references: References])[] = [
  [["Pod"], "spec", FROM_POD],
  [["PodTemplate"], "template/spec", FROM_POD],
  [POD_OWNERS, "spec/template/spec", FROM_POD],
  [["CronJob"], "spec/jobTemplate/spec/template/spec", FROM_POD],
  [["StatefulSet"], "spec", { Service: ["serviceName"], StorageClass: ["volumeClaimTemplates/spec/storageClassName"] }],
  [["RoleBinding", "ClusterRoleBinding"], "", BINDING],
  [["Role", "ClusterRole"], "rules", { ConfigMap: ["resourceNames"], Secret: ["resourceNames"] }],
  [["HorizontalPodAutoscaler"], "spec", { "*": ["scaleTargetRef/name"] }],
  [["ServiceAccount"], "", { Secret: ["imagePullSecrets/name"] }],
  [["PersistentVolume", "PersistentVolumeClaim"], "spec", { StorageClass: ["storageClassName"] }],
  [["PersistentVolumeClaim"], "spec", { PersistentVolume: ["volumeName"] }],
  [["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"], "", WEBHOOKS],
  [["APIService"], "spec", { Service: ["service/name"] }],
  [["CustomResourceDefinition"], "spec/conversion/webhook", { Service: ["clientConfig/service/name"] }],
  [["ClusterRole"], "rules", { PersistentVolume: ["resourceNames"] }],
  [["Node"], "spec", { ConfigMap: ["configSource/configMap/name"] }],
  [["PersistentVolume"], "spec", { Secret: ["azureFile/secretName"] }],
  [["StorageClass"], "parameters", { Secret: ["secretName", "adminSecretName", "userSecretName", "secretRef"] }],
  [["ValidatingAdmissionPolicyBinding"], "spec", { ValidatingAdmissionPolicy: ["policyName"] }],
  // Knative's Service holds a pod. Kubernetes' own has no such field.
  [["Service"], "spec/template/spec", FROM_POD],
  [["Ingress"], "spec", { Secret: ["tls/secretName"], IngressClass: ["ingressClassName"] }],
  [
    ["Ingress"],
    "",
    {
      ConfigMap: [annotation("nginx.ingress.kubernetes.io/fastcgi-params-configmap")],
      Secret: [
        "ingress.kubernetes.io/auth-secret",
        "nginx.ingress.kubernetes.io/auth-secret",
        "nginx.ingress.kubernetes.io/auth-tls-secret",
      ].map(annotation),
    },
  ],
  ...INGRESS_BACKENDS.map((path) => [["Ingress"], path, { Service: ["service/name", "serviceName"] }] as const),
];

interface Reference {
  readonly from: string;
  readonly to: string;
  /** Leads to the map, or list of maps, whose `key` holds the name. */
  readonly holder: FieldPath;
  readonly key: string;
  /** The holder names the object's namespace too. */
  readonly hasNamespace: boolean;
}

const BY_KIND = groupBy(
  SOURCES.flatMap(([kinds, prefix, references]) =>
    Object.entries(references).flatMap(([to, paths]) =>
      paths.flatMap((path) => {
        const steps = slashedPath(`${prefix}/${path}`);
        const { key } = steps.at(-1) as { readonly key: string };
        const hasNamespace = /(?:subjects|clientConfig\/service|configSource\/configMap)\/name$/.test(path);
        return kinds.map((from): Reference => ({ from, to, holder: steps.slice(0, -1), key, hasNamespace }));
      }),
    ),
  ),
  ({ from }) => from,
);

const NAMING_NAMESPACES = new Set(
  [...BY_KIND.values()].flat().flatMap(({ from, hasNamespace }) => (hasNamespace ? from : [])),
);

/** Whether the resource is of a kind that can name an object together with its namespace. */
export function namesNamespaces({ node }: Resource): boolean {
  return NAMING_NAMESPACES.has(kindOf(node));
}

/** Points the fields in which Kubernetes objects name each other at what has been renamed or moved. */
export function followNames(before: readonly Resource[], after: readonly Resource[]): readonly Resource[] {
  const renames = groupBy(
    before.map(({ node }, at) => ({ ...identify(node), next: identify(after[at]?.node ?? node), node })),
    ({ kind, name }) => `${kind}/${name}`,
  );
  return after.map((resource, at) => {
    const follow = (holder: Node, reference: Reference): Node => {
      const { to, key, hasNamespace } = reference;
      if (holder.kind === "scalar") return holder;
      if (holder.kind === "list") return mapEntries(holder, (item) => withValue(item, follow(item.value, reference)));
      const namespace = textAt(holder, "namespace") ?? identify((before[at] ?? resource).node).namespace;
      const isInReach = (each: Identity & { node: Node }): boolean =>
        !isNamespaced(each.node) || !namespace || (each.namespace || namespace) === namespace;
      const targetOf = (name: Node) =>
        renames.get(`${to === "*" ? kindOf(holder) : to}/${textAt(name)}`)?.find(isInReach);
      const renamed = (name: Node): Node => {
        if (name.kind !== "scalar") return mapEntries(name, (item) => withValue(item, renamed(item.value)));
        const target = targetOf(name);
        return target && target.next.name !== name.text ? scalar(target.next.name) : name;
      };
      const name = get(holder, key);
      if (!name) return holder;
      const target = hasNamespace ? targetOf(name) : undefined;
      const hasMoved = target && target.next.namespace !== target.namespace;
      return put(hasMoved ? setText(holder, ["namespace"], target.next.namespace) : holder, key, renamed(name));
    };
    let { node } = resource;
    for (const reference of BY_KIND.get(kindOf(node)) ?? []) {
      node = update(node, reference.holder, (holder) => holder && follow(holder, reference));
    }
    return withNode(resource, node);
  });
}
