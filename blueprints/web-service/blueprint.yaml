apiVersion: topovar.dev/v1alpha1
kind: Blueprint
metadata:
  name: web-service
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  description: A Deployment and a Service, with an Ingress if it has a hostname.
  version: 1.0.0
  inputs:
    image: {type: string, default: "nginx:1.27", description: The container's image.}
    port: {type: integer, minimum: 1, maximum: 65535, default: 80, description: The port that it listens on.}
    replicas: {type: integer, minimum: 0, default: 2, description: How many pods to run.}
    hostname:
      type: string
      pattern: ^[a-z0-9.-]+$
      optional: true
      description: The name under which it is served. Without one, it is reachable only inside the cluster.
    env: {type: object, optional: true, description: "Environment variables, by name."}
