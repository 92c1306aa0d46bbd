#!/usr/bin/env node
import { CommanderError } from "commander";
import { program } from "./program.ts";

// Source maps make loading slower, so they are read only when a stack trace is asked for.
if (process.env.TOPOVAR_DEBUG) process.setSourceMapsEnabled(true);

// `topovar … | head` is not a failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await program().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else (await import("./output/failure.ts")).reportFailure(error);
}
