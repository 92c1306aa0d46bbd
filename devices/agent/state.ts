import { join } from "node:path";
import * as z from "zod";
import { statusSchema } from "../../functions/margo/reports.ts";
import { writeDurably } from "../../support/files.ts";
import { serial } from "../../support/timing.ts";
import { releaseSchema } from "../installers/installer.ts";
import { readStateFile } from "../margo/state-folder.ts";

/** Where the agent stands with its source. */
const positionSchema = z.object({
  /** Which source this is about. Versions of different ones cannot be compared. */
  source: z.string(),
  /** A server's manifestVersion, as text since it may not fit a number. */
  version: z.string().optional(),
  etag: z.string().optional(),
  commit: z.string().optional(),
  /** The cluster that the repository's records name. */
  cluster: z.string().optional(),
});

const documentSchema = z.object({ text: z.string(), digest: z.string() });

const deploymentSchema = z.object({
  id: z.string(),
  /** What the log calls it. From git, it is the workload's name. */
  name: z.string(),
  /** It is left out once the source has withdrawn the deployment. */
  wanted: documentSchema.optional(),
  releases: z.array(releaseSchema),
  status: statusSchema,
  isReported: z.boolean(),
});

const fileSchema = z.object({
  format: z.literal(1),
  position: positionSchema.optional(),
  deployments: z.array(deploymentSchema),
});

export type Position = z.infer<typeof positionSchema>;
export type Document = z.infer<typeof documentSchema>;
export type Tracked = z.infer<typeof deploymentSchema>;

/** All that the agent must remember: what is wanted, what it has installed, and what it has yet to report. */
export class AgentState {
  position: Position | undefined;
  deployments: Tracked[];
  readonly #file: string;

  constructor(folder: string) {
    this.#file = join(folder, "agent.json");
    const stored = readStateFile(this.#file, fileSchema);
    this.position = stored?.position;
    this.deployments = stored?.deployments ?? [];
  }

  readonly save = serial(() =>
    writeDurably(this.#file, JSON.stringify({ format: 1, position: this.position, deployments: this.deployments })),
  );
}
