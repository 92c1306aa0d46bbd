import fc from "fast-check";
import { expect } from "vitest";
import { FILE, Simulation } from "./simulation.ts";
import { Witness } from "./witness.ts";

const NAMES = ["c1", "c2", "w1", "w2", "x1", "x2"];
const AT_FIRST = ["c1", "c2", "w1", "w2", "x1"];

const name = fc.constantFrom(...NAMES);
const some = fc.subarray(NAMES, { minLength: 1 });
const event = (weight, kind, fields = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }, { noNullPrototype: true }),
});

const step = fc.record({
  event: fc.oneof(
    event(4, "change"),
    event(1, "override", { names: some }),
    event(2, "goBack"),
    event(3, "select", { names: fc.option(fc.subarray(NAMES), { nil: undefined, freq: 2 }) }),
    event(6, "report", { failing: fc.constant([]), silent: fc.subarray(NAMES, { maxLength: 1 }) }),
    event(4, "report", { failing: fc.subarray(NAMES, { minLength: 1, maxLength: 2 }), silent: fc.constant([]) }),
    event(2, "edit", { name }),
    event(4, "revert", { name }),
    event(2, "toggleFreeze", { name }),
    event(2, "toggleOutage", { name }),
    event(2, "toggleMembership", { name }),
    event(5, "approve"),
    event(1, "resume"),
    event(1, "waitADay"),
  ),
  narrowing: fc.oneof(
    { weight: 6, arbitrary: fc.constant({}) },
    { weight: 1, arbitrary: fc.record({ cluster: some }) },
    { weight: 1, arbitrary: fc.record({ shard: fc.constantFrom("1/2", "2/2") }) },
  ),
});

const policy = fc.record({
  maxVariants: fc.constantFrom(0, 1),
  minHealthyPercent: fc.constantFrom(50, 100),
  maxConcurrent: fc.constantFrom(1, 9),
  approval: fc.constantFrom("automatic", "automatic", "manual"),
});

/** One history: what happens between the runs, and what each run then must and must not do. */
class History {
  #versions = 0;
  #sources = [];
  #report;

  constructor(policy, counts) {
    this.simulation = new Simulation(AT_FIRST, policy);
    this.witness = new Witness(this.simulation, NAMES, counts);
  }

  async play(steps) {
    this.#report = await this.simulation.run("publish", {}, { skipWaves: true });
    await this.report({ failing: [], silent: [] });
    for (const { event, narrowing } of steps) {
      await this[event.kind](event);
      await this.#compareWithController();
      const cluster = narrowing.cluster?.filter((each) => this.simulation.clusters.has(each));
      this.#report = await this.witness.publish({ ...narrowing, cluster });
    }
    await this.#recover();
  }

  change() {
    this.#setSource({ version: `v${++this.#versions}` });
  }

  override({ names }) {
    this.#setSource({ overridden: names, overrideVersion: `v${++this.#versions}` });
  }

  select({ names }) {
    this.#setSource({ selected: names });
  }

  goBack() {
    const source = this.#sources.pop();
    if (!source) return;
    this.simulation.source = source;
    this.witness.returnedTo.add(source.version).add(source.overrideVersion);
  }

  async report({ failing, silent }) {
    for (const name of NAMES) {
      const { tip } = await this.simulation.look(name);
      if (tip && !silent.includes(name))
        this.simulation.reports.set(name, { commit: tip.id, healthy: !failing.includes(name) });
      else this.simulation.reports.delete(name);
    }
  }

  async edit({ name }) {
    const { text } = await this.simulation.look(name);
    if (text) await this.simulation.commitByHand(name, [[FILE, { text: `${text}  edit-${++this.#versions}: mine\n` }]]);
  }

  async revert({ name }) {
    const { tip, version } = await this.simulation.look(name);
    const last = this.witness.lastChange.get(name);
    if (!tip || last?.commit !== tip.id) return;
    await this.simulation.revert(name);
    last.wasReverted = true;
    this.witness.reverted.set(name, version);
    this.witness.counts.reverts++;
  }

  toggleFreeze({ name }) {
    const cluster = this.simulation.clusters.get(name);
    if (cluster) cluster.isFrozen = !cluster.isFrozen;
  }

  toggleOutage({ name }) {
    const { unreachable } = this.simulation.repositories;
    if (!unreachable.delete(name)) unreachable.add(name);
  }

  toggleMembership({ name }) {
    const { clusters } = this.simulation;
    if (clusters.size === 1 || !clusters.delete(name)) clusters.set(name, { isFrozen: false });
  }

  approve() {
    const { heldRemovals } = this.#report;
    const { removals, waves } = this.simulation.approvals;
    waves.push(...this.#tokens("approval"));
    if (!heldRemovals || removals.includes(heldRemovals.digest)) return;
    removals.push(heldRemovals.digest);
    for (const { cluster } of heldRemovals.removals) this.witness.approved.add(cluster);
  }

  resume() {
    const tokens = this.#tokens("resume");
    this.simulation.approvals.resumes.push(...tokens);
    if (tokens.length > 0) this.witness.halt = undefined;
  }

  waitADay() {
    this.simulation.now += 86_400_000;
  }

  #tokens(field) {
    return this.#report.rollouts.flatMap(({ waves }) => waves.flatMap((wave) => wave[field] ?? []));
  }

  #setSource(fields) {
    this.#sources.push(this.simulation.source);
    this.simulation.source = { ...this.simulation.source, ...fields };
  }

  async #compareWithController() {
    const { variants, heldRemovals } = await this.simulation.run("plan");
    const { verdicts, heldRemovals: held } = await this.simulation.controllersDecision();
    const going = ["added", "changed", "removed"];
    expect([
      variants.map(({ cluster }) => verdicts.byId.get(`${cluster}/app`).state),
      [...held.values()][0]?.digest,
    ]).toEqual([variants.map(({ state }) => (going.includes(state) ? "go" : state)), heldRemovals?.digest]);
  }

  /** Whatever has happened, a fleet that is well again takes a new version everywhere, with no halt to lift. */
  async #recover() {
    const { simulation } = this;
    simulation.repositories.unreachable.clear();
    for (const name of NAMES) simulation.clusters.set(name, { isFrozen: false });
    this.#setSource({ version: "last", selected: undefined, overridden: [] });
    for (let round = 0; round < 12; round++) {
      await this.report({ failing: [], silent: [] });
      this.#report = await this.witness.publish({});
      if (this.#report.exitCode === 0) break;
      this.approve();
    }
    expect([this.#report.exitCode, this.#report.problems.filter(({ severity }) => severity !== "warning")]).toEqual([
      0,
      [],
    ]);
  }
}

/** Plays random histories, and gives how often each promise was at stake in them. */
export async function playHistories(seed, numRuns) {
  const counts = { edits: 0, removals: 0, halts: 0, gates: 0, reverts: 0 };
  const steps = fc.array(step, { minLength: 1, maxLength: 24, size: "max" });
  await fc.assert(
    fc.asyncProperty(policy, steps, (rules, all) => new History(rules, counts).play(all)),
    { seed, numRuns },
  );
  return counts;
}
