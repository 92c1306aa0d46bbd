// A thread of its own that serves the probes, so that they answer however long the controller's thread is kept busy.
import { once } from "node:events";
import { createServer } from "node:http";
import { MessageChannel, type MessagePort, parentPort, workerData } from "node:worker_threads";

export interface ProbeSettings {
  readonly host: string | undefined;
  readonly port: number;
}

/** What the controller's thread sends several times a second. */
export interface Pulse {
  readonly isReady: boolean;
}

export interface MetricsAnswer {
  readonly contentType: string;
  readonly text: string;
}

/** No input within the limits keeps the thread this long, so it has hung, and a restart is the cure. */
const HUNG_MS = 10 * 60_000;

const controller = parentPort as MessagePort;
let last = { isReady: false, at: performance.now() };
controller.on("message", ({ isReady }: Pulse) => {
  last = { isReady, at: performance.now() };
});

async function metrics(): Promise<MetricsAnswer> {
  const { port1, port2 } = new MessageChannel();
  controller.postMessage(port2, [port2]);
  const [answer] = await once(port1, "message");
  port1.close();
  return answer;
}

const server = createServer(async ({ url }, response) => {
  const isAlive = performance.now() - last.at < HUNG_MS;
  if (url === "/metrics") {
    const { contentType, text } = await metrics();
    response.setHeader("Content-Type", contentType).end(text);
  } else if (url !== "/healthz" && url !== "/readyz") response.writeHead(404).end();
  else if (isAlive && (url === "/healthz" || last.isReady)) response.end("ok\n");
  else response.writeHead(503).end();
});
const { host, port } = workerData as ProbeSettings;
server.listen(port, host, () => controller.postMessage(server.address()));
