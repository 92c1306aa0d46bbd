import { readFileSync } from "node:fs";
import { join } from "node:path";
import { write } from "../support/trees.mjs";
import { atLeast, atMost, folder, forEach, seconds, table, topovar } from "./harness.mjs";
import {
  clusters,
  fleet,
  inventory,
  kustomizeTree,
  manifests,
  overlay,
  PLACEHOLDERS,
  topology,
  workload,
} from "./job.mjs";

/** What people write today, for each cluster. */
const SCRIPT = `
git clone -q --depth 1 "$PREFIX$1.git" work/$1 2>/dev/null
kustomize build overlays/$1 -o work/$1/shop.yaml
cd work/$1
git add -A
git diff --cached --quiet || { git commit -qm update; git push -q origin HEAD:main; }`;

export function bareRepositories(sites) {
  const root = folder();
  forEach(
    sites.map(({ name }) => name),
    "git init -q --bare --template= -b main $1.git",
    root,
  );
  return `file://${root}/`;
}

/** Both ways of publishing, each to the repositories whose URLs start with its own prefix. */
export function contestants(sites, [ours, theirs]) {
  const urlOf = ({ name }) => `${ours}${name}.git`;
  const cwd = folder(fleet("functions", sites, urlOf));
  const publish = (release, { cache = ".cache", commits, changed = sites }) => {
    write(cwd, {
      "topology.yaml": topology(workload("functions", { release })),
      "clusters.yaml": inventory(changed, urlOf),
    });
    const result = topovar(["publish", ".", "--cache", cache, "--output", "json"], { cwd });
    const made = JSON.parse(result.stdout).commits;
    if (made !== commits) throw new Error(`expected ${commits} commits, but ${made} were made`);
    return result;
  };
  const script = (release, changed = sites) => {
    const tree = folder(kustomizeTree(changed, manifests(PLACEHOLDERS), (site) => overlay(site, release)));
    return forEach(
      sites.map(({ name }) => name),
      `PREFIX=${theirs}${SCRIPT}`,
      tree,
    );
  };
  return { cwd, publish, script };
}

export default function publishing() {
  const sites = clusters(1000);
  const { publish, script } = contestants(sites, [bareRepositories(sites), bareRepositories(sites)]);
  const row = table("1,000 repositories", "`publish`", "The script", "Faster by", "Peak memory");
  const compare = (title, ours, theirs, target) =>
    row(
      title,
      seconds(ours.seconds),
      seconds(theirs.seconds),
      atLeast(theirs.seconds / ours.seconds, target),
      `${Math.round(ours.megabytes)} MB`,
    );
  const all = { commits: sites.length };
  const oneChanged = sites.with(7, { ...sites[7], cores: 64 });

  compare("first commit, empty cache", publish("r1", all), script("r1"), 1.3);
  const everything = publish("r2", all);
  compare("every one changes, warm cache", everything, script("r2"), 2);
  const nothing = publish("r2", { commits: 0 });
  const scriptOnNothing = script("r2");
  compare("nothing changes, warm cache", nothing, scriptOnNothing, 4);
  compare("nothing changes, empty cache", publish("r2", { commits: 0, cache: ".cold-1" }), scriptOnNothing, 1.3);
  compare("one changes, warm cache", publish("r2", { commits: 1, changed: oneChanged }), script("r2", oneChanged), 4);
  compare("every one changes, empty cache", publish("r3", { ...all, cache: ".cold-2" }), script("r3"), 1.3);

  const many = clusters(10_000);
  const large = contestants(many, [bareRepositories(many)]);
  const first = large.publish("r1", { commits: many.length });
  const second = large.publish("r2", { commits: many.length });
  const scale = table("10,000 repositories", "`publish`", "Of the time for 1,000", "Peak memory");
  const scaled = (title, result, small) =>
    scale(
      title,
      seconds(result.seconds),
      atMost(result.seconds / small.seconds, 11),
      atMost(result.megabytes, 500, " MB"),
    );
  scaled("every one changes", { ...second, megabytes: Math.max(first.megabytes, second.megabytes) }, everything);
  scaled("nothing changes", large.publish("r2", { commits: 0 }), nothing);
  waves(large.cwd, many);
}

/** The cost of waves where every cluster reports, and one change is waiting so that health has to be judged. */
function waves(cwd, sites) {
  const run = (expected) => topovar(["publish", ".", "--cache", ".cache", "--output", "json"], { cwd, expected });
  const commits = new Map(JSON.parse(run([0]).stdout).variants.map(({ cluster, commit }) => [cluster, commit]));
  const documents = readFileSync(join(cwd, "clusters.yaml"), "utf8").split("---\n");
  const reported = documents.map(
    (text, at) => `${text}status: {report: {commit: "${commits.get(sites[at].name)}", healthy: true}}\n`,
  );
  write(cwd, { "clusters.yaml": reported.join("---\n") });
  const without = run([0]);
  const extra = `      overrides: [{clusters: {names: [${sites[3].name}]}, inputs: {release: r9}}]
  rollout:
    waves:
      - {name: west, clusters: {matchLabels: {region: west}}, soak: 24h}
      - {name: east, clusters: {matchLabels: {region: east}}, minHealthyPercent: 95}
`;
  write(cwd, { "topology.yaml": topology(workload("functions", { release: "r2", extra })) });
  const staged = run([4]);
  table("10,000 repositories, no commit", "Without waves", "With waves", "Ratio")(
    "`publish`",
    seconds(without.seconds),
    seconds(staged.seconds),
    atMost(staged.seconds / without.seconds, 1.2),
  );
}
