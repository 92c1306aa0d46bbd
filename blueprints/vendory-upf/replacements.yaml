apiVersion: fn.kpt.dev/v1alpha1
kind: ApplyReplacements
metadata:
  name: from-variant
  annotations:
    config.kubernetes.io/local-config: "true"
replacements:
  - source: {kind: Variant, fieldPath: spec.inputs.replicas}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.replicas]
  - source: {kind: Variant, fieldPath: spec.inputs.cpu}
    targets:
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.containers.[name=upf].resources.requests.cpu"]
  - source: {kind: Variant, fieldPath: spec.inputs.subscribers}
    targets:
      - select: {kind: ConfigMap, name: upf}
        fieldPaths: [data.MAX_SESSIONS]
  - source: {kind: Variant, fieldPath: spec.inputs.latency}
    targets:
      - select: {kind: ConfigMap, name: upf}
        fieldPaths: [data.LATENCY_PROFILE]
  - source: {kind: Variant, fieldPath: spec.cluster.name}
    targets:
      - select: {kind: ConfigMap, name: upf}
        fieldPaths: [data.NODE_ID]
