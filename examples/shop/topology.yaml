apiVersion: topovar.dev/v1alpha1
kind: Topology
metadata: {name: shop}
spec:
  workloads:
    - name: web
      blueprint: {path: web}
      clusters: {all: true}
      inputs: {image: "web:1", replicas: 2}
