import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Runs a program that must succeed, and gives what it printed. */
export function sh(program, args, options = {}) {
  return execFileSync(program, args, { encoding: "utf8", stdio: "pipe", maxBuffer: 2 ** 28, ...options });
}

export async function run(program, args, { input = "", env = {}, ...options } = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, ...options });
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((done) => server.close(done));
  return port;
}

/** Tries until the check stops throwing. The benchmarks use it too, where vitest's `waitFor` cannot run. */
export async function eventually(check, timeout = 60_000) {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(150);
  }
}
