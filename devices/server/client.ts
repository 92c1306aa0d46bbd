import { join } from "node:path";
import * as z from "zod";
import { writeDurably } from "../../support/files.ts";
import type { DeviceState } from "../../topology/records/devices.ts";
import { readStateFile } from "../margo/state-folder.ts";
import { Inbox } from "./inbox.ts";
import { type Manifest, manifestSchema } from "./manifest.ts";

/** A device may still be fetching from a manifest when the next ones are made. */
const RECENT_MANIFESTS = 5;

const fileSchema = z.object({ format: z.literal(1), manifests: z.array(manifestSchema) });

/** What the server keeps for one caller: a device, or a gateway with all its children. */
export class Client {
  readonly id: string;
  readonly inbox: Inbox;
  /** Its clusters' state as it was last read or written. Undefined until all of it has been read once. */
  devices: readonly DeviceState[] | undefined;
  /** The last try to read its state succeeded. */
  isCaughtUp = false;
  /** Why its manifest may be out of date, as it was last logged. */
  problem: string | undefined;
  readonly #file: string;
  #manifest: Manifest | undefined;

  constructor(id: string, stateFolder: string) {
    this.id = id;
    this.inbox = new Inbox(stateFolder, id);
    this.#file = join(stateFolder, "manifests", `${id}.json`);
    this.#manifest = this.#stored().at(-1);
  }

  /** The last good one. */
  get manifest(): Manifest | undefined {
    return this.#manifest;
  }

  /** The latest of its recent manifests that passes the test. Earlier ones are rarely asked for, so they are only on disk. */
  findManifest(test: (manifest: Manifest) => boolean): Manifest | undefined {
    return this.#manifest && test(this.#manifest) ? this.#manifest : this.#stored().findLast(test);
  }

  /** Takes a manifest whose version the repositories have recorded. */
  async offer(manifest: Manifest): Promise<void> {
    if (manifest.version <= (this.#manifest?.version ?? 0)) return;
    this.#manifest = manifest;
    const manifests = [...this.#stored(), manifest].slice(-RECENT_MANIFESTS);
    await writeDurably(this.#file, JSON.stringify({ format: 1, manifests }));
  }

  /** Whether it has been given this deployment, now or lately. */
  hasDeployment(id: string): boolean {
    const hasIt = (list: readonly { readonly id: string }[]): boolean => list.some((each) => each.id === id);
    return (
      this.devices?.some(({ deployments }) => hasIt(deployments)) ||
      this.findManifest(({ documents }) => hasIt(documents)) !== undefined
    );
  }

  hasStatus(id: string): boolean {
    return (
      this.inbox.reports.some((each) => each.kind === "status" && each.id === id) ||
      (this.devices ?? []).some(({ deployments }) => deployments.some((each) => each.id === id && each.observed))
    );
  }

  /** The devices whose capabilities it has reported. */
  deviceIds(): Set<string> {
    const ids = new Set(
      this.devices?.flatMap(({ capabilities }) => capabilities.map(({ properties }) => properties.id)),
    );
    for (const report of this.inbox.reports)
      if (report.kind === "capabilities") ids[report.document ? "add" : "delete"](report.id);
    return ids;
  }

  #stored(): Manifest[] {
    return readStateFile(this.#file, fileSchema)?.manifests ?? [];
  }
}
