import { type ControllerOptions, runController } from "../../controllers/controller.ts";
import { untilStopped } from "./daemon.ts";

export function controller(options: ControllerOptions): Promise<void> {
  return untilStopped((signal) => runController(options, signal));
}
