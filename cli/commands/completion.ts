import type { Command } from "commander";
import { print } from "../output/terminal.ts";

interface Level {
  /** The words that lead to it, such as `fn render`. */
  readonly path: string;
  readonly command: Command;
  /** Subcommands, or an argument's choices. */
  readonly words: readonly string[];
}

export function completion(root: Command, shell: "bash" | "zsh" | "fish"): void {
  const levels = levelsOf(root, "").reverse();
  print(
    shell === "fish"
      ? fish(levels)
      : [
          ...(shell === "zsh"
            ? ["autoload -Uz compinit bashcompinit", "(( $+functions[compdef] )) || compinit", "bashcompinit"]
            : []),
          ...bash(levels),
        ],
  );
}

function levelsOf(command: Command, path: string): Level[] {
  const words = [
    ...command.commands.map((each) => each.name()),
    ...command.registeredArguments.flatMap((each) => each.argChoices ?? []),
  ];
  return [
    { path, command, words },
    ...command.commands.flatMap((each) => levelsOf(each, `${path} ${each.name()}`.trim())),
  ];
}

function bash(levels: readonly Level[]): string[] {
  const cases = levels.flatMap(({ path, command, words }) => [
    `    "${path && `${path} `}"*)`,
    `      flags="${[...command.options.map(({ long }) => long), "--help"].join(" ")}"; words="${words.join(" ")}"`,
    ...command.options.flatMap(({ long, short, required, argChoices = [] }) =>
      required && argChoices.length + words.length > 0
        ? `      case $previous in ${[long, short].filter(Boolean).join("|")}) words="${argChoices.join(" ")}";; esac`
        : [],
    ),
    "      ;;",
  ]);
  return [
    "_topovar() {",
    `  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]} flags words typed="" at`,
    `  for ((at = 1; at < COMP_CWORD; at++)); do typed+="\${COMP_WORDS[at]} "; done`,
    "  case $typed in",
    ...cases,
    "  esac",
    "  case $current in -*) words=$flags;; esac",
    '  COMPREPLY=($(compgen -W "$words" -- "$current"))',
    "}",
    "complete -o default -F _topovar topovar",
  ];
}

function fish(levels: readonly Level[]): string[] {
  const quoted = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;
  return levels.flatMap(({ path, command, words }) => {
    const condition =
      path === ""
        ? "__fish_use_subcommand"
        : path
            .split(" ")
            .map((word) => `__fish_seen_subcommand_from ${word}`)
            .join("; and ");
    const start = `complete -c topovar -n ${quoted(condition)}`;
    return [
      ...(words.length > 0 ? [`${start} -f -a ${quoted(words.join(" "))}`] : []),
      ...command.options.map(
        ({ long = "", description, required, argChoices }) =>
          `${start} -l ${long.slice(2)}${argChoices ? ` -x -a ${quoted(argChoices.join(" "))}` : required ? " -r" : ""} -d ${quoted(description)}`,
      ),
    ];
  });
}
