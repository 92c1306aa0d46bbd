import { existsSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { reportedCapabilitiesSchema, statusSchema } from "../../functions/margo/reports.ts";
import { writeDurably } from "../../support/files.ts";
import { serial } from "../../support/timing.ts";
import { readStateFile } from "../margo/state-folder.ts";

const reportSchema = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("status"),
    /** The deployment's. */
    id: z.string(),
    received: statusSchema.extend({ manifestVersion: z.int(), reportedAt: z.iso.datetime() }),
  }),
  z.object({
    kind: z.literal("capabilities"),
    /** The device's. Without a document, the device has been removed. */
    id: z.string(),
    document: reportedCapabilitiesSchema.optional(),
  }),
]);
const fileSchema = z.object({ format: z.literal(1), reports: z.array(reportSchema) });

export type Report = z.infer<typeof reportSchema>;

/** Of one deployment's reports, enough to tell its latest state, and whether another came between. */
const KEPT_STATUSES = 4;

/** A client's reports that have been acknowledged, and are not yet in git. They are on disk until they are. */
export class Inbox {
  readonly #file: string;
  #reports: readonly Report[];

  constructor(stateFolder: string, client: string) {
    this.#file = join(stateFolder, "reports", `${client}.json`);
    this.#reports = readStateFile(this.#file, fileSchema)?.reports ?? [];
  }

  /** The clients whose reports an earlier process has left. */
  static clientsIn(stateFolder: string): string[] {
    const folder = join(stateFolder, "reports");
    return (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => /^(.*)\.json$/.exec(name)?.[1] ?? []);
  }

  /** Oldest first. */
  get reports(): readonly Report[] {
    return this.#reports;
  }

  /** Resolves once the report is on disk. */
  add(report: Report): Promise<void> {
    const earlier = this.#reports.filter(({ kind, id }) => kind === report.kind && id === report.id);
    const kept = earlier.filter((each) => differ(each, report)).slice(1 - KEPT_STATUSES);
    this.#reports = [...this.#reports.filter((each) => !earlier.includes(each) || kept.includes(each)), report];
    return this.#save();
  }

  async remove(recorded: readonly Report[]): Promise<void> {
    if (recorded.length === 0) return;
    this.#reports = this.#reports.filter((each) => !recorded.includes(each));
    await this.#save();
  }

  readonly #save = serial(() =>
    this.#reports.length > 0
      ? writeDurably(this.#file, JSON.stringify({ format: 1, reports: this.#reports }))
      : rm(this.#file, { force: true }),
  );
}

/** Whether the earlier report says anything that the later one does not replace. */
function differ(earlier: Report, later: Report): boolean {
  if (earlier.kind !== "status" || later.kind !== "status") return false;
  const [a, b] = [earlier.received, later.received];
  return a.status.state !== b.status.state || a.manifestVersion !== b.manifestVersion;
}
