import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import type { AgentOptions } from "../../devices/agent/run.ts";
import { oneLine, print } from "../output/terminal.ts";
import { untilStopped } from "./daemon.ts";

/** The lines have no time, since a service manager adds it. */
const LOG = {
  info: (message: string): void => print([oneLine(message)]),
  warn: (message: string): void => print([`warning: ${oneLine(message)}`], process.stderr),
};

export async function agentCommand(options: AgentOptions): Promise<void> {
  // A device has little memory, and the agent computes little: it needs neither the optimizer nor a large young heap.
  for (const flag of ["--no-opt", "--semi-space-growth-factor=1"]) setFlagsFromString(flag);
  const { runAgent } = await import("../../devices/agent/run.ts");
  return untilStopped(async (signal) => {
    // The agent may be stopped at any point, so it does not finish its pass first.
    const isSettled = await Promise.race([runAgent(options, LOG, signal), once(signal, "abort").then(() => false)]);
    process.exitCode = isSettled || !options.once ? 0 : 1;
  });
}
