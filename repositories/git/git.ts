import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import type { Finished, Job } from "./spawner.ts";

export type Environment = Readonly<Record<string, string | undefined>>;
export type Settings = readonly (readonly [key: string, value: string])[];

export interface GitCall {
  readonly env: Environment;
  readonly cwd?: string | undefined;
  readonly input?: string | undefined;
  readonly timeoutMs?: number | undefined;
}

export type GitResult = Omit<Finished, "id">;

export const DEFAULT_TIMEOUT_MS = 120_000;

/** What a git hook or an alias sets would point our calls at the caller's repository. */
const OF_ANOTHER_REPOSITORY =
  /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|QUARANTINE_PATH)$/;

/** The user's environment, so that git finds their credentials and settings, with every prompt turned off. */
export function userEnvironment(): Environment {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OF_ANOTHER_REPOSITORY.test(name))),
    LC_ALL: "C",
    GIT_TERMINAL_PROMPT: "0",
    GCM_INTERACTIVE: "never",
    SSH_ASKPASS_REQUIRE: "never",
  };
}

/** Adds git settings through the environment, which unlike arguments other users cannot read. */
export function withSettings(env: Environment, settings: Settings): Environment {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const added = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(added), GIT_CONFIG_COUNT: String(first + settings.length) };
}

/** Runs git commands through a helper process, which starts with the first of them. */
export class GitRunner {
  readonly #waiting = new Map<number, (result: GitResult) => void>();
  #spawner: ChildProcess | undefined;
  #nextId = 0;

  /** Runs git to its end. A failure is a result, not an exception. */
  run(args: readonly string[], { env, cwd, input, timeoutMs = DEFAULT_TIMEOUT_MS }: GitCall): Promise<GitResult> {
    this.#spawner ??= this.#startSpawner();
    const job: Job = { id: this.#nextId++, args, cwd: cwd ?? process.cwd(), env, input, timeoutMs };
    this.#spawner.channel?.ref();
    this.#spawner.send(job);
    return new Promise((resolve) => this.#waiting.set(job.id, resolve));
  }

  /** Ends every git command that is running. */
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
      for (const resolve of this.#waiting.values()) resolve({ isOk: false, stdout: "", stderr: "git was interrupted" });
      this.#waiting.clear();
    };
    return child.on("disconnect", abandon).on("error", abandon);
  }
}

/** The lines of git's complaint that name the cause, on one line and without control characters. */
export function causeOf({ stderr }: GitResult): string {
  const noise = /^(?:hint:|To |error: failed to push some refs|Please make sure|and the repository exists|remote:$|$)/;
  const lines = stderr
    .split(/[\r\n]+/)
    .map((line) => line.replace(/\p{Cc}/gu, " ").trim())
    .filter((line) => !noise.test(line))
    .map((line) => line.replace(/^(?:fatal|error): /, "").replace(/^! \[(.*?)\] +\S+ -> \S+/, "$1"));
  return [...new Set(lines)].slice(0, 6).join("; ") || "git failed and said nothing";
}
