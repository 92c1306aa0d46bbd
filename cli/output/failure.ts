import { Fault } from "../../support/problem.ts";
import { printProblems } from "./problems.ts";

/** The last resort for a command that threw. */
export function reportFailure(error: unknown): void {
  process.exitCode = error instanceof Fault ? 2 : 1;
  if (error instanceof Fault) printProblems("error", error.problems);
  else if (process.env.TOPOVAR_DEBUG) console.error(error);
  else if (error instanceof Error && "syscall" in error) printProblems("error", [{ message: error.message }]);
  else printProblems("error", [{ message: `${error}; this is a bug in Topovar, and TOPOVAR_DEBUG=1 shows where` }]);
}
