import type { Files } from "../../functions/krm/files.ts";
import { blobId } from "../../support/digest.ts";
import { isManifest } from "../merge/documents.ts";
import type { PublishedWorkload } from "../records/published.ts";
import { basePath, recordPath } from "../records/record.ts";
import type { Render } from "./compare.ts";
import type { FileEdit, RecordDraft } from "./proposal.ts";

interface NextFiles {
  readonly workload: string;
  readonly render: Render;
  /** The render with hand edits merged in. */
  readonly final: Files;
  /** Undefined if the workload goes. */
  readonly record: RecordDraft | undefined;
}

/** The paths of a workload that change: its output, and the merge bases beside its record. */
export function editsFor(
  { workload, render, final, record }: NextFiles,
  present: PublishedWorkload,
  store: (text: string, blob: string) => void,
): FileEdit[] {
  const edits = new Map<string, string | null>();
  const bases = new Set(present.bases);
  for (const path of present.files.keys()) if (isManifest(path) && !final.has(path)) edits.set(path, null);
  for (const [path, text] of render.texts) {
    const blob = render.blobs[path] as string;
    const hasBase = bases.has(basePath(workload, blob));
    if (!hasBase || present.files.get(path) !== blob) store(text, blob);
    if (!hasBase) edits.set(basePath(workload, blob), blob);
  }
  for (const [path, text] of final) {
    const isRendered = text === render.texts.get(path);
    const blob = isRendered ? (render.blobs[path] as string) : blobId(text);
    if (blob === present.files.get(path)) continue;
    if (!isRendered) store(text, blob);
    edits.set(path, blob);
  }
  for (const blob of [...Object.values(render.blobs), ...Object.values(record?.previousFiles ?? {})])
    bases.delete(basePath(workload, blob));
  for (const path of bases) edits.set(path, null);
  if (!record) edits.set(recordPath(workload), null);
  return [...edits];
}
