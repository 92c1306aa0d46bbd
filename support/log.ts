import { type Logger, pino } from "pino";

/** A line of JSON for each event, on standard output. */
export function jsonLog(): Logger {
  return pino({
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
}
