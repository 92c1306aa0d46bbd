apiVersion: v1
id: com-example-edge-dashboard
metadata:
  name: Edge dashboard
  description: Shows a site's metrics, on a cluster or a standalone device.
  version: 1.4.0
  catalog:
    organization:
      - name: Example
deploymentProfiles:
  - type: helm
    id: edge-dashboard-helm
    components:
      - name: web
        properties:
          repository: oci://charts.example.com/edge/dashboard
          revision: 1.4.0
          wait: true
  - type: compose
    id: edge-dashboard-compose
    components:
      - name: stack
        properties:
          repository: oci://packages.example.com/edge/dashboard-compose
          revision: 1.4.0
    deviceConstraints:
      capacityRequirements:
        cpu: {cores: 2, architectures: [amd64, arm64]}
        memory: 1Gi
parameters:
  siteName:
    targets:
      - {pointer: site.name, components: [web]}
      - {pointer: SITE_NAME, components: [stack]}
  contact:
    targets:
      - {pointer: site.contact, components: [web]}
      - {pointer: SITE_CONTACT, components: [stack]}
  pollSeconds:
    value: 30
    targets:
      - {pointer: metrics.pollSeconds, components: [web]}
      - {pointer: POLL_SECONDS, components: [stack]}
  cpuLimit:
    value: 0.5
    targets:
      - {pointer: resources.limits.cpu, components: [web]}
configuration:
  sections:
    - name: Site
      settings:
        - {parameter: siteName, name: Site name, description: Shown at the top of each page., schema: title}
        - {parameter: contact, name: Contact, description: The address to write to about this site., schema: email}
    - name: Performance
      settings:
        - {parameter: pollSeconds, name: Poll interval, description: The seconds between readings., schema: interval}
        - {parameter: cpuLimit, name: CPU limit, description: The most cores that it may use., schema: cores}
  schema:
    - {name: title, dataType: string, maxLength: 80}
    - {name: email, dataType: string, allowEmpty: true, regexMatch: '^[^@ ]+@[^@ ]+$'}
    - {name: interval, dataType: integer, minValue: 5, maxValue: 600}
    - {name: cores, dataType: double, minValue: 0.1, maxPrecision: 2}
