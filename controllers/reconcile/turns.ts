import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { TakeTurn } from "../../support/timing.ts";

/** How long a namespace may compute before others get the thread. */
const SLICE_MS = 25;

/** All namespaces share one thread. One that keeps it long for a single task then leaves it free for as long again. */
export function turnTaker(): TakeTurn {
  const oneAtATime = pLimit(1);
  let busyMs = 0;
  let restMs = 0;
  return (work) =>
    oneAtATime(async () => {
      if (busyMs > SLICE_MS) {
        await (restMs > SLICE_MS ? sleep(restMs) : nextTurn());
        busyMs = 0;
      }
      const start = performance.now();
      try {
        return await work();
      } finally {
        restMs = performance.now() - start;
        busyMs += restMs;
      }
    });
}
