import { groupBy } from "../../support/collections.ts";
import { mapEntries, put, withValue } from "../yaml/edit.ts";
import { get, type Node, scalar, textAt } from "../yaml/tree.ts";
import { type FieldPath, slashedPath, update } from "./field-path.ts";
import { isNamespaced, POD_OWNERS } from "./kinds.ts";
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
  [["Ingress"], "spec", { Secret: ["tls/secretName"] }],
  ...INGRESS_BACKENDS.map((path) => [["Ingress"], path, { Service: ["service/name", "serviceName"] }] as const),
];

interface Reference {
  readonly from: string;
  readonly to: string;
  /** Leads to the map, or list of maps, whose `key` holds the name. */
  readonly holder: FieldPath;
  readonly key: string;
}

const BY_KIND = groupBy(
  SOURCES.flatMap(([kinds, prefix, references]) =>
    Object.entries(references).flatMap(([to, paths]) =>
      paths.flatMap((path) => {
        const parts = `${prefix}/${path}`.split("/");
        const [key = "", holder] = [parts.pop(), slashedPath(parts.join("/"))];
        return kinds.map((from): Reference => ({ from, to, holder, key }));
      }),
    ),
  ),
  ({ from }) => from,
);

/** Points the fields in which Kubernetes objects name each other at the new names of what was renamed. */
export function followNames(before: readonly Resource[], after: readonly Resource[]): readonly Resource[] {
  const renames = groupBy(
    before.map(({ node }, at) => ({ ...identify(node), next: identify(after[at]?.node ?? node).name, node })),
    ({ kind, name }) => `${kind}/${name}`,
  );
  return after.map((resource) => {
    const follow = (holder: Node, reference: Reference): Node => {
      const { to, key } = reference;
      if (holder.kind === "scalar") return holder;
      if (holder.kind === "list") return mapEntries(holder, (item) => withValue(item, follow(item.value, reference)));
      const namespace = textAt(holder, "namespace") ?? identify(resource.node).namespace;
      const renamed = (name: Node): Node => {
        if (name.kind !== "scalar") return mapEntries(name, (item) => withValue(item, renamed(item.value)));
        const target = renames
          .get(`${to === "*" ? kindOf(holder) : to}/${name.text}`)
          ?.find((each) => !isNamespaced(each.node) || !namespace || !each.namespace || each.namespace === namespace);
        return target && target.next !== name.text ? scalar(target.next) : name;
      };
      const name = get(holder, key);
      return name ? put(holder, key, renamed(name)) : holder;
    };
    let { node } = resource;
    for (const reference of BY_KIND.get(kindOf(node)) ?? []) {
      node = update(node, reference.holder, (holder) => holder && follow(holder, reference));
    }
    return withNode(resource, node);
  });
}
