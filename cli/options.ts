import { type Command, InvalidArgumentError, Option } from "commander";
import type { Format } from "./output/format.ts";

export function repeatable(flags: string, description: string, splitsAtCommas = true): Option {
  return new Option(flags, description).argParser((value, earlier: string[] = []) => [
    ...earlier,
    ...(splitsAtCommas ? value.split(",") : [value]),
  ]);
}

export function wholeNumber(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(value);
}

export function seconds(value: string): number {
  const [isValid, hours = 0, minutes = 0, rest = 0] =
    /^(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:\.\d+)?)s?)?$/.exec(value) ?? [];
  const total = Number(hours) * 3600 + Number(minutes) * 60 + Number(rest);
  if (!isValid || total <= 0 || total > 1e6)
    throw new InvalidArgumentError("Give a duration such as 90s, 30m or 1h30m.");
  return total;
}

export function output(...formats: Format[]): Option {
  return new Option("-o, --output <format>", "how to print the result").choices(["text", ...formats]).default("text");
}

export function agent(flags: string, description: string): Option {
  return new Option(flags, description).choices(AGENTS);
}

export const AGENTS = ["flux", "config-sync", "argocd"];

export function withNarrowing(command: Command): Command {
  return command
    .optionsGroup("Narrowing:")
    .addOption(repeatable("--topology <name>", "only this Topology (repeatable)"))
    .addOption(repeatable("--workload <name>", "only this workload (repeatable)"))
    .addOption(repeatable("--cluster <name>", "only this cluster (repeatable)"))
    .option("-l, --selector <labels>", "only clusters with these labels, as in kubectl")
    .option("--shard <i/n>", "only the i-th of n parts of the fleet, from 1");
}

export function withFunctions(command: Command): Command {
  const mapping = (value: string, earlier: Record<string, string> = {}): Record<string, string> => {
    const [, image, program] = /^([^=]+)=(.+)$/s.exec(value) ?? [];
    if (!image || !program) throw new InvalidArgumentError("Give IMAGE=COMMAND.");
    return { ...earlier, [image]: program };
  };
  const option = new Option("--function <image=command>", "run a program in place of an image (repeatable)").argParser(
    mapping,
  );
  option.attributeName = () => "functions";
  return command
    .optionsGroup("Functions that are not built in:")
    .option("--allow-exec", "run exec functions")
    .addOption(option)
    .option("--allow-containers", "run images with docker or podman")
    .option("--function-timeout <duration>", "the time that one call may take (default: 60s)", seconds);
}

export function withGit(command: Command, defaultCache = "~/.cache/topovar"): Command {
  return command
    .optionsGroup("Git:")
    .option("--cache <dir>", `where fetched objects are kept (default: ${defaultCache})`)
    .option("--concurrency <n>", "the most git commands at once for each host (default: 8)", wholeNumber)
    .option("--git-timeout <duration>", "the time that one git command may take (default: 2m)", seconds);
}

export function withLocal(command: Command): Command {
  return command.option("--local <dir>", "use the bare repositories <dir>/<cluster>.git in place of the Clusters' own");
}

export function withSafeguards(command: Command): Command {
  return command
    .optionsGroup("Safeguards:")
    .addOption(
      new Option(
        "--on-conflict <policy>",
        "where a hand edit and the new render changed one field (default: hold)",
      ).choices(["hold", "keep-edit", "take-new"]),
    )
    .addOption(repeatable("--approve-removals <digest>", "let this set of held removals go ahead"))
    .addOption(repeatable("--approve-wave <name@digest>", "let this wave start with this change (repeatable)"))
    .addOption(repeatable("--resume <wave@digest>", "let a halted rollout go on (repeatable)"))
    .option("--skip-waves", "give every cluster its change at once, in an emergency")
    .option(
      "--take-over",
      "go ahead from an old commit of the fleet, over the controller's output, or in a new directory",
    );
}

export function withWaiting(command: Command): Command {
  return command
    .option("--wait", "stay until every wave is published, or something needs a person")
    .option("--timeout <duration>", "the longest to wait", seconds);
}
