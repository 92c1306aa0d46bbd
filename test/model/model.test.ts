import { expect, it } from "vitest";
import { playHistories } from "./histories.ts";

const HISTORIES = 500;

it.each([1, 2, 3, 4])("keeps every promise in 500 random histories from seed %i", async (seed) => {
  const counts = await playHistories(seed + Number(process.env.TOPOVAR_SEED ?? 0), HISTORIES);
  expect(Object.entries(counts).filter(([, count]) => count < 25)).toEqual([]);
});
