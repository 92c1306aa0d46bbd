apiVersion: v1
id: com-example-vendorx-upf
metadata:
  name: VendorX UPF
  description: A 5G user plane function.
  version: 4.2.0
  catalog:
    organization:
      - name: VendorX
deploymentProfiles:
  - type: helm
    id: vendorx-upf-helm
    components:
      - name: session-store
        properties:
          repository: oci://charts.example.com/vendorx/session-store
          revision: 1.6.3
          wait: true
          timeout: 5m0s
      - name: dataplane
        properties:
          repository: oci://charts.example.com/vendorx/upf
          revision: 4.2.0
          wait: true
          timeout: 10m0s
    deviceConstraints:
      capacityRequirements:
        cpu: {cores: 8}
        memory: 16Gi
parameters:
  siteId:
    targets:
      - {pointer: site.id, components: [session-store, dataplane]}
  subscribers:
    targets:
      - {pointer: sessions.max, components: [session-store, dataplane]}
  dataplane:
    targets:
      - {pointer: forwarding.mode, components: [dataplane]}
  batchSize:
    targets:
      - {pointer: forwarding.batchSize, components: [dataplane]}
  replicas:
    targets:
      - {pointer: replicaCount, components: [dataplane]}
  cores:
    targets:
      - {pointer: resources.cores, components: [dataplane]}
  memoryMi:
    targets:
      - {pointer: resources.memoryMi, components: [dataplane]}
configuration:
  sections:
    - name: Site
      settings:
        - {parameter: siteId, name: Site id, description: How the core knows this site., immutable: true, schema: name}
    - name: Capacity
      settings:
        - {parameter: subscribers, name: Subscribers, schema: count}
        - {parameter: replicas, name: Replicas, schema: count}
        - {parameter: cores, name: Cores, schema: count}
        - {parameter: memoryMi, name: Memory in MiB, schema: count}
    - name: Forwarding
      settings:
        - {parameter: dataplane, name: Dataplane, schema: name}
        - {parameter: batchSize, name: Batch size, schema: count}
  schema:
    - {name: name, dataType: string, maxLength: 253}
    - {name: count, dataType: integer, minValue: 1}
