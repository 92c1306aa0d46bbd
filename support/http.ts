import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { Fault, fault, Unreachable } from "./problem.ts";

const SILENCE_MS = 30_000;
/** Enough for a large package over a slow link. */
const TOTAL_MS = 30 * 60_000;
const MAX_REDIRECTS = 5;

/** Node's `fetch` is not used, since it takes neither a client certificate nor a private authority. */
export interface HttpCall extends Omit<RequestOptions, "headers"> {
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
  /** A larger answer is refused. */
  readonly maxBytes: number;
}

export interface HttpAnswer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** Makes one request. Any status is an answer; it throws `Unreachable` if none comes. */
export async function send(url: URL, { body, maxBytes, ...options }: HttpCall): Promise<HttpAnswer> {
  try {
    const open = url.protocol === "http:" ? plainRequest : secureRequest;
    const request = open(url, { timeout: SILENCE_MS, ...options });
    const giveUp = (): void => void request.destroy(new Error("it did not answer in time"));
    const timer = setTimeout(giveUp, TOTAL_MS).unref();
    request
      .on("timeout", giveUp)
      .on("error", () => {})
      .on("close", () => clearTimeout(timer));
    const [response] = (await once(request.end(body), "response")) as [IncomingMessage];
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response) {
      size += chunk.length;
      if (size > maxBytes) throw fault(`${url.host} sent more than the ${maxBytes} bytes that are allowed`);
      chunks.push(chunk);
    }
    return { status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) };
  } catch (error) {
    if (error instanceof Fault) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    throw unreachable(`cannot reach ${url.host} (${code ?? message})`);
  }
}

/** The same, following redirects. Credentials go to the first host alone. */
export async function download(url: URL, call: HttpCall, redirects = 0): Promise<HttpAnswer> {
  const answer = await send(url, call);
  const { location } = answer.headers;
  if (answer.status < 300 || answer.status > 399 || !location) return answer;
  const next = URL.parse(location, url.href);
  if (!next || redirects >= MAX_REDIRECTS || (next.protocol !== "https:" && next.protocol !== url.protocol))
    throw fault(`${url.host} redirects too often, or to a place that is not secure`);
  const { Authorization: _, ...anonymous } = call.headers ?? {};
  return download(next, next.origin === url.origin ? call : { ...call, headers: anonymous }, redirects + 1);
}

/** The failure for a status that was not wanted. Some say that the server may do better later. */
export function refusal({ status }: Pick<HttpAnswer, "status">, message: string): Fault {
  return status === 408 || status === 429 || status >= 500 ? unreachable(message) : fault(message);
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(hostname);
}

/** Reads `HOST:PORT`, or `:PORT` for every address. */
export function listenAddress(written: string): { host: string | undefined; port: number } {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(written) ?? [];
  if (!port || Number(port) > 65_535) throw fault(`--listen takes HOST:PORT or :PORT, but is "${written}"`);
  return { host: host || undefined, port: Number(port) };
}

/** Undefined if it is not JSON. */
export function parseJson(text: string | Buffer): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    return undefined;
  }
}

function unreachable(message: string): Unreachable {
  return new Unreachable([{ message, isTransient: true }]);
}
