import { compareText, groupBy } from "../../support/collections.ts";
import { lazyLibrary } from "../../support/lazy.ts";
import { escapeRegex } from "../../support/regex.ts";
import type { FieldChange } from "../../topology/secrets/masking.ts";
import type { Action, Subject } from "../../topology/survey/proposal.ts";
import type { ChangeGroup } from "./report.ts";

const diff = lazyLibrary<typeof import("diff")>("diff");
const CLUSTER = "<cluster>";
const MAX_EDITS = 1000;

export interface Planned {
  readonly proposal: Subject & { readonly action: Action; readonly changes: readonly FieldChange[] };
  readonly wave: string | undefined;
}

/** Groups variants whose changes are the same, whatever the cluster's name and the text around each change. */
export function groupChanges(planned: readonly Planned[]): ChangeGroup[] {
  const described = planned.map((each) => {
    const exact = each.proposal.changes.map(changedLines);
    const name = new RegExp(`(?<![a-z0-9])${escapeRegex(each.proposal.cluster)}(?![a-z0-9])`, "g");
    const anonymous = exact.map((change) => mapTexts(change, (text) => text.replace(name, CLUSTER)));
    return { ...each, versions: [exact, anonymous, anonymous.map(essence)] };
  });
  const groups = groupBy(described, ({ proposal: { topology, workload, action }, versions }) =>
    JSON.stringify([topology, workload, action, versions[2]]),
  );
  return Array.from(groups.values(), (members): ChangeGroup => {
    const { proposal, versions } = members[0] as (typeof members)[0];
    // Each change is shown in the fullest form that is true of every cluster in the group.
    const changes = (versions[0] ?? []).map((_, index) => {
      const textAt = ({ versions: own }: (typeof members)[0], level: number): string =>
        JSON.stringify(own[level]?.[index]);
      const level =
        [0, 1].find((each) =>
          members.every((member) => textAt(member, each) === textAt(members[0] as typeof member, each)),
        ) ?? 2;
      return versions[level]?.[index] as FieldChange;
    });
    const { topology, workload, action } = proposal;
    const clusters = members.map((each) => each.proposal.cluster).sort(compareText);
    return {
      topology,
      workload,
      action,
      clusters,
      waves: [...new Set(members.flatMap(({ wave }) => wave ?? []))],
      changes,
    };
  }).sort((a, b) => b.clusters.length - a.clusters.length || compareText(a.workload, b.workload));
}

/** Of a text of many lines, only those that change. */
function changedLines(change: FieldChange): FieldChange {
  const { before, after } = change;
  if (before === undefined || after === undefined || !(before + after).includes("\n")) return change;
  const parts = diff().diffLines(before, after, { maxEditLength: MAX_EDITS });
  const side = (which: "removed" | "added"): string =>
    parts?.flatMap((part) => (part[which] ? part.value : [])).join("") ?? "";
  return parts ? { ...change, before: side("removed"), after: side("added") } : change;
}

/** The change without the resource's namespace, or the words that both values start and end with. */
function essence({ resource, field, before, after }: FieldChange): FieldChange {
  const bare = resource.replace(/^([^/]+)\/[^/]+\//, "$1/");
  if (before === undefined || after === undefined || before === after) return { resource: bare, field, before, after };
  const [old, next] = [before, after].map((text) => text.split(/(?<=[^\w.*])|(?=[^\w.*])/)) as [string[], string[]];
  const shortest = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === next[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  const middle = (words: string[]): string =>
    `${head > 0 ? "…" : ""}${words.slice(head, words.length - tail).join("")}${tail > 0 ? "…" : ""}`;
  return { resource: bare, field, before: middle(old), after: middle(next) };
}

function mapTexts({ resource, field, before, after }: FieldChange, change: (text: string) => string): FieldChange {
  return {
    resource: change(resource),
    field: change(field),
    before: before && change(before),
    after: after && change(after),
  };
}
