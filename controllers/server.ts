import { once } from "node:events";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { type MessagePort, Worker } from "node:worker_threads";
import type { Registry } from "prom-client";
import { listenAddress } from "../support/http.ts";
import { fault } from "../support/problem.ts";
import type { MetricsAnswer, ProbeSettings, Pulse } from "./probes.ts";

const PULSE_MS = 250;

export interface Server {
  readonly address: AddressInfo;
  readonly close: () => void;
}

/** Serves `/healthz`, `/readyz` and `/metrics` at `HOST:PORT`, or on every address at `:PORT`. */
export async function serve(at: string, isReady: () => boolean, registry: Registry): Promise<Server> {
  const workerData: ProbeSettings = listenAddress(at);
  const worker = new Worker(createRequire(import.meta.url).resolve("#probes"), { workerData });
  const [address] = await once(worker, "message").catch((error: Error) =>
    Promise.reject(fault(`cannot listen at ${at}: ${error.message}`)),
  );
  worker.on("message", async (reply: MessagePort) => {
    reply.postMessage({ contentType: registry.contentType, text: await registry.metrics() } satisfies MetricsAnswer);
  });
  const pulse = setInterval(() => worker.postMessage({ isReady: isReady() } satisfies Pulse), PULSE_MS);
  const close = (): void => {
    clearInterval(pulse);
    worker.terminate();
  };
  return { address, close };
}
