import { setFlagsFromString } from "node:v8";

import { type ControllerOptions, runController } from "../../controllers/controller.ts";

export async function controller(options: ControllerOptions): Promise<void> {
  // V8 lets a heap grow to four times what is live, which would double the memory that a Pod must ask for.
  setFlagsFromString("--heap-growing-percent=40");
  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  const failure = await runController(options, stop.signal).then(
    () => undefined,
    (error) => ({ error }),
  );
  if (failure) (await import("../output/failure.ts")).reportFailure(failure.error);
  // Calls that were waiting for their turn would keep the process alive.
  process.exit();
}
