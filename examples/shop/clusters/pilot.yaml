apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: pilot
  labels: {ring: canary}
