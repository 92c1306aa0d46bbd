import type * as z from "zod";
import { gatewayOf, reportedCapabilitiesSchema, statusReportSchema } from "../../functions/margo/reports.ts";
import { isFields } from "../../functions/yaml/value.ts";
import { parseJson } from "../../support/http.ts";
import { fieldName, type Path } from "../../support/problem.ts";
import { type Call, lookUp } from "./call.ts";
import type { Report } from "./inbox.ts";
import { ApiProblem } from "./problems.ts";

const MAX_BODY_BYTES = 64 << 10;
/** How many devices a client may report beyond its Clusters. */
const MAX_OTHER_DEVICES = 100;
const MAX_ERRORS = 20;

export async function postStatus(call: Call, id: string): Promise<void> {
  const {
    deploymentId,
    adoptedManifestVersion: manifestVersion,
    status,
    components,
  } = await readBody(call, statusReportSchema);
  if (deploymentId !== id) throw semanticError("deploymentId", "differs from the one in the path");
  if (!(await lookUp(call, () => call.client.hasDeployment(id))))
    throw await ifSure(call, semanticError("deploymentId", "is not a deployment of this client"));
  const received = { status, components, manifestVersion, reportedAt: new Date().toISOString() };
  await accept(call, { kind: "status", id, received }, call.client.hasStatus(id) ? 200 : 201);
}

export async function putCapabilities(call: Call, id: string): Promise<void> {
  const document = await readBody(call, reportedCapabilitiesSchema);
  if (document.properties.id !== id) throw semanticError("properties.id", "differs from the one in the path");
  const gateway = gatewayOf(id);
  if (gateway && !(await lookUp(call, () => call.client.deviceIds().has(gateway))))
    throw await ifSure(call, new ApiProblem("gateway-not-found", `Report the capabilities of ${gateway} first.`));
  const known = call.client.deviceIds();
  if (!known.has(id) && known.size >= call.clusters.length + MAX_OTHER_DEVICES)
    throw semanticError("properties.id", "is one more device than this client may report; delete another first");
  await accept(call, { kind: "capabilities", id, document }, known.has(id) ? 200 : 201);
}

export async function deleteCapabilities(call: Call, id: string): Promise<void> {
  if (!(await lookUp(call, () => call.client.deviceIds().has(id))))
    throw await ifSure(call, new ApiProblem("device-not-found", "This client has reported no such device."));
  await accept(call, { kind: "capabilities", id }, 204);
}

/** A device does not send a report again once it has been acknowledged, so it is on disk first. */
async function accept({ client, group, response }: Call, report: Report, status: number): Promise<void> {
  await client.inbox.add(report);
  group.syncSoon();
  response.writeHead(status).end();
}

/** A device gives up on a report that is refused, so while its state cannot be read it is told to try again. */
async function ifSure({ catchUp }: Call, problem: ApiProblem): Promise<ApiProblem> {
  return (await catchUp()) ? problem : new ApiProblem("unavailable", "This client's state cannot be read now.");
}

function semanticError(field: string, message: string): ApiProblem {
  return new ApiProblem("semantic-error", `${field} ${message}.`, [{ field, message }]);
}

async function readBody<T>({ request }: Call, schema: z.ZodType<T>): Promise<T> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw new ApiProblem("too-large", `A body may be at most ${MAX_BODY_BYTES} bytes.`);
    chunks.push(chunk);
  }
  const body = parseJson(Buffer.concat(chunks));
  if (!isFields(body)) throw new ApiProblem("invalid-request", "The body must be a JSON object.");
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  const errors = error.issues
    .slice(0, MAX_ERRORS)
    .map(({ path, message }) => ({ field: fieldName(path as Path), message }));
  throw new ApiProblem("semantic-error", "The body does not fit Margo's schema.", errors);
}
