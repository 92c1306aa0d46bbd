import { type Environment, type ProgramCall, type ProgramResult, Runner } from "../../support/runner.ts";

export type Settings = readonly (readonly [key: string, value: string])[];

/** What a git hook or an alias sets would point our calls at the caller's repository. */
const OF_ANOTHER_REPOSITORY =
  /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|QUARANTINE_PATH)$/;

/** The user's environment, so that git finds their credentials and settings, with every prompt turned off. */
export function userEnvironment(): Environment {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OF_ANOTHER_REPOSITORY.test(name))),
    LC_ALL: "C",
    GIT_TERMINAL_PROMPT: "0",
    GCM_INTERACTIVE: "never",
    SSH_ASKPASS_REQUIRE: "never",
  };
}

/** Adds git settings through the environment, which unlike arguments other users cannot read. */
export function withSettings(env: Environment, settings: Settings): Environment {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const added = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(added), GIT_CONFIG_COUNT: String(first + settings.length) };
}

export class GitRunner extends Runner {
  run(args: readonly string[], call: ProgramCall): Promise<ProgramResult> {
    return this.runProgram("git", args, call);
  }
}

/** The lines of git's complaint that name the cause, on one line and without control characters. */
export function causeOf({ stderr }: ProgramResult): string {
  const noise = /^(?:hint:|To |error: failed to push some refs|Please make sure|and the repository exists|remote:$|$)/;
  const lines = stderr
    .split(/[\r\n]+/)
    .map((line) => line.replace(/\p{Cc}/gu, " ").trim())
    .filter((line) => !noise.test(line))
    .map((line) => line.replace(/^(?:fatal|error): /, "").replace(/^! \[(.*?)\] +\S+ -> \S+/, "$1"));
  return [...new Set(lines)].slice(0, 6).join("; ") || "git failed and said nothing";
}
