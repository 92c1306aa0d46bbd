import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { parentPort, Worker, workerData } from "node:worker_threads";

const ROLE = "topovar file writer";
const MAX_QUEUED = 8;

export interface Batch {
  readonly root: string;
  /** Folders that these leave empty go too. */
  readonly removals: string[];
  readonly writes: [path: string, text: string, mayExist: boolean][];
}

export interface FileWriter {
  /** It resolves when there is room for more, which may be before the batch is written. */
  readonly write: (batch: Batch) => Promise<void>;
  readonly finish: () => Promise<void>;
  readonly close: () => Promise<void>;
}

export const DIRECT_WRITER: FileWriter = {
  write: async (batch) => writeBatch(batch),
  finish: async () => {},
  close: async () => {},
};

/** Writing is a third of a large render, so it gets a core of its own. */
export function threadedWriter(): FileWriter {
  const worker = new Worker(createRequire(import.meta.url).resolve("#file-writer"), { workerData: ROLE, execArgv: [] });
  const replies: ((error?: Error) => void)[] = [];
  const queued: Promise<Error | undefined>[] = [];
  worker.on("message", () => replies.shift()?.());
  worker.on("error", (error) => {
    for (const reply of replies.splice(0)) reply(error);
  });
  let failure: Error | undefined;
  const drainTo = async (most: number): Promise<void> => {
    while (queued.length > most && !failure) failure = (await queued.shift()) ?? failure;
    if (failure) throw failure;
  };
  return {
    write: (batch) => {
      queued.push(new Promise((resolve) => replies.push(resolve)));
      worker.postMessage(batch);
      return drainTo(MAX_QUEUED);
    },
    finish: () => drainTo(0),
    close: async () => void (await worker.terminate()),
  };
}

function writeBatch({ root, removals, writes }: Batch): void {
  for (const path of removals) {
    rmSync(`${root}/${path}`, { force: true });
    for (let folder = dirname(path); folder !== "." && isEmptyFolder(`${root}/${folder}`); folder = dirname(folder))
      rmdirSync(`${root}/${folder}`);
  }
  const folders = new Set<string>();
  for (const [path, text, mayExist] of writes) {
    const file = `${root}/${path}`;
    if (mayExist && existsSync(file)) {
      if (readFileSync(file, "utf8") === text) continue;
      // RewriteContext a file in place makes some file systems flush it to disk.
      rmSync(file);
    }
    if (!folders.has(dirname(file))) mkdirSync(dirname(file), { recursive: true });
    folders.add(dirname(file));
    writeFileSync(file, text);
  }
}

function isEmptyFolder(path: string): boolean {
  return existsSync(path) && readdirSync(path).length === 0;
}

if (workerData === ROLE) {
  parentPort?.on("message", (batch: Batch) => {
    writeBatch(batch);
    parentPort?.postMessage(null);
  });
}
