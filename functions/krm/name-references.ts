import { groupBy, memoize } from "../../support/collections.ts";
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

const WITH_NAMESPACE = groupBy(
  [...BY_KIND.values()].flat().filter(({ hasNamespace }) => hasNamespace),
  ({ from }) => from,
);

/** Points the fields in which Kubernetes objects name each other at the new names of what was renamed. */
export function followNames(before: readonly Resource[], after: readonly Resource[]): readonly Resource[] {
  return followReferences(before, after, BY_KIND);
}

/** The same for the few fields that name a namespace too, after a move. */
export function followMoves(before: readonly Resource[], after: readonly Resource[]): readonly Resource[] {
  return followReferences(before, after, WITH_NAMESPACE);
}

function followReferences(
  before: readonly Resource[],
  after: readonly Resource[],
  references: ReadonlyMap<string, readonly Reference[]>,
): readonly Resource[] {
  const renamesOf = memoize((kind: string) => groupBy(renamesIn(before, after, kind), ({ old }) => old.name));
  return after.map((resource, at) => {
    let { node } = resource;
    for (const reference of references.get(kindOf(node)) ?? []) {
      const { namespace } = identify((before[at] ?? resource).node);
      node = update(node, reference.holder, (holder) => holder && follow(holder, reference, namespace, renamesOf));
    }
    return withNode(resource, node);
  });
}

/** One object before and after a function. */
interface Rename {
  readonly old: Identity;
  readonly next: Identity;
  readonly isNamespaced: boolean;
}

function renamesIn(before: readonly Resource[], after: readonly Resource[], kind: string): Rename[] {
  const renames: Rename[] = [];
  for (const [at, { node }] of before.entries()) {
    if (kindOf(node) === kind)
      renames.push({ old: identify(node), next: identify(after[at]?.node ?? node), isNamespaced: isNamespaced(node) });
  }
  return renames;
}

/** `home` is the namespace of the resource that holds the reference. */
function follow(
  holder: Node,
  reference: Reference,
  home: string,
  renamesOf: (kind: string) => ReadonlyMap<string, readonly Rename[]>,
): Node {
  const { to, key, hasNamespace } = reference;
  if (holder.kind === "list")
    return mapEntries(holder, (item) => withValue(item, follow(item.value, reference, home, renamesOf)));
  const name = get(holder, key);
  if (holder.kind === "scalar" || !name) return holder;
  const namespace = textAt(holder, "namespace") ?? home;
  const targetOf = (each: Node): Rename | undefined =>
    renamesOf(to === "*" ? kindOf(holder) : to)
      .get(textAt(each) ?? "")
      ?.find(({ old, isNamespaced }) => !isNamespaced || !namespace || !old.namespace || old.namespace === namespace);
  const renamed = (each: Node): Node => {
    if (each.kind !== "scalar") return mapEntries(each, (item) => withValue(item, renamed(item.value)));
    const next = targetOf(each)?.next.name ?? each.text;
    return next === each.text ? each : scalar(next);
  };
  const target = hasNamespace ? targetOf(name) : undefined;
  // A reference into a namespace of its own does not mean an object that has none.
  const hasMoved =
    target &&
    target.next.namespace !== target.old.namespace &&
    (target.old.namespace || "default") === (namespace || "default");
  return put(hasMoved ? setText(holder, ["namespace"], target.next.namespace) : holder, key, renamed(name));
}
