// Ten times the input may cost eleven times the time, whichever way the input grows and whichever way it comes in.
import { resolve } from "node:path";
import * as YAML from "yaml";
import { sh } from "../support/processes.mjs";
import { write } from "../support/trees.mjs";
import { atMost, folder, megabytes, node, seconds, table, topovar } from "./harness.mjs";
import { clusterDocument, clusters, crds, fleet, inFolder, topology, workload } from "./job.mjs";

const LIBRARY = resolve(import.meta.dirname, "../../dist/index.js");

const plain = (count) => fleet("functions", clusters(count));
const withWorkloads = (count, ...workloads) => ({ ...plain(count), "topology.yaml": topology(...workloads) });

const SHAPES = {
  "one cluster": { sizes: [1], files: plain },
  clusters: { sizes: [5000, 50_000], files: plain },
  "files, of one cluster each": {
    sizes: [1000, 10_000],
    files: (count) => ({
      ...plain(0),
      ...Object.fromEntries(
        clusters(count).map((site) => [`sites/${site.region}/${site.name}.yaml`, clusterDocument(site)]),
      ),
    }),
  },
  "workloads on 200 clusters": {
    sizes: [5, 50],
    files: (count) =>
      withWorkloads(200, ...Array.from({ length: count }, (_, at) => workload("functions", { name: `shop${at}` }))),
  },
  "clusters, each with an override": {
    sizes: [1000, 10_000],
    files: (count) => {
      const overrides = clusters(count).map(
        ({ name }, at) => `        - {clusters: {names: [${name}]}, inputs: {release: r${at}}}\n`,
      );
      return withWorkloads(count, workload("functions", { extra: `      overrides:\n${overrides.join("")}` }));
    },
  },
  "overrides by label on 1,000 clusters": {
    sizes: [100, 1000],
    files: (count) => {
      const override = (_, at) =>
        `        - {clusters: {matchLabels: {region: zone-${at}}}, inputs: {release: r${at}}}\n`;
      return withWorkloads(
        1000,
        workload("functions", { extra: `      overrides:\n${Array.from({ length: count }, override).join("")}` }),
      );
    },
  },
  "clusters, with CEL everywhere": {
    sizes: [1000, 10_000],
    files: (count) =>
      withWorkloads(
        count,
        `    - name: shop
      blueprint: {path: shop}
      clusters: {where: "cluster.facts.cores >= 8 && cluster.name.matches('^site-[0-9]+$')"}
      computed:
        replicas: max(1, cluster.facts.cores / 4)
        host: cluster.name + '.' + cluster.labels.region + '.example.com'
        release: "['west', 'east'].exists(r, r == cluster.labels.region) ? 'r2' : 'r1'"
      overrides:
        - {clusters: {where: cluster.facts.cores > 16}, computed: {replicas: cluster.facts.cores / 8}}
`,
      ),
  },
  "kB of blueprint on 20 clusters": {
    sizes: [500, 5000],
    files: (size) => ({ ...plain(20), ...inFolder("shop", crds(size * 1000)) }),
  },
};

const resourceList = (files) => {
  const items = Object.entries(files).flatMap(([path, text]) =>
    path.startsWith("shop/") ? [] : YAML.parseAllDocuments(text).map((each) => each.toJS()),
  );
  return JSON.stringify({ apiVersion: "config.kubernetes.io/v1", kind: "ResourceList", items });
};
const command =
  (...args) =>
  (cwd) =>
    topovar(args, { cwd });

const planned =
  (...flags) =>
  (cwd) => {
    sh("sh", ["-c", "git init -q && git add . && git commit -qm fleet"], { cwd });
    write(cwd, { "topology.yaml": topology(workload("functions", { release: "r2" })) });
    return topovar(["plan", ".", "--against", "HEAD", ...flags], { cwd });
  };

const INTERFACES = {
  "`render`": command("render", ".", "--out-dir", "out"),
  "`plan --against`": planned(),
  "`plan --against --output html`": planned("--output", "html"),
  "`explain`": command("explain", ".", "--offline", "--cluster", "site-00000"),
  "`catalog`": command("catalog", "--fleet", "."),
  "`connect`": command("connect", "flux", ".", "--cluster", "site-00000"),
  "`render()` in the library": (cwd) =>
    node(
      [
        "--input-type=module",
        "--eval",
        `process.exitCode = (await (await import(${JSON.stringify(LIBRARY)})).render({ fleet: ["."], onVariant() {} })).exitCode`,
      ],
      { cwd },
    ),
  "`fn run topology`": (cwd, files) => topovar(["fn", "run", "topology"], { cwd, input: resourceList(files) }),
};

export default function scale() {
  const headings = ["Smaller", "Larger", "Ratio", "Peak memory"];
  const compare = (row, title, { sizes, files }, run) => {
    const [small, large] = sizes.map(files).map((each) => run(folder(each), each));
    const growth = large ? [seconds(large.seconds), atMost(large.seconds / small.seconds, 11)] : ["", ""];
    row(title, seconds(small.seconds), ...growth, megabytes((large ?? small).megabytes));
  };
  const byShape = table("`check`", ...headings);
  for (const [name, shape] of Object.entries(SHAPES)) {
    const sizes =
      shape.sizes.length > 1 ? `${shape.sizes.map((size) => size.toLocaleString("en")).join(" and ")} ` : "";
    compare(byShape, sizes + name, shape, command("check", "."));
  }
  const byInterface = table("1,000 and 10,000 clusters", ...headings);
  for (const [name, run] of Object.entries(INTERFACES))
    compare(byInterface, name, { sizes: [1000, 10_000], files: plain }, run);
}
