import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import type * as z from "zod";
import { digest } from "../../support/digest.ts";
import { parseJson } from "../../support/http.ts";
import { fault } from "../../support/problem.ts";

/** Makes a command's `--state` folder, and keeps any other process out of it for as long as this one lives. */
export async function claimStateFolder(given: string | undefined, command: "serve" | "agent"): Promise<string> {
  const folder = given ?? join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "topovar", command);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const real = realpathSync(folder);
  if (process.platform !== "linux") return real;
  // An abstract socket goes with its process, however that ends. A lock file would be left behind by a kill.
  const lock = createServer((socket) => socket.destroy()).listen(`\0topovar-${digest(real, 32)}`);
  await once(lock.unref(), "listening").catch(() => {
    throw fault("another Topovar is using this folder; stop that one, or pass another --state", { file: folder });
  });
  return real;
}

/** Undefined if there is no such file. */
export function readStateFile<T>(file: string, schema: z.ZodType<T>): T | undefined {
  if (!existsSync(file)) return undefined;
  const { data } = schema.safeParse(parseJson(readFileSync(file)));
  if (!data) throw fault("this file is damaged, or a newer Topovar wrote it; upgrade, or move it away", { file });
  return data;
}
