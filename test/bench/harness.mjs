import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { write } from "../support/trees.mjs";

export const CLI = resolve(import.meta.dirname, "../../dist/cli.js");
export const CORES = availableParallelism();

const scratch = mkdtempSync(join(tmpdir(), "topovar-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
Object.assign(process.env, {
  XDG_CACHE_HOME: join(scratch, "cache"),
  GIT_CONFIG_GLOBAL: join(scratch, "gitconfig"),
});
writeFileSync(process.env.GIT_CONFIG_GLOBAL, "[user]\nname = Benchmark\nemail = benchmark@example.com\n");
const MEMORY_PROBE = join(scratch, "memory.cjs");
writeFileSync(
  MEMORY_PROBE,
  'process.on("exit", () => require("fs").writeFileSync(__filename + ".kb", String(process.resourceUsage().maxRSS)));',
);

export function folder(files = {}) {
  return write(mkdtempSync(join(scratch, "f-")), files);
}

/** The seconds that a whole process takes. Earlier writes are flushed first, so that none is charged to it. */
export function timed(command, args, { expected = [0], ...options } = {}) {
  spawnSync("sync");
  const start = performance.now();
  const result = spawnSync(command, args, { encoding: "utf8", maxBuffer: 2 ** 30, ...options });
  const seconds = (performance.now() - start) / 1000;
  if (!expected.includes(result.status))
    throw new Error(`${command} ${args.join(" ")} gave ${result.status}: ${result.stderr?.slice(0, 2000)}`);
  return { seconds, stdout: result.stdout };
}

export function topovar(args, options) {
  return node([CLI, ...args], options);
}

export function node(args, options) {
  const result = timed(process.execPath, ["--require", MEMORY_PROBE, ...args], options);
  return { ...result, megabytes: Number(readFileSync(`${MEMORY_PROBE}.kb`, "utf8")) / 1024 };
}

/** Runs a shell script for each name, as `$1`, on all cores. */
export function forEach(names, script, cwd) {
  return timed("xargs", ["-P", String(CORES), "-n", "1", "sh", "-ec", script, "sh"], { cwd, input: names.join("\n") });
}

/** The same for one command, without the cost of a shell. `{}` stands for the name. */
export function execEach(names, args, cwd) {
  return timed("xargs", ["-P", String(CORES), "-I", "{}", ...args], { cwd, input: names.join("\n") });
}

export function median(runs, measure) {
  return Array.from({ length: runs }, (_, run) => measure(run)).sort((a, b) => a.seconds - b.seconds)[runs >> 1];
}

export const seconds = (value) => `${value.toFixed(value < 1 ? 3 : 2)} s`;
export const megabytes = (value) => `${Math.round(value)} MB`;

export function atLeast(ratio, target) {
  return `${ratio.toFixed(1)}× (${ratio >= target ? "target" : "MISSES"} ${target}×)`;
}

export function atMost(value, target, unit = "×") {
  return `${value.toFixed(unit === "×" ? 2 : 0)}${unit} (${value <= target ? "target" : "MISSES"} ${target}${unit})`;
}

export function table(...headings) {
  console.log(`\n| ${headings.join(" | ")} |\n|${headings.map(() => "---|").join("")}`);
  return (...cells) => console.log(`| ${cells.join(" | ")} |`);
}
