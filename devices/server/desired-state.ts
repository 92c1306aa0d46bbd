import type { IncomingMessage } from "node:http";
import { BUNDLE_TYPE, DEPLOYMENT_TYPE, MANIFEST_TYPE } from "../margo/api.ts";
import { type Call, lookUp } from "./call.ts";
import { bundleOf, type Document, type Manifest } from "./manifest.ts";
import { formatAdvice } from "./next-manifest.ts";
import { ApiProblem } from "./problems.ts";

const IMMUTABLE = "private, max-age=31536000, immutable";

/** Whether this is the usual poll, by a device that already has the manifest. */
export function isUpToDate(request: IncomingMessage, manifest: Manifest | undefined): manifest is Manifest {
  return manifest !== undefined && hasCopy(request, manifest.bodyDigest) && takesManifest(request);
}

export function manifestHeaders({ bodyDigest }: Manifest): Record<string, string> {
  return { ETag: `"${bodyDigest}"`, "Cache-Control": "private" };
}

export async function getManifest({ request, response, client, clusters, catchUp }: Call): Promise<void> {
  if (!takesManifest(request))
    throw new ApiProblem("server-cannot-generate-response", `The manifest is ${MANIFEST_TYPE}.`);
  // Another replica may have given this device a later version, and it must never be sent an earlier one.
  if (!isUpToDate(request, client.manifest)) await catchUp();
  const { manifest } = client;
  // Other causes name repositories and files, which are for the operator's log.
  const advice = clusters.map(formatAdvice).find(Boolean);
  if (!manifest) throw new ApiProblem("unavailable", advice ?? "There is no manifest yet; the server's log says why.");
  if (hasCopy(request, manifest.bodyDigest)) response.writeHead(304, manifestHeaders(manifest)).end();
  else send(response, { ...manifestHeaders(manifest), "Content-Type": MANIFEST_TYPE }, manifest.body);
}

export async function getDeployment(call: Call, id: string, digest: string): Promise<void> {
  const isWanted = (each: Document): boolean => each.id === id && each.digest === digest;
  const found = await lookUp(call, () =>
    call.client.findManifest(({ documents }) => documents.some(isWanted))?.documents.find(isWanted),
  );
  if (!found) throw new ApiProblem("deployment-not-found", "This client has no such deployment with this digest.");
  sendContent(call, digest, DEPLOYMENT_TYPE, () => found.text);
}

export async function getBundle(call: Call, digest: string): Promise<void> {
  const found = await lookUp(call, () => call.client.findManifest(({ bundleDigest }) => bundleDigest === digest));
  if (!found) throw new ApiProblem("invalid-bundle", "This client has no bundle with this digest.");
  sendContent(call, digest, BUNDLE_TYPE, () => bundleOf(found.documents));
}

function sendContent({ request, response }: Call, digest: string, type: string, content: () => string | Buffer): void {
  const headers = { ETag: `"${digest}"`, "Cache-Control": IMMUTABLE, Vary: "Accept-Encoding" };
  if (hasCopy(request, digest)) response.writeHead(304, headers).end();
  else send(response, { ...headers, "Content-Type": type }, content());
}

function send(response: Call["response"], headers: Readonly<Record<string, string>>, body: string | Buffer): void {
  response.writeHead(200, { ...headers, "Content-Length": Buffer.byteLength(body) }).end(body);
}

/** The header may list several tags, and a proxy may have made them weak. */
function hasCopy({ headers }: IncomingMessage, digest: string): boolean {
  const tags = headers["if-none-match"];
  return tags !== undefined && (tags === "*" || tags.includes(digest));
}

function takesManifest({ headers: { accept } }: IncomingMessage): boolean {
  if (!accept || accept === MANIFEST_TYPE) return true;
  return accept.split(",").some((range) => {
    const [type = "", ...parameters] = range
      .toLowerCase()
      .split(";")
      .map((part) => part.trim());
    return (
      [MANIFEST_TYPE, "application/*", "*/*"].includes(type) && !parameters.some((each) => /^q=0(?:\.0*)?$/.test(each))
    );
  });
}
