apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: lab
  labels: {ring: canary}
