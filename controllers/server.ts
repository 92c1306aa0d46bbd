import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";
import { fault } from "../support/problem.ts";

/** Serves `/healthz`, `/readyz` and `/metrics` at `HOST:PORT`, or on every address at `:PORT`. */
export async function serve(address: string, isReady: () => boolean, registry: Registry): Promise<Server> {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(address) ?? [];
  if (!port || Number(port) > 65_535) throw fault(`--listen takes HOST:PORT or :PORT, but is "${address}"`);
  const server = createServer(async ({ url }, response) => {
    if (url === "/metrics") response.setHeader("Content-Type", registry.contentType).end(await registry.metrics());
    else if (url === "/healthz" || (url === "/readyz" && isReady())) response.end("ok\n");
    else response.writeHead(url === "/readyz" ? 503 : 404).end();
  });
  await once(server.listen(Number(port), host || undefined), "listening");
  return server;
}
