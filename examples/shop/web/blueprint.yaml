apiVersion: topovar.dev/v1alpha1
kind: Blueprint
metadata:
  name: web
spec:
  inputs:
    image: {type: string}
    replicas: {type: integer, default: 2}
    disk: {type: string, default: ssd, immutable: true}
