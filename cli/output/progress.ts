import type { Progress } from "../../engine/load/session.ts";
import { oneLine } from "./terminal.ts";

const WIDTH = 24;
const REDRAW_MS = 100;
const TITLES = { render: "Rendering", survey: "Reading", push: "Pushing", wait: "Waiting" } as const;

export interface ProgressBar {
  readonly update: (progress: Progress) => void;
  readonly clear: () => void;
}

/** A bar on a terminal's standard error. Elsewhere only a wait is told of, when its reason changes. */
export function progressBar(stream = process.stderr): ProgressBar {
  const isDrawable = stream.isTTY && process.env.TERM !== "dumb";
  let drawnAt = Date.now();
  let [isDrawn, lastMessage] = [false, ""];
  const clear = (): void => {
    if (isDrawn) stream.write("\r\x1b[K");
    isDrawn = false;
  };
  const update = ({ step, done, total, message }: Progress): void => {
    if (message && message !== lastMessage) {
      clear();
      stream.write(`${oneLine(message)} (${done} of ${total} variants done)\n`);
      lastMessage = message;
    }
    if (!isDrawable || (step !== "wait" && Date.now() - drawnAt < REDRAW_MS)) return;
    [drawnAt, isDrawn] = [Date.now(), true];
    const filled = Math.round((WIDTH * done) / total);
    stream.write(`\r${TITLES[step]} ${"█".repeat(filled)}${"░".repeat(WIDTH - filled)} ${done}/${total}\x1b[K`);
  };
  return { update, clear };
}
