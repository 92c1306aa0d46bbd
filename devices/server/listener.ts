import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { listenAddress } from "../../support/http.ts";
import { fault } from "../../support/problem.ts";
import { type Identity, type IdentityFiles, margoIdOf, readIdentity } from "../margo/identity.ts";
import type { Answer } from "./routes.ts";

/** A certificate is checked only when its connection is made. */
const MAX_CONNECTION_MS = 3_600_000;
const TIMEOUTS = { handshakeTimeout: 20_000, headersTimeout: 20_000, requestTimeout: 60_000 };

/** The server's end of mutual TLS. Only clients of its own SPIFFE id get as far as a request. */
export class Listener {
  readonly #files: IdentityFiles;
  readonly #server: Server;
  readonly #clientIds = new WeakMap<Socket, string>();
  #identity: Identity;

  constructor(files: IdentityFiles, answer: Answer) {
    this.#files = files;
    this.#identity = readIdentity(files, "server");
    this.#server = createServer({ ...this.#identity.tls, ...TIMEOUTS, requestCert: true, rejectUnauthorized: true });
    this.#server.prependListener("secureConnection", (socket) => this.#identify(socket));
    this.#server.on("request", (request, response) => {
      const id = this.#clientIds.get(request.socket);
      if (id !== undefined) answer(id, request, response);
    });
  }

  async listen(at: string): Promise<AddressInfo> {
    await once(this.#server.listen({ ...listenAddress(at), backlog: 4096 }), "listening").catch((error: Error) => {
      throw fault(`cannot listen at ${at}: ${error.message}`);
    });
    return this.#server.address() as AddressInfo;
  }

  /** Takes up the files as they are now. True if they have changed; if they do not fit, it throws and changes nothing. */
  reload(): boolean {
    const [old, next] = [this.#identity, readIdentity(this.#files, "server")];
    if (isDeepStrictEqual(old, next)) return false;
    this.#identity = next;
    this.#server.setSecureContext(next.tls);
    // Those that were let in on an authority that has gone must show their certificates again.
    if (old.server !== next.server || !isDeepStrictEqual(old.tls.ca, next.tls.ca)) this.#server.closeAllConnections();
    return true;
  }

  close(): void {
    this.#server.close();
  }

  #identify(socket: TLSSocket): void {
    // In Node 20, getPeerX509Certificate leaks 5 kB at each call.
    const certificate = socket.getPeerCertificate();
    const id = margoIdOf(certificate);
    const lifeMs = Math.min(MAX_CONNECTION_MS, Date.parse(certificate.valid_to) - Date.now());
    if (!id?.client || id.server !== this.#identity.server || !(lifeMs > 0)) {
      socket.destroy();
      return;
    }
    this.#clientIds.set(socket, id.client);
    const timer = setTimeout(() => socket.destroy(), lifeMs).unref();
    socket.once("close", () => clearTimeout(timer));
  }
}
