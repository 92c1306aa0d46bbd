import { isBuiltInApi, isNamespacedKind } from "../kubernetes/types.ts";
import { type Node, textAt } from "../yaml/tree.ts";
import { identify, kindOf } from "./resource.ts";

/** The kinds that hold a pod template at `spec.template`, and keep a number of pods running. */
export const CONTROLLERS = ["Deployment", "ReplicaSet", "DaemonSet", "StatefulSet"] as const;
export const POD_OWNERS = [...CONTROLLERS, "ReplicationController", "Job"] as const;

/** Whether this is one of Kubernetes' own `kinds`, and not a custom resource of the same name. */
export function isBuiltIn(node: Node, kinds?: readonly string[]): boolean {
  if (kinds && !kinds.includes(kindOf(node))) return false;
  return isBuiltInApi(textAt(node, "apiVersion") ?? "");
}

/** Without a cluster to ask, a custom resource counts as namespaced when it names a namespace. */
export function isNamespaced(node: Node): boolean {
  return isBuiltIn(node) ? isNamespacedKind(kindOf(node)) : identify(node).namespace !== "";
}
