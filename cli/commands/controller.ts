import { setFlagsFromString } from "node:v8";
import { type ControllerOptions, runController } from "../../controllers/controller.ts";
import { reportFailure } from "../output/failure.ts";

export async function controller(options: ControllerOptions): Promise<void> {
  // V8 lets a heap grow to four times what is live, which would double the memory that a Pod must ask for.
  setFlagsFromString("--heap-growing-percent=40");
  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  await runController(options, stop.signal).catch(reportFailure);
  // Calls that were waiting for their turn would keep the process alive.
  process.exit();
}
