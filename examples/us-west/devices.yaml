# Standalone devices: they run Compose, and get no kubernetes/ folder.
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: plant-1
  labels: {region: us-central, tier: device}
spec:
  repository: {url: "https://git.example.com/fleet/plant-1.git"}
  facts: {city: Detroit, cores: 4}
  margo: {profiles: [compose]}
  health: {agent: margo}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: plant-2
  labels: {region: us-central, tier: device}
spec:
  repository: {url: "https://git.example.com/fleet/plant-2.git"}
  facts: {city: Toledo, cores: 4}
  margo: {profiles: [compose], format: margo.deployment/v1}
  health: {agent: margo}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: kiosk-1
  labels: {region: us-central, tier: device}
spec:
  repository: {url: "https://git.example.com/fleet/kiosk-1.git"}
  facts: {city: Omaha, cores: 2}
  health: {agent: margo}
  margo:
    profiles: [compose]
    format: v1-rc3
    deviceId: omaha-gateway/kiosk-1
    capabilities:
      properties:
        cpus: [{cores: 2, architecture: arm64}]
        memory: 4Gi
        storage: 32Gi
        supportedDeploymentTypes: [compose]
