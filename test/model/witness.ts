import { expect } from "vitest";

const rankOf = (name) => "cwx".indexOf(name[0]);
const isCanary = (name) => name.startsWith("c");

/**
 * Watches a simulation from outside, and checks each publish against the promises of the manual. It knows what people
 * did and what the repositories' files say, and reads no record or halt.
 */
export class Witness {
  /** The clusters whose removal a person has approved, and that it has not reached yet. */
  approved = new Set();
  /** The halt in force: the source that it is about, and the canaries that could be told of it. */
  halt = undefined;
  /** The commits whose failure a run has seen. */
  failures = new Set();
  /** Versions that the source has gone back to. */
  returnedTo = new Set();
  /** By cluster, the version that a person took back there. */
  reverted = new Map();
  /** By cluster, the version that it had before Topovar's last change there, and the commit and time of that change. */
  lastChange = new Map();
  /** How often each promise was put to the test, so that a model which never gets there cannot pass. */
  counts;

  constructor(simulation, names, counts) {
    Object.assign(this, { simulation, names, counts });
  }

  get source() {
    const { selected: _, ...content } = this.simulation.source;
    return JSON.stringify(content);
  }

  async lookAtAll() {
    return new Map(await Promise.all(this.names.map(async (name) => [name, await this.simulation.look(name)])));
  }

  async publish(narrowing) {
    const before = await this.lookAtAll();
    this.#noteFailures(before);
    const report = await this.simulation.run("publish", narrowing);
    const after = await this.lookAtAll();
    const changed = this.names.filter((name) => before.get(name).tip !== after.get(name).tip);
    for (const name of changed) this.#checkChange(name, before, after.get(name), narrowing);
    this.#checkRemovals(
      changed.filter((name) => before.get(name).isPublished && !after.get(name).isPublished),
      narrowing,
    );
    for (const name of changed) {
      this.lastChange.set(name, {
        isReturn: this.#hadBefore(name, after.get(name).version),
        from: before.get(name).version,
        commit: after.get(name).tip.id,
        at: this.simulation.now,
      });
      this.reverted.delete(name);
    }
    if (this.halt && this.names.some((name) => before.get(name).version !== this.simulation.wantedOn(name)))
      this.counts.halts++;
    return report;
  }

  #checkChange(name, all, after, { cluster }) {
    const { simulation } = this;
    const before = all.get(name);
    expect(simulation.clusters.get(name), `${name} is written`).toEqual({ isFrozen: false });
    expect(cluster ?? [name], "the run's clusters").toContain(name);
    expect(after.version, `the version on ${name}`).toBe(simulation.wantedOn(name));
    for (const edit of before.text?.match(/edit-\d+/g) ?? []) {
      expect(after.text, `the file on ${name}`).toContain(edit);
      this.counts.edits++;
    }
    if (this.reverted.has(name))
      expect(after.version, `what was reverted on ${name}`).not.toBe(this.reverted.get(name));

    const last = this.lastChange.get(name);
    const isGoingBack = after.version === undefined || last === undefined || this.#hadBefore(name, after.version);
    const isHalted =
      this.halt?.source === this.source ||
      (this.halt?.version === after.version && rankOf(name) >= rankOf(this.halt?.failed ?? "c"));
    if (isHalted && this.#isHaltKnownFor(name) && after.version !== undefined)
      expect(this.#hadBefore(name, after.version), `${name} gets ${after.version} during a halt`).toBe(true);
    // Past the canaries, a new version needs a canary that says it is healthy, unless a person has let it go on.
    const canaries = [...simulation.clusters.keys()].filter((each) => isCanary(each) && simulation.wantedOn(each));
    if (!isCanary(name) && !isGoingBack && canaries.length > 0 && simulation.approvals.resumes.length === 0) {
      const isProof = (each) =>
        all.get(each).version === simulation.wantedOn(each) && simulation.reports.get(each)?.healthy;
      expect(
        [...simulation.clusters.keys()].filter(isCanary).some(isProof),
        `a canary is healthy before ${name} changes`,
      ).toBe(true);
      this.counts.gates++;
    }
  }

  #hadBefore(name, version) {
    return this.lastChange.get(name)?.from === version || this.lastChange.get(name)?.wasReverted === true;
  }

  #checkRemovals(removed, { cluster, shard }) {
    const { policy, repositories, clusters } = this.simulation;
    const unapproved = removed.filter((name) => !this.approved.delete(name));
    const unseen = [...repositories.unreachable].filter((name) => clusters.has(name)).length;
    const isNarrowed =
      shard !== undefined ? clusters.size > 1 : cluster !== undefined && cluster.length < clusters.size;
    const allowance = isNarrowed ? 0 : Math.max(0, policy.maxVariants - unseen);
    expect(unapproved.length, `removed without approval: ${unapproved}`).toBeLessThanOrEqual(allowance);
    this.counts.removals += removed.length;
  }

  /** A run that is about to read a new failure of the wanted version, within a day of its push, must halt. */
  #noteFailures(looks) {
    const { simulation, source } = this;
    const isReadable = (name) => simulation.clusters.has(name) && !simulation.repositories.unreachable.has(name);
    const hasFailed = (name) => {
      const [{ version, tip }, report, last] = [
        looks.get(name),
        simulation.reports.get(name),
        this.lastChange.get(name),
      ];
      const isFresh = last?.commit === tip?.id && !last?.isReturn && simulation.now - last?.at < 80_000_000;
      const isOfWanted = this.isNew(version) && version === simulation.wantedOn(name) && report?.commit === tip.id;
      return isFresh && isOfWanted && !report.healthy && !this.failures.has(tip.id);
    };
    // A later source ends the halt only if it gives the failed cluster something else.
    const { halt } = this;
    if (
      halt &&
      halt.source !== source &&
      (simulation.wantedOn(halt.failed) !== halt.version || !isReadable(halt.failed))
    )
      this.halt = undefined;
    const failing = this.names.filter(isReadable).filter(hasFailed);
    for (const name of failing) this.failures.add(looks.get(name).tip.id);
    const [failed] = failing;
    if (failed) this.halt ??= { source, failed, version: looks.get(failed).version, keepers: new Set() };

    const keepers = this.halt?.keepers ?? new Set();
    if (keepers.size === 0 || [...keepers].some(isReadable))
      for (const name of this.names) if (isCanary(name) && isReadable(name) && looks.get(name).tip) keepers.add(name);
    if (keepers.size === 0) this.halt = undefined;
  }

  /** The failure of a version that a cluster has gone back to says nothing against a change. */
  isNew(version) {
    return version !== undefined && !this.returnedTo.has(version);
  }

  /** No run can know of a halt once every repository that keeps it has been frozen out of reach, or has left the fleet. */
  #isHaltKnownFor(name) {
    const { clusters, repositories } = this.simulation;
    return [...(this.halt?.keepers ?? [])].some((keeper) => {
      if (!clusters.has(keeper)) return false;
      return !repositories.unreachable.has(keeper) || (!clusters.get(keeper).isFrozen && !isCanary(name));
    });
  }
}
