import { setTimeout as sleep } from "node:timers/promises";
import { fault } from "../../support/problem.ts";

const MAX_RACES = 10;

/** Waits before another try at a branch that has moved, longer each time. Throws once there have been too many. */
export async function afterLostRace(race: number): Promise<void> {
  if (race >= MAX_RACES) throw fault("others keep pushing to the branch; run again");
  await sleep(Math.random() * 50 * race ** 2);
}
