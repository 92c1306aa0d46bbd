/** Doubles from half a second with each failure. The jitter keeps many that failed together from retrying together. */
export function backoffMs(failures: number, maxMs: number): number {
  return Math.min(maxMs, 250 * 2 ** failures) * (0.75 + Math.random() / 4);
}
