import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import type { Deployment } from "../../functions/margo/published.ts";
import type { ReportedCapabilities, Status } from "../../functions/margo/reports.ts";
import { backoffMs } from "../../support/backoff.ts";
import { describeProblem, problemsOf } from "../../support/problem.ts";
import { serial } from "../../support/timing.ts";
import type { Packages } from "../installers/packages.ts";
import { Attempt, type AttemptContext, parseDocument } from "./attempt.ts";
import type { Desired, Source } from "./source.ts";
import type { AgentState, Tracked } from "./state.ts";

const DEPLOYMENTS_AT_ONCE = 4;
/** The first retry comes after some 4 seconds, and each later one after twice as long, up to the limit. */
const FIRST_BACKOFF_STEP = 3;
const MAX_BACKOFF_MS = 10 * 60_000;

export interface AgentLog {
  readonly info: (message: string) => void;
  readonly warn: (message: string) => void;
}

export interface AgentParts {
  readonly state: AgentState;
  readonly source: Source;
  readonly installers: AttemptContext["installers"];
  readonly packages: Packages;
  readonly capabilities: ReportedCapabilities;
  /** The one that the user has given. */
  readonly deviceId: string | undefined;
  readonly log: AgentLog;
}

/** Keeps a device running what its source wants, and the source told how that goes. */
export class Agent {
  readonly #parts: AgentParts;
  readonly #retries = new Map<string, { readonly failures: number; readonly at: number }>();
  /** The failure of pulling or of reporting that still stands, so that an outage is logged once. */
  readonly #outages = new Map<"pull" | "report", string>();
  #areCapabilitiesReported = false;

  constructor(parts: AgentParts) {
    this.#parts = parts;
  }

  /** When a deployment that has failed is next due, as `performance.now()` counts. */
  get nextRetryAt(): number {
    return Math.min(...Array.from(this.#retries.values(), ({ at }) => at));
  }

  /** Whether the source was reached, every deployment is as it should be, and all of that has been reported. */
  get isSettled(): boolean {
    return this.#outages.size === 0 && this.#retries.size === 0;
  }

  /** While the source cannot be read, what it last wanted stands. */
  async pull(): Promise<void> {
    const { state, source } = this.#parts;
    await this.#through("pull", async () => {
      const desired = await source.pull(
        state.position,
        state.deployments.flatMap(({ wanted }) => wanted ?? []),
      );
      if (desired) await this.#adopt(desired);
    });
  }

  /** Removes, installs and checks, and then reports. Removals go first, to free their ports and names. */
  async reconcile(): Promise<void> {
    const { state, source, packages } = this.#parts;
    const now = performance.now();
    const due = state.deployments.filter(({ id }) => (this.#retries.get(id)?.at ?? 0) <= now);
    const limit = pLimit(DEPLOYMENTS_AT_ONCE);
    await limit.map(
      due.filter((each) => !each.wanted && !isRemoved(each)),
      (each) => this.#attempt(each),
    );
    await limit.map(
      due.filter(({ wanted }) => wanted),
      (each) => this.#attempt(each),
    );
    packages.keepOnly(state.deployments.flatMap((each) => readable(each)?.components ?? []));
    await this.#report();
    const kept = state.deployments.filter((each) => !isRemoved(each) || (source.report && !each.isReported));
    if (kept.length === state.deployments.length) return;
    state.deployments = kept;
    await state.save();
  }

  async #adopt({ position, deployments }: Desired): Promise<void> {
    const { state } = this.#parts;
    const known = new Map(state.deployments.map((each) => [each.id, each]));
    const renewed = (tracked: Tracked): Tracked => {
      this.#retries.delete(tracked.id);
      const names = readable(tracked)?.components ?? tracked.status.components;
      const components = names.map(({ name }) => ({ name, state: "pending" as const }));
      return { ...tracked, status: { status: { state: "pending" }, components }, isReported: false };
    };
    const present = deployments.map(({ id, name, text, digest }): Tracked => {
      const old = known.get(id);
      known.delete(id);
      // What has not changed is reported again too, since the source may have lost its records or be another one.
      const tracked = {
        releases: [],
        status: PENDING,
        ...old,
        id,
        name: id,
        wanted: { text, digest },
        isReported: false,
      };
      tracked.name = name ?? readable(tracked)?.name ?? id;
      return old?.wanted?.digest === digest ? tracked : renewed(tracked);
    });
    const withdrawn = Array.from(known.values(), (each) =>
      each.wanted ? renewed({ ...each, wanted: undefined }) : each,
    );
    [state.position, state.deployments] = [position, [...withdrawn, ...present]];
    this.#areCapabilitiesReported = false;
    await state.save();
  }

  async #attempt(tracked: Tracked): Promise<void> {
    const { state, installers, source } = this.#parts;
    const host = { capabilities: this.#capabilities, deviceId: source.mayListOthers ? this.#deviceId : undefined };
    await new Attempt(tracked, {
      installers,
      host,
      save: state.save,
      setStatus: (status) => this.#setStatus(tracked, status),
    }).run();
    const failures = (this.#retries.get(tracked.id)?.failures ?? 0) + 1;
    if (!tracked.status.status.error) this.#retries.delete(tracked.id);
    else
      this.#retries.set(tracked.id, {
        failures,
        at: performance.now() + backoffMs(FIRST_BACKOFF_STEP + failures, MAX_BACKOFF_MS),
      });
  }

