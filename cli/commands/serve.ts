import type { ApiInventoryOptions } from "../../controllers/inventory.ts";
import { inventoryInFiles } from "../../devices/server/inventory.ts";
import { type ServeOptions, type ServeSetup, serve } from "../../devices/server/serve.ts";
import { userEnvironment } from "../../repositories/git/git.ts";
import { isolatedEnvironment } from "../../repositories/git/remote.ts";
import { jsonLog } from "../../support/log.ts";
import { fault } from "../../support/problem.ts";
import { untilStopped } from "./daemon.ts";

interface Options extends ServeOptions, ApiInventoryOptions {
  readonly local?: string | undefined;
}

export function serveCommand(fleet: readonly string[], options: Options): Promise<void> {
  return untilStopped(async (signal) => serve(options, await setupFor(fleet, options, signal), signal));
}

async function setupFor(fleet: readonly string[], options: Options, signal: AbortSignal): Promise<ServeSetup> {
  const log = jsonLog();
  const isFromApi = (options.kubeconfig ?? options.namespace) !== undefined;
  if (isFromApi === fleet.length > 0) throw fault("give either the fleet's files, or --kubeconfig or --namespace");
  if (!isFromApi) return { log, inventory: inventoryInFiles(fleet, options.local), gitEnvironment: userEnvironment() };
  if (options.local !== undefined) throw fault("--local goes with the fleet's files");
  const { inventoryInApi } = await import("../../controllers/inventory.ts");
  const gitEnvironment = isolatedEnvironment(options.allowLocalRepositories === true);
  return { log, inventory: await inventoryInApi(options, log, signal), gitEnvironment };
}
