import type { Sparse } from "../../engine/authoring/documents.ts";

const RBAC = "rbac.authorization.k8s.io";
export const READ = ["list", "watch"];

export const POD_SECURITY = {
  runAsNonRoot: true,
  runAsUser: 1000,
  runAsGroup: 1000,
  seccompProfile: { type: "RuntimeDefault" },
};
export const CONTAINER_SECURITY = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
};

export function restrictedNamespace(name: string): Sparse {
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
  };
}

export function rule(group: string, resources: readonly string[], verbs: readonly string[]) {
  return { apiGroups: [group], resources, verbs };
}

/** A role and its binding: in one namespace, or without one, in all. */
export function grant(
  name: string,
  namespace: string | undefined,
  subject: Sparse,
  rules: readonly Sparse[],
): Sparse[] {
  const kind = namespace ? "Role" : "ClusterRole";
  const common = { apiVersion: `${RBAC}/v1`, kind, metadata: { name, namespace } };
  return [
    { ...common, rules },
    { ...common, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name }, subjects: [subject] },
  ];
}
