import { fault } from "../../support/problem.ts";
import { type ProgramCall, Runner } from "../../support/runner.ts";

const LAST_LINES = 3;

/** Runs the programs that the agent hands its work to. They are stopped when the agent goes, even if it is killed. */
export class Programs {
  #runner = new Runner();

  /** What the program printed. If it fails, it throws the end of its complaint, which names the cause. */
  async run([program = "", ...args]: readonly string[], call: Partial<ProgramCall> = {}): Promise<string> {
    const { isOk, stdout, stderr } = await this.#runner.runProgram(program, args, {
      env: process.env,
      cwd: "/",
      ...call,
    });
    if (isOk) return stdout;
    const lines = stderr.split(/[\r\n]+/).map((line) => line.trim());
    throw fault(lines.filter(Boolean).slice(-LAST_LINES).join("; ") || `${program} failed and said nothing`);
  }

  /** Ends the helper process, so that an idle agent has none. */
  rest(): void {
    this.#runner.close();
    this.#runner = new Runner();
  }
}
