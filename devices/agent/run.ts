import { DEVICE_ID } from "../../functions/margo/reports.ts";
import { fault } from "../../support/problem.ts";
import { pause } from "../../support/timing.ts";
import { Compose } from "../installers/compose.ts";
import { Helm } from "../installers/helm.ts";
import { Packages } from "../installers/packages.ts";
import { Programs } from "../installers/programs.ts";
import type { IdentityFiles } from "../margo/identity.ts";
import { claimStateFolder } from "../margo/state-folder.ts";
import { Agent, type AgentLog } from "./agent.ts";
import { findCapabilities } from "./capabilities.ts";
import { Connection } from "./connection.ts";
import { GitSource, type GitSourceOptions } from "./git-source.ts";
import { ServerSource } from "./server-source.ts";
import type { Source } from "./source.ts";
import { AgentState } from "./state.ts";

export interface AgentOptions extends Partial<GitSourceOptions>, Partial<IdentityFiles> {
  readonly server?: string | undefined;
  readonly state?: string | undefined;
  readonly deviceId?: string | undefined;
  /** The file that adds to the capabilities that the agent finds. */
  readonly capabilities?: string | undefined;
  /** The seconds between passes; 60 by default. */
  readonly interval?: number | undefined;
  readonly once?: boolean | undefined;
}

/** Makes passes until the signal, or just one. Gives whether the last one left everything as it should be. */
export async function runAgent(options: AgentOptions, log: AgentLog, signal: AbortSignal): Promise<boolean> {
  const programs = new Programs();
  const agent = await startAgent(options, programs, log);
  const intervalMs = (options.interval ?? 60) * 1000;
  while (!signal.aborted) {
    await agent.pull();
    await agent.reconcile();
    programs.rest();
    if (options.once) break;
    // Devices that came up together, as after a power cut, drift apart.
    await pause(
      Math.max(0, Math.min(intervalMs * (0.9 + Math.random() / 5), agent.nextRetryAt - performance.now())),
      signal,
    );
  }
  return agent.isSettled;
}

async function startAgent(options: AgentOptions, programs: Programs, log: AgentLog): Promise<Agent> {
  const { deviceId } = options;
  if (deviceId !== undefined && !DEVICE_ID.test(deviceId))
    throw fault("--device-id takes letters, digits and ._~- with / between a gateway and its child");
  if (options.git === undefined && options.server === undefined)
    throw fault("say where to pull from, with --git or --server");
  const folder = await claimStateFolder(options.state, "agent");
  const source = sourceOf(options, folder, log);
  const packages = new Packages(folder, programs);
  const installers = { helm: new Helm(folder, programs, packages), compose: new Compose(folder, programs, packages) };
  const types = ["helm", "compose"] as const;
  const found = await Promise.all(types.map((type) => installers[type].isAvailable()));
  const capabilities = findCapabilities(
    types.filter((_, at) => found[at]),
    folder,
    options.capabilities,
  );
  return new Agent({ state: new AgentState(folder), source, installers, packages, capabilities, deviceId, log });
}

function sourceOf(options: AgentOptions, stateFolder: string, log: AgentLog): Source {
  const { git, server = "", cert, key, trustBundle } = options;
  if (git !== undefined) return new GitSource({ ...options, git }, stateFolder);
  if (!cert || !key || !trustBundle) throw fault("--server needs --cert, --key and --trust-bundle");
  return new ServerSource(new Connection(server, { cert, key, trustBundle }), log.warn);
}
