import type { Command } from "commander";

export function examples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  topovar ${line}`).join("\n")}`;
}

export function define(parent: Command, name: string, description: string, ...lines: string[]): Command {
  return parent
    .command(name)
    .description(description)
    .addHelpText("after", examples(...lines));
}
