import { join } from "node:path";
import { render } from "../../engine/index.ts";
import { describeProblem } from "../../support/problem.ts";
import { folder } from "./files.ts";
import { readBothWays } from "./yaml.ts";

const apiVersion = "topovar.dev/v1alpha1";
export const LOCAL = { "config.kubernetes.io/local-config": "true" };

export const resource = (kind, name, spec, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  spec,
});
export const cluster = (name, labels = {}, spec = {}) => resource("Cluster", name, spec, { labels });
export const topology = (workloads, spec = {}, name = "main") =>
  resource("Topology", name, { workloads: [workloads].flat(), ...spec });
export const workload = (fields = {}) => ({
  name: "app",
  ...(!fields.class && { blueprint: { path: "app" } }),
  clusters: { all: true },
  ...fields,
});
export const object = (kind, name, fields = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, ...metadata },
  ...fields,
});
export const configMap = (name, data = {}, metadata = {}) => object("ConfigMap", name, { data }, metadata);

export function kptfile(mutators, fields = {}) {
  return {
    apiVersion: "kpt.dev/v1",
    kind: "Kptfile",
    metadata: { name: "app", annotations: LOCAL },
    ...(mutators && { pipeline: { mutators } }),
    ...fields,
  };
}

/** A blueprint's files, in the folder `at`. */
export function blueprint(files, { at = "app", mutators, ...spec } = {}) {
  const all = {
    Kptfile: kptfile(mutators),
    ...(Object.keys(spec).length > 0 && {
      "blueprint.yaml": resource("Blueprint", "app", spec, { annotations: LOCAL }),
    }),
    ...files,
  };
  return Object.fromEntries(Object.entries(all).map(([path, content]) => [join(at, path), content]));
}

/** A template that shows every input. */
export const SHOW_INPUTS = {
  "inputs.yaml.hbs":
    "apiVersion: example.com/v1\nkind: Inputs\nmetadata:\n  name: {{workload.name}}\nspec: {{inputs}}\n",
};

export function messagesOf(report) {
  return report.problems.map((each) => `${each.severity}: ${describeProblem(each)} [${each.clusters}]`).join("\n");
}

/** Renders a fleet's files. `files` is by `cluster/path`, and messages name files from the fleet's folder. */
export async function renderFiles(given, options = {}) {
  const root = typeof given === "string" ? given : folder(given);
  const files = {};
  const onVariant = (variant) => {
    for (const [path, text] of variant.files) files[`${variant.cluster}/${path}`] = text;
  };
  const report = await render({ fleet: [root], onVariant, ...options });
  return {
    root,
    report,
    files,
    exitCode: report.exitCode,
    messages: messagesOf(report).replaceAll(`${root}/`, ""),
    read: (path) => readBothWays(files[path]),
    inputsOn: (name) => readBothWays(files[`${name}/kubernetes/app/inputs.yaml`])[0].spec,
  };
}
