import { setFlagsFromString } from "node:v8";
import { reportFailure } from "../output/failure.ts";

/** Runs a command that goes on until SIGTERM or SIGINT, and then ends the process. */
export async function untilStopped(run: (signal: AbortSignal) => Promise<void>): Promise<void> {
  // V8 lets a heap grow to four times what is live, which would double the memory that the process needs.
  setFlagsFromString("--heap-growing-percent=40");
  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  await run(stop.signal).catch(reportFailure);
  // Calls that were waiting for their turn would keep the process alive.
  process.exit();
}
