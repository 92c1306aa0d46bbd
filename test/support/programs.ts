import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { describe, it, vi } from "vitest";
import { findTool } from "./tools.mjs";

export const ROOT = resolve(import.meta.dirname, "../..");
export const CLI = resolve(ROOT, "dist/cli.js");

/** Tests that need real programs. Where one is missing they are skipped by name, but in CI that is a failure. */
export function describeWith(tools, title, tests) {
  const missing = tools.filter((name) => !findTool(name));
  if (missing.length === 0) return describe(title, tests);
  const reason = `${title}: needs ${missing.join(", ")} on the PATH`;
  if (process.env.CI !== "true") {
    console.warn(`Skipped ${reason}`);
    return it.skip(reason, () => {});
  }
  it(reason, () => {
    throw new Error(reason);
  });
}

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

export function topovar(args, options) {
  return run(process.execPath, [CLI, ...args], options);
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((done) => server.close(done));
  return port;
}

export function eventually(check, timeout = 60_000) {
  return vi.waitFor(check, { timeout, interval: 150 });
}
