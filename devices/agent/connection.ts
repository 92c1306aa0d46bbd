import type { PeerCertificate } from "node:tls";
import * as z from "zod";
import { type HttpAnswer, type HttpCall, parseJson, send } from "../../support/http.ts";
import { fault } from "../../support/problem.ts";
import { count, shorten } from "../../support/wording.ts";
import { MAX_DEPLOYMENT_BYTES } from "../margo/api.ts";
import { type Identity, type IdentityFiles, margoIdOf, readIdentity } from "../margo/identity.ts";

const MAX_PAUSE_MS = 24 * 3_600_000;
const problemSchema = z.object({ title: z.string().optional(), detail: z.string().optional() });

/** Calls to a Margo server over mutual TLS. The server is known by its SPIFFE id, and not by its host name. */
export class Connection {
  identity: Identity;
  readonly #base: URL;
  readonly #files: IdentityFiles;
  #pausedUntil = 0;

  constructor(url: string, files: IdentityFiles) {
    const base = URL.parse(url);
    if (base?.protocol !== "https:") throw fault(`--server takes an https:// URL, but is "${url}"`);
    this.#base = base;
    this.#files = files;
    this.identity = readIdentity(files, "client");
  }

  /** Takes up certificates that have been renewed. */
  reload(): void {
    this.identity = readIdentity(this.#files, "client");
  }

  /** `path` may be a URL that the server has given, but must lead to that server. */
  async call(path: string, call: Partial<HttpCall> = {}): Promise<HttpAnswer> {
    const url = URL.parse(this.#withPrefix(path), this.#base.href);
    if (url?.origin !== this.#base.origin)
      throw fault(`the server names a place that is not its own: ${shorten(path, 200)}`);
    const seconds = Math.ceil((this.#pausedUntil - performance.now()) / 1000);
    if (seconds > 0) throw fault(`the server has asked not to be called for ${count(seconds, "more second")}`);
    const { tls, server } = this.identity;
    const checkServerIdentity = (_: string, certificate: PeerCertificate): Error | undefined => {
      const id = margoIdOf(certificate);
      return id?.server === server && !id.client ? undefined : new Error(`its certificate is not that of ${server}`);
    };
    // A resumed TLS session would skip the check of the server's id. `agent: false` makes Node start a new one each time.
    const answer = await send(url, {
      maxBytes: MAX_DEPLOYMENT_BYTES,
      ...call,
      ...tls,
      checkServerIdentity,
      agent: false,
    });
    if (answer.status >= 400) this.#pausedUntil = performance.now() + Math.min(MAX_PAUSE_MS, retryAfterMs(answer));
    return answer;
  }

  /** A server behind a prefix may give its paths with that prefix or without. */
  #withPrefix(path: string): string {
    return path.startsWith("/api/") ? this.#base.pathname.replace(/\/$/, "") + path : path;
  }
}

export function describeAnswer({ status, body }: HttpAnswer): string {
  const { title, detail = title } = problemSchema.safeParse(parseJson(body)).data ?? {};
  return `the server answered ${status}${detail ? `: ${shorten(detail, 500)}` : ""}`;
}

/** The header has either seconds or a date. */
function retryAfterMs({ headers: { "retry-after": written = "" } }: HttpAnswer): number {
  return (/^\d+$/.test(written) ? Number(written) * 1000 : Date.parse(written) - Date.now()) || 0;
}
