apiVersion: topovar.dev/v1alpha1
kind: Topology
metadata: {name: services}
spec:
  workloads:
    # 60,000 subscribers in all, divided among the clusters by the people that each one covers.
    - name: upf-east
      class: upf-high-bandwidth-medium-latency
      vendor: vendory
      clusters: {matchLabels: {region: us-east}}
      split:
        subscribers: {total: 60000, weight: cluster.facts.population}

    # One application everywhere: clusters get its Helm profile, and devices its Compose one.
    - name: dashboard
      blueprint: {path: ../../blueprints/edge-dashboard}
      clusters: {all: true}
      inputs:
        siteName: "{{cluster.facts.city}} ({{cluster.name}})"
      computed:
        cpuLimit: double(cluster.facts.cores) / 32.0
      functions:
        after: [{image: margo-to-flux}]
      overrides:
        - clusters: {matchLabels: {tier: device}}
          inputs: {pollSeconds: 120, cpuLimit: 0.25}

    - name: portal
      blueprint: {path: ../../blueprints/web-service}
      clusters: {matchLabels: {tier: core}}
      inputs:
        hostname: "portal.{{cluster.labels.region}}.example.com"
        env: {REGION: "{{cluster.labels.region}}"}
      overrides:
        - clusters: {names: [sfo-1]}
          inputs: {replicas: 4}
