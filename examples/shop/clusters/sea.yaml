apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: sea
  labels: {ring: west}
