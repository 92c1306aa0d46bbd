import { EMPTY_LIST, get, type Node, scalar, textAt } from "../yaml/tree.ts";
import { own } from "../yaml/value.ts";
import { isBuiltInApi } from "./types.ts";

const SELECTOR = ["spec.selector"];
const ROLE = ["roleRef"];

/** The fields that the API server does not let an update change, by the built-in kind. */
const FIXED: Readonly<Record<string, readonly string[]>> = {
  Deployment: SELECTOR,
  DaemonSet: SELECTOR,
  ReplicaSet: SELECTOR,
  StatefulSet: [...SELECTOR, "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"],
  Job: [...SELECTOR, "spec.template", "spec.completionMode"],
  Service: ["spec.clusterIP"],
  PersistentVolumeClaim: ["spec.accessModes", "spec.storageClassName", "spec.volumeMode", "spec.selector"],
  StorageClass: ["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
  RoleBinding: ROLE,
  ClusterRoleBinding: ROLE,
  Secret: ["type"],
  PriorityClass: ["value"],
  IngressClass: ["spec.controller"],
  CustomResourceDefinition: ["spec.scope"],
};
const DEFAULTS: Readonly<Record<string, Node>> = { "spec.volumeClaimTemplates": EMPTY_LIST, type: scalar("Opaque") };
/** A ConfigMap or a Secret may be marked `immutable`. */
const MARKED = ["data", "binaryData", "stringData", "type"];

/** Each field of the resource that cannot change, with its value. One that is left out counts only if its default is known. */
export function fixedFieldsOf(resource: Node): [field: string, value: Node][] {
  const fields = textAt(resource, "immutable") === "true" ? MARKED : own(FIXED, textAt(resource, "kind") ?? "");
  if (!fields || !isBuiltInApi(textAt(resource, "apiVersion") ?? "")) return [];
  return fields.flatMap((field) => {
    const value = get(resource, ...field.split(".")) ?? own(DEFAULTS, field);
    return value ? [[field, value]] : [];
  });
}
