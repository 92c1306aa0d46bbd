import { setTimeout as sleep } from "node:timers/promises";
import { type Component, type Deployment, readDeployment } from "../../functions/margo/published.ts";
import type { DeploymentState, Status, StatusError } from "../../functions/margo/reports.ts";
import { decodeText } from "../../functions/yaml/parse.ts";
import { describeProblem, Fault, fault, problemsOf } from "../../support/problem.ts";
import { shorten } from "../../support/wording.ts";
import { type Install, type Installer, type Release, waits } from "../installers/installer.ts";
import { type Host, inputsDigest, isSameRelease, releaseOf, requireEligible, UnknownChild } from "./releases.ts";
import type { Document, Tracked } from "./state.ts";

const SETTLE_STEP_MS = 750;
/** A container that stops sooner than this may be crashing in a loop. */
const STABLE_MS = 10 * 60_000;
const SHORT_PROBATION_MS = 60_000;
const MAX_MESSAGE = 1000;

export interface AttemptContext {
  readonly installers: Readonly<Record<Release["type"], Installer>>;
  readonly host: Host;
  /** Writes the agent's state, with whatever the attempt has changed in it. */
  readonly save: () => Promise<void>;
  readonly setStatus: (status: Status) => Promise<void>;
}

/** One component that has to be installed. */
interface Step {
  readonly component: Component;
  readonly release: Release;
  readonly installedFrom: string;
  readonly install: Install;
}

/** A release is not known to be well, but nothing speaks against the deployment: its engine is silent, say. */
class Doubt extends Fault {}

export function parseDocument({ text }: Document, id: string): Deployment {
  const deployment = readDeployment(decodeText(Buffer.from(text), id), id);
  if ((deployment.id ?? id) !== id) throw fault(`the document has another id, ${deployment.id}`);
  return deployment;
}

/** One try at making a deployment what it should be: installed and well, or gone. */
export class Attempt {
  readonly #tracked: Tracked;
  readonly #context: AttemptContext;
  /** A failure stands while it is tried again, so that a device's health does not flicker. */
  #isRetry: boolean;
  #states = new Map<string, DeploymentState>();
  /** The component that is being worked on, which a failure is put down to. */
  #current: string | undefined;

  constructor(tracked: Tracked, context: AttemptContext) {
    this.#tracked = tracked;
    this.#context = context;
    this.#isRetry = tracked.status.status.state === "failed";
  }

  /** It ends with the deployment's status set, and throws only for a bug. */
  async run(): Promise<void> {
    const { wanted, id } = this.#tracked;
    try {
      await (wanted ? this.#install(parseDocument(wanted, id)) : this.#remove());
    } catch (error) {
      await this.#fail(error);
    }
  }

  async #install(deployment: Deployment): Promise<void> {
    const tracked = this.#tracked;
    const wasInstalled = (name: string): boolean =>
      tracked.status.components.some((each) => each.name === name && each.state === "installed");
    this.#states = new Map(
      deployment.components.map(({ name }) => [name, wasInstalled(name) ? "installed" : "pending"]),
    );
    requireEligible(deployment, this.#context.host);
    const releases = deployment.components.map((each) => releaseOf(tracked.id, deployment, each));
    const dropped = tracked.releases.filter((old) => !releases.some((each) => isSameRelease(each, old)));
    // Everything is fetched and verified before anything is touched.
    const steps: Step[] = [];
    for (const [index, component] of deployment.components.entries()) {
      const step = await this.#stepFor(deployment, component, releases[index] as Release);
      if (step) steps.push(step);
    }
    if (steps.length + dropped.length > 0) await this.#tell("installing");
    await this.#removeReleases(dropped);
    for (const step of steps) {
      await this.#start(step);
      if (waits(step.component)) await this.#confirm(step);
    }
    for (const step of steps) if (!waits(step.component)) await this.#confirm(step);
    for (const release of tracked.releases) this.#requireProven(release);
    await this.#context.setStatus(this.#statusOf("installed"));
  }

