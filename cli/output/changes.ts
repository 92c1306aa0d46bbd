import type { ChangeGroup } from "../../engine/report/report.ts";
import { count, listSome, shorten } from "../../support/wording.ts";
import type { FieldChange } from "../../topology/secrets/masking.ts";

const MAX_LINES_OF_TEXT = 20;
const MAX_VALUE_LENGTH = 200;

/** A line of a diff. Text, Markdown and HTML all show these. */
export interface DiffLine {
  readonly sign: "+" | "-" | "~" | " ";
  readonly text: string;
}

export function groupTitle({ action, workload, clusters, waves }: ChangeGroup): string {
  const inWaves = waves.length > 0 ? `, ${waves.length === 1 ? "wave" : "waves"} ${waves.join(", ")}` : "";
  return `${count(clusters.length, "cluster")}: ${action} ${workload}${inWaves} (${listSome(clusters, 5)})`;
}

export function diffLines({ changes }: ChangeGroup, most: number): DiffLine[] {
  if (changes.length === 0) return [{ sign: " ", text: "no field changes: only comments, layout or ownership" }];
  const lines = changes.flatMap(linesOf);
  return lines.length > most
    ? [...lines.slice(0, most), { sign: " ", text: `… and ${count(lines.length - most, "more line")}` }]
    : lines;
}

export function linesOf({ resource, field, before, after }: FieldChange): DiffLine[] {
  const sign = before === undefined ? "+" : after === undefined ? "-" : "~";
  const cut = (text = ""): string => shorten(text, MAX_VALUE_LENGTH);
  if (field === "") return [{ sign, text: resource }];
  if (!`${before}${after}`.includes("\n")) {
    return [
      { sign, text: `${resource} ${field}: ${sign === "~" ? `${cut(before)} → ${cut(after)}` : cut(before ?? after)}` },
    ];
  }
  const side = (mark: "+" | "-", text = ""): DiffLine[] => {
    const lines = text.split("\n").filter((line, at, all) => line !== "" || at < all.length - 1);
    const shown = lines.length > MAX_LINES_OF_TEXT ? [...lines.slice(0, MAX_LINES_OF_TEXT), "…"] : lines;
    return shown.map((line) => ({ sign: mark, text: `    ${cut(line)}` }));
  };
  return [{ sign, text: `${resource} ${field}:` }, ...side("-", before), ...side("+", after)];
}
