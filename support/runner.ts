import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import type { Finished, Job } from "./spawner.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface ProgramCall {
  readonly env: Environment;
  readonly cwd?: string | undefined;
  readonly input?: string | undefined;
  readonly timeoutMs?: number | undefined;
}

export type ProgramResult = Omit<Finished, "id">;

const DEFAULT_TIMEOUT_MS = 120_000;

/** Runs programs through a helper process, which starts with the first of them. */
export class Runner {
  readonly #waiting = new Map<number, (result: ProgramResult) => void>();
  #spawner: ChildProcess | undefined;
  #nextId = 0;

  /** Runs a program to its end. A failure is a result, not an exception. */
  runProgram(
    program: string,
    args: readonly string[],
    { env, cwd, input, timeoutMs = DEFAULT_TIMEOUT_MS }: ProgramCall,
  ): Promise<ProgramResult> {
    this.#spawner ??= this.#startSpawner();
    const job: Job = { id: this.#nextId++, program, args, cwd: cwd ?? process.cwd(), env, input, timeoutMs };
    this.#spawner.channel?.ref();
    this.#spawner.send(job);
    return new Promise((resolve) => this.#waiting.set(job.id, resolve));
  }

  /** Ends every program that is running. */
  interrupt(): void {
    this.#spawner?.send("stop");
  }

  close(): void {
    if (this.#spawner?.connected) this.#spawner.disconnect();
  }

  #startSpawner(): ChildProcess {
    const script = createRequire(import.meta.url).resolve("#spawner");
    const child = fork(script, {
      execArgv: ["--max-semi-space-size=1"],
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      env: {},
    });
    child.unref();
    child.on("message", ({ id, ...result }: Finished) => {
      this.#waiting.get(id)?.(result);
      this.#waiting.delete(id);
      if (this.#waiting.size === 0) child.channel?.unref();
    });
    const abandon = (): void => {
      if (this.#spawner !== child) return;
      this.#spawner = undefined;
      for (const resolve of this.#waiting.values()) resolve({ isOk: false, stdout: "", stderr: "it was interrupted" });
      this.#waiting.clear();
    };
    return child.on("disconnect", abandon).on("error", abandon);
  }
}
