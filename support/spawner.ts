// A process of its own that starts programs. Forking costs more the more memory the parent holds, and this one holds none.
// It also stops them when the parent goes, even if that was killed.
import { spawn } from "node:child_process";

export interface Job {
  readonly id: number;
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string | undefined;
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly input: string | undefined;
  readonly timeoutMs: number;
}

export interface Finished {
  readonly id: number;
  readonly isOk: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

const MAX_ERROR_TEXT = 8192;
const GRACE_MS = 2000;

const running = new Set<number>();

function signal(group: number, name: NodeJS.Signals): void {
  try {
    process.kill(-group, name);
  } catch {
    // It has already gone.
  }
}

/** On SIGTERM, git removes its lock files and Helm frees its release. */
function stopAll(): void {
  for (const group of running) signal(group, "SIGTERM");
}

function start({ id, program, args, cwd, env, input, timeoutMs }: Job): void {
  // In a session of its own there is no terminal, so nothing can wait at a password prompt.
  const child = spawn(program, args, {
    cwd,
    env,
    detached: true,
    stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"],
  });
  const { pid } = child;
  let [stdout, stderr] = ["", ""];
  const timer = setTimeout(() => {
    if (pid) signal(pid, "SIGTERM");
    finish(false, `timed out after ${timeoutMs / 1000} s`);
    setTimeout(() => pid && child.exitCode === null && child.signalCode === null && signal(pid, "SIGKILL"), GRACE_MS);
  }, timeoutMs);
  const finish = (isOk: boolean, reason = stderr): void => {
    clearTimeout(timer);
    running.delete(pid ?? 0);
    if (process.connected) process.send?.({ id, isOk, stdout, stderr: reason } satisfies Finished);
  };
  if (pid) running.add(pid);
  child.stdin?.on("error", () => {}).end(input);
  child.stdout?.setEncoding("utf8").on("data", (text) => {
    stdout += text;
  });
  child.stderr?.setEncoding("utf8").on("data", (text) => {
    stderr = (stderr + text).slice(-MAX_ERROR_TEXT);
  });
  child.on("error", (error) => finish(false, `cannot run ${program} (${error.message}); check that it is installed`));
  child.on("close", (code) => finish(code === 0));
}

/** An environment that is too large makes `spawn` throw, which must not end the other jobs. */
function tryToStart(job: Job): void {
  try {
    start(job);
  } catch (error) {
    const stderr = `cannot run ${job.program} (${(error as NodeJS.ErrnoException).code})`;
    process.send?.({ id: job.id, isOk: false, stdout: "", stderr } satisfies Finished);
  }
}

process.on("message", (message: Job | "stop") => (message === "stop" ? stopAll() : tryToStart(message)));
process.on("disconnect", () => {
  stopAll();
  process.exit();
});
// The parent decides what an interrupt means, and leaves when it is done.
process.on("SIGINT", () => {}).on("SIGTERM", () => {});
