// Kills and races real publishes of a rollout, and checks the manual's promises on the repositories after each round.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { sh } from "../support/processes.mjs";
import { write } from "../support/trees.mjs";
import { CLI, folder, seconds, table } from "./harness.mjs";

const ROUNDS = Number(process.env.TOPOVAR_ROUNDS ?? 1000);
const NAMES = ["c1", "c2", "w1", "w2", "x1", "x2"];
const FILE = "kubernetes/app/app.yaml";
const EVENTS = ["change", "report", "report", "report", "fail", "edit", "typo", "freeze", "revert"];

const document = (kind, name, spec, rest = {}) => ({
  apiVersion: "topovar.dev/v1alpha1",
  kind,
  metadata: { name, labels: { ring: name[0] } },
  spec,
  ...rest,
});

class Fleet {
  root = folder({
    "app/Kptfile": { apiVersion: "kpt.dev/v1", kind: "Kptfile", metadata: { name: "app" } },
    "app/blueprint.yaml": document("Blueprint", "app", { inputs: { version: { type: "string" } } }),
    "app/app.yaml.hbs":
      "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\ndata:\n  version: {{inputs.version}}\n",
  });
  local = folder();
  cache = folder();
  version = 0;
  hasTypo = false;
  frozen = undefined;
  reports = {};
  /** By cluster: the last hand edit, and the version that a person reverted. */
  edits = {};
  reverted = {};
  /** The version that a whole run has reported as halted. */
  halted = undefined;

  git = (name, ...args) => sh("git", ["-C", join(this.local, `${name}.git`), ...args]).trim();

  save() {
    const wave = (name, rules) => ({
      name,
      clusters: { matchLabels: { ring: name } },
      minHealthyPercent: 50,
      ...rules,
    });
    const clusters = this.hasTypo ? { names: ["typo"] } : { all: true };
    write(this.root, {
      "fleet.yaml": [
        document("Topology", "main", {
          workloads: [{ name: "app", blueprint: { path: "app" }, clusters, inputs: { version: `v${this.version}` } }],
          rollout: { waves: [wave("c"), wave("w", { maxConcurrent: 1 })] },
        }),
        ...NAMES.map((name) =>
          document("Cluster", name, name === this.frozen ? { freeze: { reason: "audit" } } : {}, {
            status: { report: this.reports[name] },
          }),
        ),
      ],
    });
  }

  /** Starts a publish. It ends by itself, or is killed with all its processes after `killAfterMs`. */
  async publish(killAfterMs, ...flags) {
    const args = [
      CLI,
      "publish",
      this.root,
      "--local",
      this.local,
      "--cache",
      this.cache,
      "--output",
      "json",
      ...flags,
    ];
    const child = spawn(process.execPath, args, { detached: true, stdio: ["ignore", "pipe", "ignore"] });
    const [output, exited] = [text(child.stdout), once(child, "exit")];
    const isLate = killAfterMs && (await Promise.race([sleep(killAfterMs, true), exited.then(() => false)]));
    if (isLate && child.exitCode === null) process.kill(-child.pid, "SIGKILL");
    const [code] = await exited;
    if (code === null) return undefined;
    const report = JSON.parse(await output);
    if (![0, 3, 4].includes(code)) throw new Error(`a publish failed: ${JSON.stringify(report.problems)}`);
    return report;
  }

  /** A person's commit, made with plumbing so that it can race a publish. False if it lost. */
  commit(name, tree, parent) {
    try {
      this.git(
        name,
        "update-ref",
        "refs/heads/main",
        this.git(name, "commit-tree", "-m", "By hand", "-p", parent, tree),
        parent,
      );
      return true;
    } catch {
      return false;
    }
  }

  edit(name, mark) {
    const cwd = join(this.local, `${name}.git`);
    const parent = this.git(name, "rev-parse", "main");
    const script = `git read-tree $0
      blob=$({ git show $0:${FILE} | grep -v edit-; echo "  ${mark}: mine"; } | git hash-object -w --stdin)
      git update-index --cacheinfo 100644,$blob,${FILE}; git write-tree`;
    if (this.commit(name, sh("sh", ["-ec", script, parent], { cwd }).trim(), parent)) this.edits[name] = mark;
  }

