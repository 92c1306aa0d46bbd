import { type Report, WAVE_COUNTS } from "../../engine/report/report.ts";
import { count } from "../../support/wording.ts";

/** The result in one sentence. */
export function summaryOf({ command, counts, variants, commits, exitCode }: Report): string {
  const number = (amount: number): string => count(amount, "").replace(/ s?$/, "");
  const tally = (labels: Partial<Record<keyof typeof counts, string>>, always: readonly string[] = []): string =>
    Object.entries(labels)
      .flatMap(([state, label]) => {
        const amount = counts[state as keyof typeof counts];
        return amount > 0 || always.includes(state) ? `${number(amount)} ${label}` : [];
      })
      .join(", ");
  const rest = {
    unchanged: "unchanged",
    waiting: "waiting",
    frozen: "frozen",
    held: "held",
    failed: "failed",
    orphaned: "left behind",
  };
  if (exitCode !== 0 && variants.length === 0) return "Nothing was done.";
  if (command === "render" || command === "check") {
    const clusters = new Set(variants.flatMap(({ cluster, state }) => (state === "rendered" ? cluster : []))).size;
    const failed = counts.failed > 0 ? `; ${number(counts.failed)} failed` : "";
    return `${command === "render" ? "Rendered" : "Checked"} ${count(counts.rendered, "variant")} for ${count(clusters, "cluster")}${failed}.`;
  }
  if (command === "plan" || command === "status") {
    const always = command === "plan" ? ["added", "changed", "removed", "held", "failed"] : ["unchanged"];
    return `${command === "plan" ? "Plan" : "Status"}: ${tally({ added: "to add", changed: "to change", removed: "to remove", ...rest }, always)}.`;
  }
  const pushed = commits > 0 ? `Pushed ${count(commits, "commit")}` : "No commits";
  return `${pushed}: ${tally({ added: "added", changed: "changed", removed: "removed", ...rest }) || "no variants"}.`;
}

/** A row for each wave of each workload. */
export function waveRows({ rollouts }: Report): string[][] {
  return rollouts.flatMap(({ topology, workload, waves }) =>
    waves.map((wave) => [
      topology,
      workload,
      wave.name,
      wave.state,
      ...WAVE_COUNTS.map((column) => String(wave[column])),
    ]),
  );
}

export const WAVE_HEADINGS = ["topology", "workload", "wave", "state", ...WAVE_COUNTS];

/** What to pass to let held things go ahead. */
export function approvalFlags({ heldRemovals, rollouts }: Report): string[] {
  const waves = rollouts.flatMap(({ waves }) =>
    waves.flatMap(({ state, approval, resume }) => {
      if (state === "halted" && resume) return `--resume ${resume}`;
      return state === "needs-approval" ? `--approve-wave ${approval}` : [];
    }),
  );
  return [...(heldRemovals?.digest ? [`--approve-removals ${heldRemovals.digest}`] : []), ...waves];
}
