import { asCommentText } from "../../functions/yaml/edit.ts";
import { compareText } from "../../support/collections.ts";
import { count, listSome } from "../../support/wording.ts";
import {
  FORMAT,
  type LoggedRemoval,
  type Publication,
  printRecord,
  printRemovals,
  REMOVALS_LOG,
  recordPath,
  type Writer,
} from "../records/record.ts";
import { KUBERNETES } from "../stamping/output.ts";
import type { Proposal } from "../survey/proposal.ts";
import { REVERTED_TRAILER } from "../survey/reverts.ts";
import type { ClusterSurvey } from "../survey/survey.ts";
import type { Verdict } from "./decide.ts";

/** Every sync agent takes a missing folder for an error, and then prunes nothing. */
const PLACEHOLDER = `${KUBERNETES}.gitkeep`;

/** A file's new content: a stored blob, some text, or nothing. */
export type Content = { readonly blob: string } | { readonly text: string } | undefined;

export interface Going {
  readonly proposal: Proposal;
  readonly verdict: Verdict;
}

/** What changes in one cluster's folder when these proposals go ahead. */
export function clusterEdits(
  summary: ClusterSurvey,
  going: readonly Going[],
  writer: Writer,
  now: Date,
): Map<string, Content> {
  const contents = new Map<string, Content>();
  const logged: LoggedRemoval[] = [];
  let [deleted, isWritten] = [0, false];
  for (const { proposal, verdict } of going) {
    const { workload, edits = new Map(), record, removal, published } = proposal;
    for (const [path, blob] of edits) {
      contents.set(path, blob === undefined ? undefined : { blob });
      if (!path.startsWith(KUBERNETES)) continue;
      if (blob === undefined) deleted++;
      else isWritten = true;
    }
    const stamp: Publication = {
      format: FORMAT,
      workload,
      owner: record?.owner ?? proposal.topology,
      digest: record?.digest ?? "",
      previousDigest: record?.previousDigest ?? published?.digest ?? "",
      writtenAt: record?.writtenAt ?? now.toISOString(),
      writtenBy: writer.writtenBy,
      // A fleet outside git has no time, and must not let an old job back in.
      fleetTime: writer.writtenBy === "cli" ? (writer.fleetTime ?? published?.fleetTime) : undefined,
      rollout: verdict.rollout ?? record?.rollout,
    };
    if (record) contents.set(recordPath(workload), { text: printRecord({ ...stamp, ...record, ...stamp }) });
    if (removal && (!record || verdict.approval)) logged.push({ ...stamp, id: removal.id, approval: verdict.approval });
  }
  if (logged.length > 0) contents.set(REMOVALS_LOG, { text: printRemovals([...summary.removals, ...logged]) });
  if (deleted > 0 && deleted === summary.kubernetesFiles && !isWritten) contents.set(PLACEHOLDER, { text: "" });
  return contents;
}

const VERBS = { add: "add", change: "update", remove: "remove", none: "keep" } as const;

export function commitMessage(proposals: readonly Proposal[], reverted: readonly string[]): string {
  const distinct = (texts: readonly string[]): string[] => [...new Set(texts)].sort(compareText);
  const steps = (["add", "change", "remove"] as const).flatMap((action) => {
    const names = distinct(proposals.flatMap((each) => (each.action === action ? each.workload : [])));
    return names.length > 0 ? `${VERBS[action]} ${listSome(names, 4)}` : [];
  });
  const clusters = distinct(proposals.map(({ cluster }) => cluster));
  const subject = `${steps.join("; ")} on ${clusters.length === 1 ? clusters[0] : count(clusters.length, "cluster")}`;
  const trailers = [
    ...distinct(proposals.map(({ topology }) => `Topovar-Topology: ${topology}`)),
    ...distinct(
      proposals.flatMap(({ workload, source }) => (source ? `Topovar-Blueprint: ${workload} ${source}` : [])),
    ),
    ...distinct(reverted.map((commit) => `${REVERTED_TRAILER} ${commit}`)),
  ];
  return `${subject.charAt(0).toUpperCase()}${subject.slice(1)}\n\n${trailers.map(asCommentText).join("\n")}\n`;
}
