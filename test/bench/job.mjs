// The job that is measured: 12 resources in 4 files, with each cluster's own namespace, labels, replicas and values.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as YAML from "yaml";

export const API = "apiVersion: topovar.dev/v1alpha1";
const LOCAL = 'annotations: {config.kubernetes.io/local-config: "true"}';

export function clusters(count) {
  return Array.from({ length: count }, (_, index) => ({
    name: `site-${String(index).padStart(5, "0")}`,
    region: ["west", "east", "north", "south"][index % 4],
    cores: 8 << (index % 3),
  }));
}

export function clusterDocument({ name, region, cores }, url = `https://git.example.com/fleet/${name}.git`) {
  return `${API}
kind: Cluster
metadata:
  name: ${name}
  labels:
    region: ${region}
    tier: edge
spec:
  repository:
    url: ${url}
  facts:
    cores: ${cores}
`;
}

export const inventory = (sites, urlOf) => sites.map((site) => clusterDocument(site, urlOf?.(site))).join("---\n");

/** The four files. `v` has the text for each value that varies; without a namespace, functions add that and the labels. */
export function manifests(v) {
  const labels = (indent) => (v.namespace ? `\n${indent}site: ${v.site}\n${indent}region: ${v.region}` : "");
  const meta = (name) =>
    `metadata:\n  name: ${name}${v.namespace ? `\n  namespace: ${v.namespace}` : ""}\n  labels:\n    app: ${name}${labels("    ")}`;
  const deployment = (name, replicas) => `apiVersion: apps/v1
kind: Deployment
${meta(name)}
spec:
  replicas: ${replicas}
  selector:
    matchLabels:
      app: ${name}${labels("      ")}
  template:
    metadata:
      labels:
        app: ${name}${labels("        ")}
    spec:
      serviceAccountName: shop
      containers:
        - name: ${name}
          image: images.example.com/${name}:1.4.0${v.setter ?? ""}
          envFrom:
            - configMapRef:
                name: settings
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
`;
  const service = (name) => `apiVersion: v1
kind: Service
${meta(name)}
spec:
  selector:
    app: ${name}${labels("    ")}
  ports:
    - name: http
      port: 80
      targetPort: http
`;
  return {
    "base.yaml": `apiVersion: v1
kind: Namespace
metadata:
  name: ${v.namespace ?? "example"}
  labels:
    app: shop${labels("    ")}
---
apiVersion: v1
kind: ResourceQuota
${meta("shop")}
spec:
  hard:
    pods: "50"
---
apiVersion: v1
kind: ConfigMap
${meta("settings")}
data:
  # Read at start-up.
  SITE: ${v.site}
  REGION: ${v.region}
  RELEASE: ${v.release}
  LOG_LEVEL: info
`,
    "access.yaml": `apiVersion: v1
kind: ServiceAccount
${meta("shop")}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
${meta("shop")}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
${meta("shop")}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shop
subjects:
  - kind: Group
    name: shop-operators
`,
    "web.yaml": `${deployment("web", v.replicas)}---\n${service("web")}---
apiVersion: networking.k8s.io/v1
kind: Ingress
${meta("web")}
spec:
  rules:
    - host: ${v.host}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: web
                port:
                  name: http
`,
    "worker.yaml": `${deployment("worker", 1)}---\n${service("worker")}---
apiVersion: v1
kind: LimitRange
${meta("worker")}
spec:
  limits:
    - type: Container
      default:
        memory: 512Mi
`,
  };
}

export const PLACEHOLDERS = { site: "example", region: "example", release: "r0", replicas: 1, host: "example.com" };

export const valuesOf = ({ name, region, cores }, release = "r1") => ({
  namespace: `shop-${name}`,
  site: name,
  region,
  release,
  replicas: cores / 4,
  host: `${name}.example.com`,
});

export function inFolder(prefix, files) {
  return Object.fromEntries(Object.entries(files).map(([path, text]) => [`${prefix}/${path}`, text]));
}

export const kptfile = (mutators = "[]") =>
  `apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: shop, ${LOCAL}}\npipeline:\n  mutators: ${mutators}\n`;

const DECLARATION = `${API}
kind: Blueprint
metadata: {name: shop, ${LOCAL}}
spec:
  inputs:
    replicas: {type: integer}
    host: {type: string}
    release: {type: string}
`;

export function replacements(sources) {
  const targets = [
    ["Deployment", "web", "spec.replicas"],
    ["Ingress", "web", "spec.rules.0.host"],
    ...["RELEASE", "SITE", "REGION"].map((key) => ["ConfigMap", "settings", `data.${key}`]),
  ];
  return targets
    .map(
      ([kind, name, path], at) =>
        `  - {source: ${sources[at]}, targets: [{select: {kind: ${kind}, name: ${name}}, fieldPaths: [${path}]}]}\n`,
    )
    .join("");
}

export const replacementsFile = (sources) =>
  `apiVersion: fn.kpt.dev/v1alpha1\nkind: ApplyReplacements\nmetadata: {name: values, ${LOCAL}}\nreplacements:\n${replacements(sources)}`;

export const FROM_VARIANT = [
  "inputs.replicas",
  "inputs.host",
  "inputs.release",
  "cluster.name",
  "cluster.labels.region",
].map((path) => `{kind: Variant, fieldPath: spec.${path}}`);

const parameter = (name, pointer) => `  ${name}: {targets: [{pointer: ${pointer}, components: [web, worker]}]}`;

