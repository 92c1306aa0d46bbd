import { type ControllerOptions, runController } from "../../controllers/controller.ts";

export async function controller(options: ControllerOptions): Promise<void> {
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
