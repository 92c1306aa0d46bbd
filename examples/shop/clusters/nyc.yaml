apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: nyc
  labels: {ring: east}