  /** Undefined for a component that is installed as it should be. */
  async #stepFor(deployment: Deployment, component: Component, fresh: Release): Promise<Step | undefined> {
    this.#current = component.name;
    const release = this.#tracked.releases.find((each) => isSameRelease(each, fresh)) ?? fresh;
    const [installer, installedFrom] = [this.#context.installers[release.type], inputsDigest(deployment, component)];
    if (release.installedFrom !== installedFrom)
      Object.assign(release, { needsRepair: undefined, probationMs: undefined });
    else if (!release.needsRepair && (await this.#isRunning(release))) {
      this.#states.set(component.name, "installed");
      return undefined;
    }
    return { component, release, installedFrom, install: await installer.prepare(deployment, component, release) };
  }

  /** Checks a release whose inputs are the same as before. One that has stopped is reported, and then repaired. */
  async #isRunning(release: Release): Promise<boolean> {
    const trouble = await this.#context.installers[release.type].check(release).catch((error) => {
      throw new Doubt(problemsOf(error));
    });
    if (!trouble) return true;
    const uptimeMs = Date.now() - (release.startedAt ?? 0);
    const isEarly = uptimeMs < STABLE_MS;
    // A container that keeps crashing looks well at most glances, so it must outlast its last run.
    release.probationMs = isEarly ? 2 * uptimeMs : SHORT_PROBATION_MS;
    if (trouble.hasRestarted) release.startedAt = Date.now();
    else release.needsRepair = true;
    await this.#context.save();
    // While a change is being made, what was running before is no evidence against it.
    const { state, error } = this.#tracked.status.status;
    // One restart after a long run, as a reboot brings, breaks a soak and halts nothing.
    if (state === "installed" || error)
      await this.#fail(trouble.hasRestarted && !isEarly ? new Doubt([trouble]) : new Fault([trouble]));
    return trouble.hasRestarted === true;
  }

  #requireProven({ component, startedAt = 0, probationMs = 0 }: Release): void {
    if (Date.now() - startedAt >= probationMs) return;
    this.#current = component;
    throw new Doubt([{ message: "it has not stayed up long enough since it last stopped" }]);
  }

  async #start({ component, release, installedFrom, install }: Step): Promise<void> {
    this.#current = component.name;
    this.#states.set(component.name, "installing");
    if (release.installedFrom !== installedFrom) release.installedFrom = undefined;
    if (!this.#tracked.releases.includes(release)) this.#tracked.releases.push(release);
    await this.#context.save();
    await this.#tell("installing");
    Object.assign(release, await install());
  }

  async #confirm({ component, release, installedFrom }: Step): Promise<void> {
    this.#current = component.name;
    const installer = this.#context.installers[release.type];
    for (let waited = 0; waited < installer.settleMs; waited += SETTLE_STEP_MS) {
      await sleep(SETTLE_STEP_MS);
      const trouble = await installer.check(release);
      if (trouble) throw fault(trouble.message);
    }
    Object.assign(release, { installedFrom, needsRepair: undefined });
    this.#states.set(component.name, "installed");
    await this.#context.save();
  }

  async #remove(): Promise<void> {
    const { releases, status } = this.#tracked;
    this.#states = new Map(status.components.map(({ name }) => [name, "removing"]));
    await this.#tell("removing");
    await this.#removeReleases(releases);
    for (const name of this.#states.keys()) this.#states.set(name, "removed");
    await this.#context.setStatus(this.#statusOf("removed"));
  }

  /** The last to be installed goes first, since it may depend on the others. */
  async #removeReleases(releases: readonly Release[]): Promise<void> {
    for (const release of releases.toReversed()) {
      this.#current = release.component;
      release.installedFrom = undefined;
      await this.#context.save();
      await this.#context.installers[release.type].remove(release);
      this.#tracked.releases = this.#tracked.releases.filter((each) => each !== release);
    }
    this.#current = undefined;
  }

  async #tell(state: DeploymentState): Promise<void> {
    if (!this.#isRetry) await this.#context.setStatus(this.#statusOf(state));
  }

  async #fail(cause: unknown): Promise<void> {
    const message = shorten(problemsOf(cause).map(describeProblem).join("; "), MAX_MESSAGE);
    const source = this.#current ?? this.#tracked.name;
    const error = { ...(cause instanceof UnknownChild && { code: "101" }), source, message };
    const state = cause instanceof Doubt && !this.#isRetry ? "pending" : "failed";
    for (const [name, each] of this.#states) if (each === "installing") this.#states.set(name, "pending");
    if (this.#states.has(source)) this.#states.set(source, state);
    this.#isRetry = state === "failed";
    await this.#context.setStatus(this.#statusOf(state, error));
  }

  #statusOf(state: DeploymentState, error?: StatusError): Status {
    const components = Array.from(this.#states, ([name, own]) => ({
      name,
      state: own,
      ...(name === error?.source && { error }),
    }));
    return { status: { state, ...(error && { error }) }, components };
  }
}
