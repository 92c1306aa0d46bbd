import type { IncomingMessage, ServerResponse } from "node:http";
import { unescape as decodePercents } from "node:querystring";
import type { Logger } from "pino";
import { own } from "../../functions/yaml/value.ts";
import { once } from "../../support/collections.ts";
import { API, MANIFEST_PATH } from "../margo/api.ts";
import { type Call, syncPatiently } from "./call.ts";
import { getBundle, getDeployment, getManifest, isUpToDate, manifestHeaders } from "./desired-state.ts";
import type { ServedFleet } from "./fleet.ts";
import { ApiProblem, sendProblem } from "./problems.ts";
import type { RateLimit } from "./rate-limit.ts";
import { deleteCapabilities, postStatus, putCapabilities } from "./reports.ts";

type Handler = (call: Call, ...parts: string[]) => Promise<void>;

/** Answers one request of the client with this id. */
export type Answer = (clientId: string, request: IncomingMessage, response: ServerResponse) => void;

const ROUTES: readonly [path: RegExp, Readonly<Record<string, Handler>>][] = [
  [/^\/deployments$/, { GET: getManifest }],
  [/^\/deployments\/([^/]+)\/status$/, { POST: postStatus }],
  [/^\/deployments\/([^/]+)\/([^/]+)$/, { GET: getDeployment }],
  [/^\/bundles\/([^/]+)$/, { GET: getBundle }],
  [/^\/capabilities\/(.+)$/, { PUT: putCapabilities, DELETE: deleteCapabilities }],
];

export function answerFor(fleet: ServedFleet, rateLimit: RateLimit, log: Logger): Answer {
  const answer = async (clientId: string, request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const isKnown = fleet.find(clientId) !== undefined;
    const admitted = fleet.admit(clientId);
    if (!admitted) throw new ApiProblem("not-authorized", `No Cluster has the client id ${clientId}.`);
    const catchUp = once(() => syncPatiently(admitted));
    if (!isKnown) await catchUp();
    await route({ ...admitted, request, response, catchUp });
  };
  return (clientId, request, response) => {
    const known = fleet.find(clientId);
    if (known && !rateLimit.allows(known.client, known.clusters.length))
      return sendProblem(response, new ApiProblem("too-many", "This client makes too many requests."));
    // Nearly every request is a poll that finds nothing new.
    const manifest = known?.client.manifest;
    if (request.url === MANIFEST_PATH && request.method === "GET" && isUpToDate(request, manifest))
      return void response.writeHead(304, manifestHeaders(manifest)).end();
    answer(clientId, request, response).catch((error) => {
      if (error instanceof ApiProblem) return sendProblem(response, error);
      if (request.socket.destroyed) return;
      log.error({ client: clientId, err: error }, "a request failed");
      sendProblem(response, new ApiProblem("bug", "The server's log says what went wrong."));
    });
  };
}

function route(call: Call): Promise<void> {
  const { url = "", method = "" } = call.request;
  // Some clients escape a digest's colon, or the slashes of a child's id.
  const path = url.startsWith(`${API}/`) ? decodePercents(url.slice(API.length).replace(/\?.*/, "")) : "";
  const [pattern, handlers] = ROUTES.find(([each]) => each.test(path)) ?? [];
  if (!pattern || !handlers) throw new ApiProblem("not-found", "Margo's API 1.0.0-rc.3 has no such path.");
  const handler = own(handlers, method);
  if (handler) return handler(call, ...(pattern.exec(path) as string[]).slice(1));
  call.response.setHeader("Allow", Object.keys(handlers).join(", "));
  throw new ApiProblem("wrong-method", `This path does not take ${method}.`);
}
