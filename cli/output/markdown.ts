import type { Report } from "../../engine/report/report.ts";
import { count } from "../../support/wording.ts";
import { diffLines, groupTitle } from "./changes.ts";
import { deviceTables } from "./devices.ts";
import { problemLines } from "./problems.ts";
import { approvalFlags, summaryOf, WAVE_HEADINGS, waveRows } from "./summary.ts";
import { plain, table } from "./terminal.ts";
import { paintDiff, removalLines } from "./text.ts";

/** GitHub refuses a comment of more than 65,536 characters. */
const MAX_BYTES = 60_000;
const MAX_BLOCK_CHARACTERS = 8000;
const MAX_DIFF_LINES = 40;

/** A pull request comment. Users' text appears only inside code blocks, where it can neither format nor mention. */
export function reportMarkdown(report: Report): string {
  const { problems, heldRemovals, rollouts, changes } = report;
  const flags = approvalFlags(report);
  const sections = [
    problems.length > 0 && `#### Problems\n\n${codeBlock(problemLines(problems, plain))}`,
    heldRemovals && `#### Held removals\n\n${codeBlock(removalLines(heldRemovals, plain).slice(1))}`,
    flags.length > 0 && `To go ahead, publish with:\n\n${codeBlock(flags)}`,
    rollouts.length > 0 && `#### Waves\n\n${codeBlock(table([WAVE_HEADINGS, ...waveRows(report)], plain))}`,
    ...deviceTables(report).map(({ title, rows }) => `#### ${title}\n\n${codeBlock(table(rows, plain))}`),
    ...changes.map(
      (group) =>
        `**${groupTitle(group)}**\n\n${codeBlock(
          diffLines(group, MAX_DIFF_LINES).map((line) => paintDiff(line, plain).replace(/^~/, "!")),
          "diff",
        )}`,
    ),
  ].filter((section) => typeof section === "string");

  let text = `### ${summaryOf(report)}\n`;
  let size = text.length;
  for (const [index, section] of sections.entries()) {
    size += Buffer.byteLength(section) + 2;
    if (size > MAX_BYTES)
      return `${text}\n${count(sections.length - index, "more group")} did not fit. \`--output html\` shows them all.\n`;
    text += `\n${section}\n`;
  }
  return text;
}

function codeBlock(lines: readonly string[], language = "text"): string {
  const whole = lines.join("\n");
  const body = whole.length > MAX_BLOCK_CHARACTERS ? `${whole.slice(0, MAX_BLOCK_CHARACTERS)}\n…` : whole;
  const fence = "`".repeat(Math.max(2, ...(body.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}${language}\n${body}\n${fence}`;
}
