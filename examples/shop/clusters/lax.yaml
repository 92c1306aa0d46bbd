apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: lax
  labels: {ring: west}
