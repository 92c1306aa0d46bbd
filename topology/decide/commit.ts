import { asCommentText } from "../../functions/yaml/edit.ts";
import { distinctSorted } from "../../support/collections.ts";
import { count, listSome } from "../../support/wording.ts";
import { KUBERNETES } from "../fleet/repository.ts";
import type { Content } from "../records/history.ts";
import {
  ABSENT,
  FORMAT,
  type LoggedRemoval,
  type Publication,
  printRecord,
  printRemovals,
  REMOVALS_LOG,
  recordPath,
  type Writer,
} from "../records/record.ts";
import { TOPOLOGY_TRAILER } from "../records/reverts.ts";
import type { Pending } from "../survey/proposal.ts";
import type { ClusterSurvey } from "../survey/survey.ts";
import type { Go } from "./verdict.ts";

/** Every sync agent takes a missing folder for an error, and then prunes nothing. */
const PLACEHOLDER = `${KUBERNETES}.gitkeep`;

/** A proposal that goes ahead, with its verdict. */
export interface Accepted {
  readonly proposal: Pending;
  readonly verdict: Go;
}

/** What changes in one cluster's folder when these proposals go ahead. */
export function clusterContents(
  survey: ClusterSurvey,
  accepted: readonly Accepted[],
  writer: Writer,
  now: number,
): Map<string, Content> {
  const contents = new Map<string, Content>();
  const logged: LoggedRemoval[] = [];
  for (const each of accepted) {
    const { proposal, verdict } = each;
    const { approval } = verdict;
    const publication = publicationOf(each, writer, now);
    for (const [path, blob] of proposal.edits) contents.set(path, blob === null ? undefined : { blob });
    if (proposal.kind === "write") {
      // The publication is spread first as well, so that its fields stand at the top of the file.
      const record = { ...publication, ...proposal.record, ...publication };
      contents.set(recordPath(proposal.workload), { text: printRecord(record) });
      if (proposal.formerName)
        logged.push({ ...publication, workload: proposal.formerName, digest: ABSENT, rollout: undefined, id: "" });
    }
    if (proposal.kind === "remove" || approval)
      logged.push({ ...publication, cluster: survey.cluster, id: proposal.removal?.id ?? "", approval });
  }
  if (logged.length > 0) contents.set(REMOVALS_LOG, { text: printRemovals([...survey.removals, ...logged]) });
  const output = [...contents].filter(([path]) => path.startsWith(KUBERNETES));
  const isEmptied =
    output.length > 0 && output.length === survey.kubernetesFiles && output.every(([, content]) => !content);
  return isEmptied ? contents.set(PLACEHOLDER, { text: "" }) : contents;
}

function publicationOf({ proposal, verdict }: Accepted, writer: Writer, now: number): Publication {
  const { workload, topology, digest, published } = proposal;
  const record = proposal.kind === "write" ? proposal.record : undefined;
  const earliest = published ? Date.parse(published.writtenAt) + 1 : 0;
  return {
    format: FORMAT,
    workload,
    owner: record?.owner ?? topology,
    digest,
    previousDigest: record?.previousDigest ?? published?.digest ?? ABSENT,
    writtenAt: record?.writtenAt ?? new Date(Math.max(now, earliest)).toISOString(),
    writtenBy: writer,
    ...verdict.rollout,
  };
}

const VERBS = { add: "add", change: "update", remove: "remove" } as const;

export function commitMessage(proposals: readonly Pending[], historyTrailers: readonly string[]): string {
  const steps = (["add", "change", "remove"] as const).flatMap((action) => {
    const names = distinctSorted(proposals.flatMap((each) => (each.action === action ? each.workload : [])));
    return names.length > 0 ? `${VERBS[action]} ${listSome(names, 4)}` : [];
  });
  const clusters = distinctSorted(proposals.map(({ cluster }) => cluster));
  const subject = `${steps.join("; ")} on ${clusters.length === 1 ? clusters[0] : count(clusters.length, "cluster")}`;
  const trailers = [
    ...distinctSorted(proposals.map(({ topology }) => `${TOPOLOGY_TRAILER}: ${topology}`)),
    ...distinctSorted(
      proposals.flatMap((each) =>
        each.kind === "write" ? `Topovar-Blueprint: ${each.workload} ${each.blueprint}` : [],
      ),
    ),
    ...historyTrailers,
  ];
  return `${subject.charAt(0).toUpperCase()}${subject.slice(1)}\n\n${trailers.map(asCommentText).join("\n")}\n`;
}
