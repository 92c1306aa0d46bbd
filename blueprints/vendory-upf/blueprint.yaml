apiVersion: topovar.dev/v1alpha1
kind: Blueprint
metadata:
  name: vendory-upf
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  description: VendorY's 5G user plane function, as plain Kubernetes resources.
  version: 2.9.1
  vendor: VendorY
  implements: upf-v1
  inputs:
    replicas:
      type: integer
      minimum: 1
      description: One for each 5,000 standard subscribers, or 2,000 high-bandwidth ones.
      computed: 'ceil(double(inputs.subscribers) / (inputs.bandwidth == "high" ? 2000.0 : 5000.0))'
    cpu:
      type: string
      description: The cores of one replica. Low latency takes more, to poll its queues.
      computed: 'inputs.latency == "low" ? 4 : 2'
