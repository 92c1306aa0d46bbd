import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { fault, problemsOf } from "../../support/problem.ts";
import { oneLine, painter } from "./terminal.ts";

export function isInteractive(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY;
}

/** Asks questions on standard error. Answers that are typed ahead are kept. */
export class Prompter {
  #isMuted = false;
  readonly #lines = createInterface({
    input: process.stdin,
    terminal: true,
    output: new Writable({ write: (chunk, _, done) => done(void (this.#isMuted || process.stderr.write(chunk))) }),
  });
  readonly #answers = this.#lines.on("SIGINT", () => this.#lines.close())[Symbol.asyncIterator]();
  readonly #paint = painter(process.stderr);

  say(text: string, style: "bold" | "dim" | "red" = "dim"): void {
    process.stderr.write(`${this.#paint(style, text)}\n`);
  }

  /** Asks until `read` takes the answer. */
  async ask<T>(question: string, read: (answer: string) => T, isSecret = false): Promise<T> {
    for (;;) {
      this.#lines.setPrompt(`${oneLine(question)}: `);
      this.#lines.prompt();
      this.#isMuted = isSecret;
      const { value, done } = await this.#answers.next();
      this.#isMuted = false;
      if (isSecret || done) process.stderr.write("\n");
      if (done) throw fault("cancelled; nothing was written");
      try {
        return read(value.trim());
      } catch (error) {
        for (const { message } of problemsOf(error)) this.say(`  ${oneLine(message)}`, "red");
      }
    }
  }

  close(): void {
    this.#lines.close();
  }
}
