apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: sfo
  labels: {ring: west}
