apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: sfo-1
  labels: {region: us-west, tier: core}
spec:
  repository: {url: "https://git.example.com/fleet/sfo-1.git"}
  facts: {city: San Francisco, cores: 64, population: 870000}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: lax-1
  labels: {region: us-west, tier: edge}
spec:
  repository: {url: "https://git.example.com/fleet/lax-1.git"}
  facts: {city: Los Angeles, cores: 32, population: 3900000}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: sea-1
  labels: {region: us-west, tier: edge}
spec:
  repository: {url: "https://git.example.com/fleet/sea-1.git"}
  facts: {city: Seattle, cores: 16, population: 740000}
  margo: {format: v1-rc3}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: pdx-1
  labels: {region: us-west, tier: edge}
spec:
  repository: {url: "https://git.example.com/fleet/pdx-1.git"}
  facts: {city: Portland, cores: 16, population: 650000}
  margo: {format: margo.deployment/v1}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: nyc-1
  labels: {region: us-east, tier: core}
spec:
  repository: {url: "https://git.example.com/fleet/nyc-1.git"}
  facts: {city: New York, cores: 64, population: 8300000}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: bos-1
  labels: {region: us-east, tier: edge}
spec:
  repository: {url: "https://git.example.com/fleet/bos-1.git"}
  facts: {city: Boston, cores: 16, population: 650000}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: atl-1
  labels: {region: us-east, tier: edge}
spec:
  repository: {url: "https://git.example.com/fleet/atl-1.git"}
  facts: {city: Atlanta, cores: 32, population: 500000}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: chi-1
  labels: {region: us-central, tier: core}
spec:
  repository: {url: "https://git.example.com/fleet/chi-1.git"}
  facts: {city: Chicago, cores: 64, population: 2700000}
---
apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: den-1
  labels: {region: us-central, tier: edge}
spec:
  repository: {url: "https://git.example.com/fleet/den-1.git"}
  facts: {city: Denver, cores: 16, population: 710000}