export const BLUEPRINTS = {
  functions: {
    ...manifests(PLACEHOLDERS),
    "blueprint.yaml": DECLARATION,
    "replacements.yaml": replacementsFile(FROM_VARIANT),
    Kptfile: kptfile(
      "[{image: apply-replacements, configPath: replacements.yaml}, {image: set-namespace, configPath: package-context.yaml}]",
    ),
  },
  templates: {
    ...Object.fromEntries(
      Object.entries(
        manifests({
          namespace: "shop-{{cluster.name}}",
          site: "{{cluster.name}}",
          region: "{{cluster.labels.region}}",
          release: "{{inputs.release}}",
          replicas: "{{inputs.replicas}}",
          host: "{{inputs.host}}",
        }),
      ).map(([path, text]) => [`${path}.hbs`, text]),
    ),
    "blueprint.yaml": DECLARATION,
    Kptfile: kptfile(),
  },
  margo: {
    "margo.yaml": `apiVersion: v1
id: com-example-shop
metadata: {name: Shop, version: 1.4.0}
deploymentProfiles:
  - type: helm
    components:
      - {name: web, properties: {repository: "oci://charts.example.com/web", revision: 1.4.0, wait: true}}
      - {name: worker, properties: {repository: "oci://charts.example.com/worker", revision: 1.4.0}}
parameters:
${["replicas", "host", "release"].map((name) => parameter(name, `shop.${name}`)).join("\n")}
${Array.from({ length: 7 }, (_, at) => parameter(`option${at}`, `options.o${at}`).replace("{targets", `{value: ${at}, targets`)).join("\n")}
configuration:
  sections: [{name: Shop, settings: [{parameter: host, schema: host}, {parameter: replicas, schema: count}]}]
  schema:
    - {name: host, dataType: string, regexMatch: "^[a-z0-9.-]+$"}
    - {name: count, dataType: integer, minValue: 1}
`,
  },
};

export function workload(style, { name = "shop", release = "r1", blueprint = "{path: shop}", extra = "" } = {}) {
  const labels =
    '{after: [{image: set-labels, configMap: {site: "{{cluster.name}}", region: "{{cluster.labels.region}}"}}]}';
  return `    - name: ${name}
      blueprint: ${blueprint}
      clusters: {matchLabels: {tier: edge}}
      packageContext: {name: "${name}-{{cluster.name}}"}
      inputs: {host: "{{cluster.name}}.example.com", release: ${release}}
      computed: {replicas: cluster.facts.cores / 4}
${style === "functions" ? `      functions: ${labels}\n` : ""}${extra}`;
}

export const topology = (...workloads) =>
  `${API}\nkind: Topology\nmetadata: {name: shop}\nspec:\n  workloads:\n${workloads.join("")}`;

export function fleet(style, sites, urlOf) {
  return {
    ...inFolder("shop", BLUEPRINTS[style]),
    "topology.yaml": topology(workload(style)),
    "clusters.yaml": inventory(sites, urlOf),
  };
}

export function overlay(site, release) {
  const v = valuesOf(site, release);
  const patch = (kind, name, operations) =>
    `  - target: {kind: ${kind}, name: ${name}}\n    patch: '${JSON.stringify(Object.entries(operations).map(([path, value]) => ({ op: "replace", path, value })))}'\n`;
  return `namespace: ${v.namespace}
labels: [{pairs: {site: ${v.site}, region: ${v.region}}, includeSelectors: true}]
replicas: [{name: web, count: ${v.replicas}}]
patches:
${patch("Ingress", "web", { "/spec/rules/0/host": v.host })}${patch("ConfigMap", "settings", { "/data/SITE": v.site, "/data/REGION": v.region, "/data/RELEASE": v.release })}`;
}

export function kustomizeTree(sites, base = manifests(PLACEHOLDERS), overlayOf = overlay) {
  return {
    ...inFolder("base", { ...base, "kustomization.yaml": `resources: [${Object.keys(base)}]\n` }),
    ...Object.fromEntries(
      sites.map((site) => [`overlays/${site.name}/kustomization.yaml`, `resources: [../../base]\n${overlayOf(site)}`]),
    ),
  };
}

export function resourcesIn(texts) {
  const key = ({ kind, metadata }) => `${kind}/${metadata.name}`;
  const all = texts.flatMap((text) => YAML.parseAllDocuments(text).flatMap((document) => document.toJS() ?? []));
  return all
    .filter(({ metadata }) => !metadata.annotations?.["config.kubernetes.io/local-config"])
    .sort((a, b) => key(a).localeCompare(key(b)));
}

export function textsIn(directory) {
  return readdirSync(directory, { recursive: true }).flatMap((name) =>
    name.endsWith(".yaml") ? readFileSync(join(directory, name), "utf8") : [],
  );
}

export function requireSame(what, ours, theirs) {
  const [a, b] = [ours, theirs].map(resourcesIn);
  const index = a.findIndex((each, at) => !isDeepStrictEqual(each, b[at]));
  if (a.length === 0 || a.length !== b.length || index >= 0) {
    throw new Error(`${what} gives other resources:\n${YAML.stringify(a[index])}\n${YAML.stringify(b[index])}`);
  }
}

/** Files of CustomResourceDefinitions, of about this many bytes in all. */
export function crds(bytes) {
  const field = (at) => `              field${at}:
                description: Sets option ${at} of the controller. It takes effect at the next restart.
                type: string
                maxLength: 253
`;
  const crd = (at) => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: thing${at}s.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Thing${at}, plural: thing${at}s}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
${Array.from({ length: 270 }, (_, index) => field(index)).join("")}`;
  const count = Math.round(bytes / crd(0).length);
  return Object.fromEntries(Array.from({ length: count }, (_, at) => [`crd-${at}.yaml`, crd(at)]));
}
