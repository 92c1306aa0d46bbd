import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { onExit } from "signal-exit";
import { Fault, fault } from "../../support/problem.ts";
import type { Step } from "../krm/function.ts";
import { fromItem, parseResourceList, printResourceList, type ResourceList, toItem } from "../krm/resource-list.ts";
import type { Collection } from "../yaml/tree.ts";

export const MAX_OUTPUT_BYTES = 64 << 20;
const MAX_ERROR_TEXT = 2000;
const CLEAN_UP_MS = 10_000;

export interface Command {
  readonly argv: readonly string[];
  readonly cwd?: string | undefined;
  /** A command that ends what the first has started elsewhere, for when that must be stopped. */
  readonly cleanUp?: readonly [program: string, ...args: string[]] | undefined;
  /** The only variables that it gets from this process's environment. */
  readonly variables: readonly string[];
  readonly timeoutSeconds: number;
}

/** A step that speaks the ResourceList protocol to a program. */
export function externalStep(command: () => Command, functionConfig: Collection | undefined): Step {
  return async (sent) => {
    const { code, stdout, stderr } = await run(
      command(),
      printResourceList({ items: sent.map(toItem), functionConfig }),
    );
    if (code !== 0) {
      const errors = resultsIn(stdout).filter(({ severity }) => severity === "error");
      const causes = errors.length > 0 ? errors.map(({ message }) => message) : [stderr.trim() || "it said nothing"];
      throw new Fault(causes.map((cause) => ({ message: `failed with ${code}: ${cause}` })));
    }
    const { items, results } = parseResourceList(stdout, "the function's output");
    return { resources: items.map((item) => fromItem(item, sent, "the function's output")), results };
  };
}

function resultsIn(stdout: string): NonNullable<ResourceList["results"]> {
  try {
    return parseResourceList(stdout, "").results ?? [];
  } catch {
    return [];
  }
}

async function run(
  { argv: [program = "", ...args], cwd, cleanUp, variables, timeoutSeconds }: Command,
  input: string,
): Promise<{ code: 0 | string; stdout: string; stderr: string }> {
  const env = Object.fromEntries(variables.map((name) => [name, process.env[name]]));
  // In a group of its own, so that stopping it stops whatever it started.
  const child = spawn(program, args, { cwd, env, detached: true });
  const chunks: Buffer[] = [];
  let size = 0;
  let stderr = "";
  let limit: string | undefined;
  const stop = (reason: string): void => {
    if (limit) return;
    limit = reason;
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
    try {
      process.kill(-(child.pid as number), "SIGKILL");
    } catch {
      // It has already gone.
    }
    if (cleanUp) spawnSync(cleanUp[0], cleanUp.slice(1), { env, stdio: "ignore", timeout: CLEAN_UP_MS });
  };
  // Ctrl-C reaches only this process's own group.
  const forget = onExit(() => stop("was interrupted"));
  const count = (chunk: Buffer): void => {
    size += chunk.length;
    if (size > MAX_OUTPUT_BYTES) stop(`wrote more than ${MAX_OUTPUT_BYTES >> 20} MiB`);
  };
  const timer = setTimeout(
    stop,
    timeoutSeconds * 1000,
    `ran for more than ${timeoutSeconds} s; see --function-timeout`,
  );
  child.stdout.on("data", count).on("data", (chunk) => chunks.push(chunk));
  child.stderr.on("data", count).on("data", (chunk) => {
    stderr = (stderr + chunk).slice(-MAX_ERROR_TEXT);
  });
  // A function may exit without reading its input; its exit code tells the rest.
  child.stdin.on("error", () => {}).end(input);
  const [code, signal] = await once(child, "close")
    .catch((error: NodeJS.ErrnoException) => Promise.reject(fault(`cannot run ${program} (${error.code})`)))
    .finally(() => {
      clearTimeout(timer);
      forget();
    });
  if (limit) throw fault(limit);
  return { code: code === 0 ? 0 : (signal ?? `exit code ${code}`), stdout: Buffer.concat(chunks).toString(), stderr };
}
