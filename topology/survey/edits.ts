import type { Files } from "../../functions/krm/files.ts";
import { blobId } from "../../support/digest.ts";
import { isManifest } from "../merge/documents.ts";
import type { PublishedWorkload } from "../records/published.ts";
import { basePath, recordPath } from "../records/record.ts";
import type { Draft } from "./proposal.ts";

interface Target {
  readonly workload: string;
  /** The render, as text and as blob ids. */
  readonly next: Files;
  readonly files: Readonly<Record<string, string>>;
  /** The render with hand edits merged in. */
  readonly final: Files;
  readonly draft: Draft | undefined;
}

/** The new blob of each of a workload's paths that changes, or undefined where it goes. */
export function editsFor(
  { workload, next, files, final, draft }: Target,
  present: PublishedWorkload,
  keep: (text: string, id: string) => void,
): Map<string, string | undefined> {
  const edits = new Map<string, string | undefined>();
  const bases = new Set(present.bases);
  for (const path of present.files.keys()) if (isManifest(path) && !final.has(path)) edits.set(path, undefined);
  for (const [path, text] of next) {
    const blob = files[path] as string;
    if (!bases.has(basePath(workload, blob)) || present.files.get(path) !== blob) keep(text, blob);
    if (!bases.has(basePath(workload, blob))) edits.set(basePath(workload, blob), blob);
  }
  for (const [path, text] of final) {
    const isRendered = text === next.get(path);
    const blob = isRendered ? (files[path] as string) : blobId(text);
    if (blob === present.files.get(path)) continue;
    if (!isRendered) keep(text, blob);
    edits.set(path, blob);
  }
  for (const blob of [...Object.values(files), ...Object.values(draft?.previousFiles ?? {})])
    bases.delete(basePath(workload, blob));
  for (const path of bases) edits.set(path, undefined);
  if (!draft) edits.set(recordPath(workload), undefined);
  return edits;
}
