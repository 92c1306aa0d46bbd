import { readFileSync } from "node:fs";
import { join } from "node:path";
import { atLeast, atMost, CLI, execEach, folder, forEach, median, seconds, table, timed, topovar } from "./harness.mjs";
import {
  clusters,
  fleet,
  inFolder,
  kptfile,
  kustomizeTree,
  manifests,
  PLACEHOLDERS,
  requireSame,
  textsIn,
  valuesOf,
} from "./job.mjs";

const TARGETS = [
  { count: 1000, ratio: 10, memory: 200 },
  { count: 10_000, ratio: 20, memory: 400 },
];
const SAMPLE = 200;

export default function render() {
  const row = table(
    "Clusters",
    "Blueprint",
    "`render`",
    "kustomize",
    "Faster by",
    "Peak memory",
    "Of writing the files alone",
  );
  for (const { count, ratio, memory } of TARGETS) {
    const sites = clusters(count);
    const names = sites.map(({ name }) => name);
    const peer = folder({ ...kustomizeTree(sites), "out/.keep": "" });
    const kustomize = execEach(names, ["kustomize", "build", "overlays/{}", "-o", "out/{}.yaml"], peer);
    for (const style of ["functions", "templates", "margo"]) {
      const cwd = folder(fleet(style, sites));
      const ours = median(3, (run) => topovar(["render", ".", "--out-dir", `out-${run}`], { cwd }));
      for (const name of style === "margo" ? [] : names.filter((_, at) => at % 97 === 0)) {
        requireSame("kustomize", textsIn(join(cwd, "out-0", name)), [
          readFileSync(join(peer, "out", `${name}.yaml`), "utf8"),
        ]);
      }
      const floor = timed("cp", ["-r", "out-0", ".copy"], { cwd });
      const cells = [
        seconds(ours.seconds),
        seconds(kustomize.seconds),
        atLeast(kustomize.seconds / ours.seconds, ratio),
      ];
      row(
        count,
        style,
        ...cells,
        atMost(ours.megabytes, memory, " MB"),
        `${(ours.seconds / floor.seconds).toFixed(1)}×`,
      );
    }
  }
  otherPeers();
}

/** Helm and kpt on a sample. kpt has no container engine here, so it is given a function that does nothing. */
function otherPeers() {
  const sites = clusters(SAMPLE);
  const names = sites.map(({ name }) => name);
  const chart = manifests(
    Object.fromEntries(Object.keys(valuesOf(sites[0])).map((key) => [key, `{{ .Values.${key} }}`])),
  );
  const cwd = folder({
    ...inFolder("chart/templates", chart),
    "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.4.0\n",
    "out/.keep": "",
    ...Object.fromEntries(sites.map((site) => [`values/${site.name}.yaml`, JSON.stringify(valuesOf(site))])),
    ...Object.assign(
      {},
      ...names.map((name) =>
        inFolder(`packages/${name}`, {
          ...manifests(PLACEHOLDERS),
          Kptfile: kptfile("[{exec: cat}, {exec: cat}, {exec: cat}]"),
        }),
      ),
    ),
    ...inFolder("fleet", fleet("functions", sites)),
  });
  const helm = forEach(names, "helm template shop chart -f values/$1.yaml > out/$1.yaml", cwd);
  const kpt = execEach(names, ["kpt", "fn", "render", "--allow-exec", "packages/{}"], cwd);
  timed(CLI, ["render", "fleet", "--out-dir", "ours"], { cwd });
  requireSame("Helm", textsIn(join(cwd, "ours", names[1])), [
    readFileSync(join(cwd, "out", `${names[1]}.yaml`), "utf8"),
  ]);
  const row = table("Peer", `For each cluster, of ${SAMPLE}`);
  row("`helm template`", `${((helm.seconds / SAMPLE) * 1000).toFixed(1)} ms`);
  row("`kpt fn render`, three `exec: cat` functions", `${((kpt.seconds / SAMPLE) * 1000).toFixed(1)} ms`);
}
