import { once } from "node:events";
import { type Agent, type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { text } from "node:stream/consumers";
import type { KubeConfig } from "@kubernetes/client-node";
import { Fault, fault } from "../../support/problem.ts";

const TIMEOUT_MS = 30_000;

/** The API server said no. */
export class ApiError extends Fault {
  readonly status: number;

  constructor(status: number, message: string) {
    super([{ message: `the API server answered ${status}: ${message}` }]);
    this.status = status;
  }
}

export interface ApiCall {
  readonly method?: "GET" | "POST" | "PUT" | "PATCH";
  readonly body?: unknown;
  readonly signal?: AbortSignal | undefined;
}

/** The library takes 0.4 s to load, so it is imported only here. */
export async function newKubeConfig(): Promise<KubeConfig> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  return new KubeConfig();
}

export function resourcePath(apiVersion: string, plural: string, namespace?: string, name?: string): string {
  const root = apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  return `${root}${namespace ? `/namespaces/${namespace}` : ""}/${plural}${name ? `/${encodeURIComponent(name)}` : ""}`;
}

/** Plain JSON calls to one API server, with the library's authentication. Every call has a time limit. */
export class Api {
  readonly #config: KubeConfig;
  #agent: Agent | undefined;
  #certificate: unknown;

  constructor(config: KubeConfig) {
    this.#config = config;
  }

  async call<T>(path: string, call: ApiCall = {}): Promise<T> {
    const response = await this.open(path, { ...call, signal: call.signal ?? AbortSignal.timeout(TIMEOUT_MS) });
    return text(response).then(JSON.parse).catch(unreachable);
  }

  /** Undefined if there is no such object. */
  find<T>(path: string, call: ApiCall = {}): Promise<T | undefined> {
    return this.call<T>(path, call).catch((error) =>
      error instanceof ApiError && error.status === 404 ? undefined : Promise.reject(error),
    );
  }

  /** The response, before its body is read. A PATCH is a JSON merge patch. */
  async open(path: string, { method = "GET", body, signal }: ApiCall): Promise<IncomingMessage> {
    const server = this.#config.getCurrentCluster()?.server;
    if (!server) throw fault("the kubeconfig names no cluster");
    const options: RequestOptions = {
      method,
      signal,
      headers: { "Content-Type": method === "PATCH" ? "application/merge-patch+json" : "application/json" },
    };
    await this.#config.applyToHTTPSOptions(options).catch(unreachable);
    // The library makes an agent for each call, which would cost a TLS handshake each time.
    if (!this.#agent || String(options.cert) !== this.#certificate) {
      [this.#agent, this.#certificate] = [
        Object.assign(options.agent as Agent, { keepAlive: true }),
        String(options.cert),
      ];
    }
    const send = server.startsWith("http:") ? plainRequest : secureRequest;
    const request = send(server.replace(/\/$/, "") + path, { ...options, agent: this.#agent }).end(
      body === undefined ? undefined : JSON.stringify(body),
    );
    const [response] = (await once(request, "response").catch(unreachable)) as [IncomingMessage];
    request.on("error", () => {});
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const answer = await text(response).catch(() => "");
    throw new ApiError(
      status,
      /"message":"((?:\\.|[^"\\])*)"/.exec(answer)?.[1]?.replaceAll('\\"', '"') ?? response.statusMessage ?? "",
    );
  }

  close(): void {
    this.#agent?.destroy();
  }
}

function unreachable(error: Error & { code?: string }): never {
  throw fault(
    `cannot reach the API server (${error.name === "AbortError" ? "it did not answer in time" : (error.code ?? error.message)})`,
  );
}
