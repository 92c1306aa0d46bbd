apiVersion: topovar.dev/v1alpha1
kind: Blueprint
metadata:
  name: vendorx-upf
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  description: VendorX's 5G user plane function, sized from its subscribers and the cluster's cores.
  implements: upf-v1
  inputs:
    dataplane:
      type: string
      enum: [kernel, dpdk]
      default: kernel
      description: How packets are forwarded. With dpdk, a core carries four times as much.
    throughputMbps:
      type: integer
      description: Busy-hour traffic, at 2 Mbit/s for a standard subscriber and 8 for a high-bandwidth one.
      computed: 'inputs.subscribers * (inputs.bandwidth == "high" ? 8 : 2)'
    cores:
      description: The cores of one replica; at most a quarter of the cluster's, and at most 8.
      computed: max(2, min(8, cluster.facts.cores / 4))
    replicas:
      description: Enough for the traffic, at 1 Gbit/s a core (4 with dpdk), and one to spare.
      computed: >-
        ceil(double(inputs.throughputMbps) /
        double(inputs.cores * (inputs.dataplane == "dpdk" ? 4000 : 1000))) + 1
    memoryMi:
      description: 1 GiB, and 256 KiB for each session that a replica holds when one is down.
      computed: 1024 + inputs.subscribers / max(1, inputs.replicas - 1) / 4
    batchSize:
      description: Packets handled at once. Smaller batches cut latency and cost throughput.
      computed: '{"low": 8, "medium": 32, "high": 128}[inputs.latency]'
    siteId:
      computed: cluster.name
