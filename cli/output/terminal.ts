import { styleText } from "node:util";

export type Style = Parameters<typeof styleText>[0];
export type Paint = (style: Style, text: string) => string;

export const plain: Paint = (_, text) => text;

/** Colours only a terminal, and not even that under `NO_COLOR`. */
export function painter(stream: NodeJS.WriteStream): Paint {
  const { NO_COLOR, FORCE_COLOR = "0", TERM } = process.env;
  const isColoured = !NO_COLOR && (FORCE_COLOR !== "0" || (stream.isTTY && TERM !== "dumb"));
  return isColoured ? (style, text) => styleText(style, text, { validateStream: false }) : plain;
}

/** Users' text on one line, unable to move the cursor or pass for a CI command. */
export function oneLine(text: string): string {
  return text.replace(/\s*\n\s*/g, " ").replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, " ");
}

/** Columns that line up. A cell may be text, or text and its style. */
export function table(
  rows: readonly (readonly (string | readonly [Style, string])[])[],
  paint: Paint,
  indent = "",
): string[] {
  const textOf = (cell: (typeof rows)[number][number]): string => oneLine(typeof cell === "string" ? cell : cell[1]);
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, textOf(row[column] ?? "").length), 0),
  );
  return rows.map((row) => {
    const cells = row.map((cell, column) => {
      const gap = " ".repeat((widths[column] ?? 0) - textOf(cell).length);
      return (typeof cell === "string" ? textOf(cell) : paint(cell[0], textOf(cell))) + gap;
    });
    return (indent + cells.join("  ")).trimEnd();
  });
}

export function heading(...titles: string[]): (readonly [Style, string])[] {
  return titles.map((title) => ["dim", title]);
}

export function print(lines: readonly string[], stream: NodeJS.WriteStream = process.stdout): void {
  if (lines.length > 0) stream.write(`${lines.join("\n")}\n`);
}

export function printAsJson(value: unknown): void {
  print([JSON.stringify(value, null, 2)]);
}
