import { readFileSync } from "node:fs";
import { join } from "node:path";
import { atLeast, atMost, CLI, execEach, folder, median, seconds, table, timed, topovar } from "./harness.mjs";
import {
  clusters,
  crds,
  inFolder,
  inventory,
  kptfile,
  kustomizeTree,
  manifests,
  PLACEHOLDERS,
  requireSame,
  textsIn,
  topology,
} from "./job.mjs";

const COUNT = 1000;
const BASE = manifests({ ...PLACEHOLDERS, setter: " # kpt-set: ${image}" });
const HOST_PATH = "spec.rules.0.host";

const configured = (image, configMap) => ({ image, configMap });
const hostPatch = (site) => ({
  patches: [
    {
      target: { kind: "Ingress" },
      patch: JSON.stringify([{ op: "replace", path: "/spec/rules/0/host", value: site }]),
    },
  ],
});
const quota = (site) => ({
  apiVersion: "v1",
  kind: "ResourceQuota",
  metadata: { name: "shop", labels: { app: "shop" } },
  spec: { hard: { pods: "50" }, scopes: [site] },
});
const labels = {
  ours: (site) => configured("set-labels", { site }),
  theirs: (site) => ({ labels: [{ pairs: { site }, includeSelectors: true }] }),
};
const host = {
  ours: (site) => configured("search-replace", { "by-path": "spec.rules[0].host", "put-value": site }),
  theirs: hostPatch,
};
const replacement = (source) => [{ source, targets: [{ select: { kind: "Ingress" }, fieldPaths: [HOST_PATH] }] }];

/** For each job, the function and the kustomization that give a site the same resources. */
const JOBS = {
  "`apply-replacements`": {
    ours: () => ({
      image: "apply-replacements",
      config: {
        apiVersion: "fn.kpt.dev/v1alpha1",
        kind: "ApplyReplacements",
        metadata: { name: "host" },
        replacements: replacement({ kind: "Variant", fieldPath: "spec.cluster.name" }),
      },
    }),
    theirs: (site) => ({ replacements: [{ sourceValue: site, targets: replacement()[0].targets }] }),
  },
  "`apply-setters`": {
    ours: (site) => configured("apply-setters", { image: `shop:${site}` }),
    theirs: (site) => ({
      images: ["web", "worker"].map((name) => ({ name: `images.example.com/${name}`, newName: "shop", newTag: site })),
    }),
  },
  "`ensure-name-substring`": {
    ours: (site) => configured("ensure-name-substring", { prepend: `${site}-` }),
    theirs: (site) => ({ namePrefix: `${site}-` }),
  },
  "`remove-local-config-resources`": { ours: () => ({ image: "remove-local-config-resources" }), theirs: () => ({}) },
  "`search-replace`": host,
  "`set-annotations`": {
    ours: (site) => configured("set-annotations", { site }),
    theirs: (site) => ({ commonAnnotations: { site } }),
  },
  "`set-image`": {
    ours: (site) => configured("set-image", { name: "images.example.com/web", newTag: site }),
    theirs: (site) => ({ images: [{ name: "images.example.com/web", newTag: site }] }),
  },
  "`set-labels`": labels,
  "`set-namespace`": {
    ours: (site) => configured("set-namespace", { namespace: site }),
    theirs: (site) => ({ namespace: site }),
  },
  "`upsert-resource`": {
    ours: (site) => ({ image: "upsert-resource", config: quota(site) }),
    theirs: (site) => ({ patches: [{ patch: JSON.stringify(quota(site)) }] }),
  },
  "`set-labels` on 500 resources": { ...labels, base: { ...BASE, ...copies(488) }, sample: 10 },
  "`set-labels` with 300 kB of CRDs": { ...labels, base: { ...BASE, ...crds(300_000) }, sample: 20 },
};

/** More Deployments and Services, two to a file. */
function copies(count) {
  const pair = BASE["worker.yaml"].split("---\n").slice(0, 2).join("---\n");
  return Object.fromEntries(
    Array.from({ length: count / 2 }, (_, at) => [`job-${at}.yaml`, pair.replaceAll("worker", `job-${at}`)]),
  );
}

export default function functions() {
  const sites = clusters(COUNT);
  const row = table("1,000 clusters", "`render`", "kustomize", "Faster by");
  for (const [title, { ours, theirs, base = BASE, sample = 200 }] of Object.entries(JOBS)) {
    const cwd = folder({
      ...inFolder("shop", { ...base, Kptfile: kptfile() }),
      "clusters.yaml": inventory(sites),
      "topology.yaml": topology(
        `    - ${JSON.stringify({ name: "shop", blueprint: { path: "shop" }, clusters: { matchLabels: { tier: "edge" } }, functions: { after: [ours("{{cluster.name}}")] } })}\n`,
      ),
    });
    const rendered = median(base === BASE ? 3 : 1, (run) =>
      topovar(["render", ".", "--out-dir", `out-${run}`], { cwd }),
    );
    // kustomize is one process for each cluster, so a sample gives its time for all.
    const some = sites.slice(0, sample);
    const overlayOf = ({ name }) =>
      Object.entries(theirs(name))
        .map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`)
        .join("");
    const peer = folder({ ...kustomizeTree(some, base, overlayOf), "out/.keep": "" });
    const names = some.map(({ name }) => name);
    const kustomize =
      (execEach(names, ["kustomize", "build", "overlays/{}", "-o", "out/{}.yaml"], peer).seconds * COUNT) / sample;
    requireSame(`kustomize, for ${title},`, textsIn(join(cwd, "out-0", names[1])), [
      readFileSync(join(peer, "out", `${names[1]}.yaml`), "utf8"),
    ]);
    row(title, seconds(rendered.seconds), seconds(kustomize), atLeast(kustomize / rendered.seconds, 10));
  }
  onePackage();
}

function onePackage() {
  const steps = { "set-namespace": "{namespace: shop}", "set-labels": "{site: one}" };
  const render = (entryOf, run) => {
    const mutators = Object.entries(steps).map(([name, config]) => `{${entryOf(name)}, configMap: ${config}}`);
    return median(9, () => run(folder({ ...BASE, Kptfile: kptfile(`[${mutators}]`) })));
  };
  const ours = render(
    (name) => `image: ${name}`,
    (root) => topovar(["fn", "render", root]),
  );
  const kpt = render(
    (name) => `exec: "${CLI} fn run ${name}"`,
    (root) => timed("kpt", ["fn", "render", "--allow-exec", root]),
  );
  table("One package", "`fn render`", "`kpt fn render`, through `exec`", "Ratio")(
    "two functions",
    seconds(ours.seconds),
    seconds(kpt.seconds),
    atMost(ours.seconds / kpt.seconds, 1),
  );
}
