# Deploy a VendorX UPF of class "high bandwidth, medium latency" to support
# 10,000 subscribers on all clusters in the US West region.
apiVersion: topovar.dev/v1alpha1
kind: Topology
metadata: {name: us-west}
spec:
  workloads:
    - name: upf
      class: upf-high-bandwidth-medium-latency
      vendor: vendorx
      clusters: {matchLabels: {region: us-west}}
      inputs: {subscribers: 10000}