  async #setStatus(tracked: Tracked, status: Status): Promise<void> {
    const { state, log } = this.#parts;
    const { state: word, error } = status.status;
    const isNew = !isDeepStrictEqual(tracked.status.status, status.status);
    if (error) log.warn(`${tracked.name}: ${word}: ${error.source}: ${error.message}`);
    else if (isNew) log.info(`${tracked.name}: ${word}`);
    if (isDeepStrictEqual(tracked.status, status)) return;
    Object.assign(tracked, { status, isReported: false });
    await state.save();
    // The work goes on meanwhile. The report at the end of the pass waits for this one.
    this.#report().catch(() => {});
  }

  /** Sends what has not been acknowledged yet. */
  readonly #report = serial(() =>
    this.#through("report", async () => {
      const { state, source } = this.#parts;
      const [{ position }, deviceId] = [state, this.#deviceId];
      const unreported = state.deployments.filter(({ isReported }) => !isReported).map((each) => ({ ...each }));
      if (!source.report || !position || !deviceId || (unreported.length === 0 && this.#areCapabilitiesReported))
        return;
      const capabilities = this.#areCapabilitiesReported ? undefined : this.#capabilities;
      await source.report({ position, deviceId, capabilities, deployments: unreported });
      this.#areCapabilitiesReported = true;
      for (const each of state.deployments)
        each.isReported ||= unreported.some(({ id, status }) => id === each.id && status === each.status);
      await state.save();
    }),
  );

  /** Does work that needs the source, and notes whether that is out of reach. */
  async #through(step: "pull" | "report", work: () => Promise<void>): Promise<void> {
    const { log } = this.#parts;
    try {
      await work();
      if (this.#outages.delete(step)) log.info(`can ${step} again`);
    } catch (error) {
      const cause = problemsOf(error).map(describeProblem).join("; ");
      if (cause !== this.#outages.get(step)) log.warn(`cannot ${step}: ${cause}`);
      this.#outages.set(step, cause);
    }
  }

  get #deviceId(): string | undefined {
    const { deviceId, source, state } = this.#parts;
    return deviceId ?? source.deviceId(state.position);
  }

  get #capabilities(): ReportedCapabilities {
    const { properties, ...rest } = this.#parts.capabilities;
    return { properties: { ...properties, id: this.#deviceId ?? properties.id }, ...rest };
  }
}

const PENDING: Status = { status: { state: "pending" }, components: [] };

function isRemoved({ status }: Tracked): boolean {
  return status.status.state === "removed";
}

/** Undefined if it is withdrawn, or cannot be read. An attempt reports the latter. */
function readable({ id, wanted }: Tracked): Deployment | undefined {
  try {
    return wanted && parseDocument(wanted, id);
  } catch (error) {
    return void problemsOf(error);
  }
}
