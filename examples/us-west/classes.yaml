apiVersion: topovar.dev/v1alpha1
kind: WorkloadType
metadata: {name: upf-v1}
spec:
  description: A 5G user plane function.
  inputs:
    subscribers: {type: integer, minimum: 1, description: The subscribers to serve on each cluster.}
    bandwidth: {type: string, enum: [standard, high], default: standard, description: The traffic of each one.}
    latency: {type: string, enum: [low, medium, high], default: medium, description: The delay that they accept.}
---
apiVersion: topovar.dev/v1alpha1
kind: WorkloadClass
metadata: {name: upf-high-bandwidth-medium-latency}
spec:
  description: A UPF for video and fixed wireless access.
  type: upf-v1
  inputs: {bandwidth: high, latency: medium}
  vendors:
    vendorx:
      blueprint: {path: ../../blueprints/vendorx-upf}
      inputs: {dataplane: dpdk}
    vendory:
      blueprint: {path: ../../blueprints/vendory-upf}
