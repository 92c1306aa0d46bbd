import * as z from "zod";
import { DEPLOYMENT_ID } from "../../functions/margo/published.ts";
import { gatewayOf, type ReportedCapabilities } from "../../functions/margo/reports.ts";
import { CONTENT_DIGEST, contentDigest } from "../../support/digest.ts";
import { parseJson } from "../../support/http.ts";
import { fault, fieldName, type Path } from "../../support/problem.ts";
import { API, MANIFEST_PATH, MANIFEST_TYPE, MAX_DEPLOYMENTS } from "../margo/api.ts";
import { type Connection, describeAnswer } from "./connection.ts";
import type { Desired, News, Source } from "./source.ts";
import type { Document, Position } from "./state.ts";

const entrySchema = z.object({
  deploymentId: z.string().regex(DEPLOYMENT_ID),
  digest: z.string().regex(CONTENT_DIGEST, "only SHA-256 digests are known"),
  url: z.string(),
});
const manifestSchema = z.object({
  manifestVersion: z.string().regex(/^[1-9]\d{0,19}$/),
  deployments: z
    .array(entrySchema)
    .max(MAX_DEPLOYMENTS)
    .refine((all) => new Set(all.map((each) => each.deploymentId)).size === all.length, "an id is listed twice"),
});

/** The server will never take these, so sending them again would only hold up the rest. */
const FINAL_REFUSALS = [400, 413, 422];

/** Any fleet manager that speaks Margo's API 1.0.0-rc.3. */
export class ServerSource implements Source {
  readonly mayListOthers = true;
  readonly #connection: Connection;
  readonly #warn: (message: string) => void;

  constructor(connection: Connection, warn: (message: string) => void) {
    this.#connection = connection;
    this.#warn = warn;
  }

  deviceId(): string | undefined {
    return this.#connection.identity.client;
  }

  async pull(position: Position | undefined, held: readonly Document[]): Promise<Desired | undefined> {
    this.#connection.reload();
    const { server, client } = this.#connection.identity;
    const source = `${server}/client/${client}`;
    const known = position?.source === source ? position : undefined;
    const headers = { Accept: MANIFEST_TYPE, ...(known?.etag && { "If-None-Match": known.etag }) };
    const answer = await this.#connection.call(MANIFEST_PATH, { headers });
    if (answer.status === 304) return undefined;
    if (answer.status !== 200) throw fault(describeAnswer(answer));

    const { manifestVersion: version, deployments: entries } = readManifest(answer.body);
    if (known?.version && BigInt(version) <= BigInt(known.version)) {
      const digestsOf = (all: readonly { digest: string }[]): string => String(all.map(({ digest }) => digest).sort());
      if (version === known.version && digestsOf(entries) === digestsOf(held)) return undefined;
      throw fault(`manifest version ${version} is refused, since this device has had ${known.version}`);
    }
    const deployments = [];
    for (const entry of entries)
      deployments.push({
        ...(held.find(({ digest }) => digest === entry.digest) ?? (await this.#fetch(entry))),
        id: entry.deploymentId,
      });
    return { position: { source, version, etag: answer.headers.etag }, deployments };
  }

  async #fetch({ deploymentId, digest, url }: z.infer<typeof entrySchema>): Promise<Document> {
    const answer = await this.#connection.call(url);
    if (answer.status !== 200) throw fault(`cannot get the deployment ${deploymentId}: ${describeAnswer(answer)}`);
    if (contentDigest(answer.body) !== digest)
      throw fault(`the deployment ${deploymentId} does not have the digest that the manifest gives`);
    return { digest, text: answer.body.toString() };
  }

  readonly report = async ({ position: { version }, capabilities, deviceId, deployments }: News): Promise<void> => {
    for (const each of capabilities ? withGateway(capabilities) : [])
      await this.#send("PUT", `${API}/capabilities/${each.properties.id}`, JSON.stringify(each));
    for (const { id, status } of version ? deployments : []) {
      const rest = JSON.stringify({ deploymentId: id, deviceId, ...status }).slice(1);
      await this.#send("POST", `${MANIFEST_PATH}/${id}/status`, `{"adoptedManifestVersion":${version},${rest}`);
    }
  };

  async #send(method: string, path: string, body: string): Promise<void> {
    const answer = await this.#connection.call(path, { method, body, headers: { "Content-Type": "application/json" } });
    if (FINAL_REFUSALS.includes(answer.status)) this.#warn(`a report to ${path} is dropped: ${describeAnswer(answer)}`);
    else if (answer.status >= 300) throw fault(describeAnswer(answer));
  }
}

function readManifest(body: Buffer): z.infer<typeof manifestSchema> {
  // A version may have 64 bits, more than a number holds.
  const quoted = body.toString().replace(/("manifestVersion"\s*:\s*)(\d+)(?:\.0+)?/, '$1"$2"');
  const { data, error } = manifestSchema.safeParse(parseJson(quoted));
  if (data) return data;
  const [issue] = error.issues;
  throw fault(
    `the server's manifest is not valid: ${fieldName((issue?.path ?? []) as Path) || "its body"}: ${issue?.message}`,
  );
}

/** A server takes a child's capabilities only after its gateway's. */
function withGateway(capabilities: ReportedCapabilities): ReportedCapabilities[] {
  const { id, vendor, modelNumber, serialNumber } = capabilities.properties;
  const gateway = gatewayOf(id);
  return gateway ? [{ properties: { id: gateway, vendor, modelNumber, serialNumber } }, capabilities] : [capabilities];
}