  look() {
    const script = `for each in ${NAMES.join(" ")}; do git -C $each.git rev-parse main; git -C $each.git show main:${FILE}; echo =; done`;
    const parts = sh("sh", ["-c", script], { cwd: this.local }).split("=\n");
    return Object.fromEntries(
      NAMES.map((name, at) => [
        name,
        { tip: parts[at].slice(0, 40), text: parts[at], version: /version: v(\d+)/.exec(parts[at])?.[1] },
      ]),
    );
  }
}

function happen(fleet, { event, name }, looks) {
  fleet.hasTypo = event === "typo";
  if (event === "change") fleet.version++;
  if (event === "freeze") fleet.frozen = fleet.frozen ? undefined : name;
  if (event === "report" || event === "fail")
    for (const each of NAMES)
      fleet.reports[each] = { commit: looks[each].tip, healthy: event === "report" || each !== name };
  if (event === "revert" && fleet.git(name, "log", "-1", "--format=%s", "main").startsWith("Update")) {
    fleet.commit(name, "main~^{tree}", looks[name].tip);
    fleet.reverted[name] = looks[name].version;
  }
  fleet.save();
}

function brokenPromises(fleet, before, after) {
  return NAMES.flatMap((name) => {
    const { text, version } = after[name];
    const isChanged = version !== before[name].version;
    const hasProof = ["c1", "c2"].some((each) => before[each].version === version && fleet.reports[each]?.healthy);
    return [
      version === undefined && "a whole variant went unapproved",
      !text.includes(fleet.edits[name] ?? "") && "an edit was lost",
      isChanged && version === String(fleet.halted) && "a halted change spread",
      isChanged && version === fleet.reverted[name] && "a revert was undone",
      isChanged && name === fleet.frozen && "a frozen cluster changed",
      isChanged && !name.startsWith("c") && !hasProof && "a change passed the canaries unproved",
    ].flatMap((broken) => (broken ? `${name}: ${broken}` : []));
  });
}

export default async function chaos() {
  const fleet = new Fleet();
  fleet.save();
  const start = performance.now();
  await fleet.publish(0, "--skip-waves");
  const wholeRunMs = performance.now() - start;
  const round = fc.record({
    event: fc.constantFrom(...EVENTS),
    name: fc.constantFrom(...NAMES),
    killAt: fc.integer({ min: 50, max: 130 }),
  });
  const counts = { killed: 0, changes: 0, halts: 0 };
  let looks = fleet.look();
  for (const [at, each] of fc.sample(round, { seed: 1, numRuns: ROUNDS, unbiased: true }).entries()) {
    happen(fleet, each, looks);
    const before = each.event === "revert" ? fleet.look() : looks;
    const killAfterMs = (wholeRunMs * each.killAt) / 100;
    // One run is killed, if it lasts that long. Its rival is a shard or a whole run, and every other one is killed too.
    const runs = [
      fleet.publish(killAfterMs),
      fleet.publish(at % 2 && killAfterMs * 1.1, ...(at % 3 ? [] : ["--shard", "1/2"])),
    ];
    if (each.event === "edit") await sleep(killAfterMs * 0.8).then(() => fleet.edit(each.name, `edit-${at}`));
    const reports = await Promise.all(runs);
    looks = fleet.look();
    const broken = brokenPromises(fleet, before, looks);
    if (broken.length > 0) throw new Error(`round ${at}: ${broken.join("; ")}`);

    const isHalted = reports.some((report) => report?.rollouts.some(({ waves }) => waves.some(({ resume }) => resume)));
    if (isHalted && fleet.halted !== fleet.version) counts.halts++;
    if (isHalted) fleet.halted = fleet.version;
    counts.killed += reports.filter((report) => !report).length;
    counts.changes += NAMES.filter((name) => before[name].version !== looks[name].version).length;
  }
  for (const name of NAMES) fleet.git(name, "fsck", "--no-dangling", "--no-progress");
  table("Rounds of two racing runs", "Runs killed", "Changes published", "Halts", "Time")(
    ROUNDS,
    counts.killed,
    counts.changes,
    counts.halts,
    seconds((performance.now() - start) / 1000),
  );
}
