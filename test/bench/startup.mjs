import { resolve } from "node:path";
import { atMost, CLI, seconds, table, timed } from "./harness.mjs";

const EXAMPLE = resolve(import.meta.dirname, "../../examples/us-west");
const RUNS = 21;

export default function startup() {
  const commands = [
    ["--eval", ""],
    [CLI, "--help"],
    [CLI, "check", EXAMPLE],
  ];
  // Taking turns spreads the machine's noise over all three.
  const rounds = Array.from({ length: RUNS }, () => commands.map((args) => timed(process.execPath, args).seconds));
  const [bare, help, check] = commands.map(
    (_, at) => rounds.map((round) => round[at]).sort((a, b) => a - b)[RUNS >> 1],
  );
  const row = table("Command", "Time", `Of bare \`node\`, ${seconds(bare)}`);
  row("`--help`", seconds(help), atMost(help / bare, 2));
  row("`check` on the example", seconds(check), atMost(check / bare, 6));
}
