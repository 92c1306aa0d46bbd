import * as z from "zod";
import { once } from "../../support/collections.ts";
import { CONTENT_DIGEST, contentDigest } from "../../support/digest.ts";
import { download, type HttpAnswer, type HttpCall, isLoopback, parseJson, refusal, send } from "../../support/http.ts";
import { fault, Unreachable } from "../../support/problem.ts";
import { describeOciReference, type OciReference } from "../../topology/schema/oci.ts";
import type { RegistryAccess } from "./credentials.ts";

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";
/** What registries take at most for a manifest. It is ample for a token or a page of tags too. */
const MAX_DOCUMENT_BYTES = 4 << 20;
const MAX_TAG_PAGES = 100;

const layerSchema = z.object({
  mediaType: z.string(),
  digest: z.string().regex(CONTENT_DIGEST),
  size: z.int().min(0),
  annotations: z.record(z.string(), z.string()).optional(),
});
const manifestSchema = z.object({ layers: z.array(layerSchema) });
const tokenSchema = z.object({ token: z.string().optional(), access_token: z.string().optional() });
const tagsSchema = z.object({ tags: z.array(z.string()).nullish() });

export type Layer = z.infer<typeof layerSchema>;

/** Reads one repository of an OCI registry. Whatever it gives has been checked against its digest. */
export class Registry {
  readonly #reference: OciReference;
  readonly #access: RegistryAccess;
  readonly #login = once(() => this.#access.login(this.#reference.host));
  #base: URL;
  #authorization: string | undefined;

  constructor({ host, repository }: OciReference, access: RegistryAccess) {
    this.#reference = { host, repository };
    this.#access = access;
    this.#base = new URL(`https://${host === "docker.io" ? "registry-1.docker.io" : host}/v2/${repository}/`);
  }

  async manifest({ tag, digest }: Pick<OciReference, "tag" | "digest">): Promise<Buffer> {
    const name = describeOciReference({ ...this.#reference, tag, digest });
    const { body } = await this.#get(`manifests/${digest ?? tag}`, name);
    return digest ? verified(body, digest, name) : body;
  }

  async blob({ digest, size }: Layer): Promise<Buffer> {
    const name = describeOciReference({ ...this.#reference, digest });
    return verified((await this.#get(`blobs/${digest}`, name, size + MAX_DOCUMENT_BYTES)).body, digest, name);
  }

  async tags(): Promise<string[]> {
    const name = describeOciReference(this.#reference);
    const tags: string[] = [];
    let query: string | undefined = "";
    for (let page = 0; query !== undefined; page++) {
      if (page >= MAX_TAG_PAGES) throw fault(`${name} has too many tags to list; name one`);
      const { body, headers }: HttpAnswer = await this.#get(`tags/list${query}`, name);
      tags.push(...(tagsSchema.safeParse(parseJson(body)).data?.tags ?? []));
      query = /<[^?>]*(\?[^>]*)>; *rel="?next/.exec(String(headers.link))?.[1];
    }
    return tags;
  }

  /** `name` is what messages call the thing that is asked for. */
  async #get(path: string, name: string, maxBytes = MAX_DOCUMENT_BYTES): Promise<HttpAnswer> {
    let answer = await this.#request(path, maxBytes);
    if (answer.status === 401) {
      this.#authorization = await this.#answerChallenge(answer.headers["www-authenticate"] ?? "");
      answer = await this.#request(path, maxBytes);
    }
    if (answer.status === 200) return answer;
    if (answer.status === 401 || answer.status === 403)
      throw fault(`the registry does not let this user read ${name}; check the name and the credentials`);
    throw refusal(
      answer,
      answer.status === 404 ? `there is no ${name}` : `the registry answered ${answer.status} for ${name}`,
    );
  }

  async #request(path: string, maxBytes: number): Promise<HttpAnswer> {
    const headers = { Accept: MANIFEST, ...(this.#authorization && { Authorization: this.#authorization }) };
    const base = this.#base;
    try {
      return await download(new URL(path, base), { headers, maxBytes, ca: this.#access.certificateAuthority });
    } catch (error) {
      // As for Docker, a registry on this machine need not speak TLS.
      const isPlain = error instanceof Unreachable && error.message.includes("EPROTO");
      if (!isPlain || !isLoopback(base) || base.protocol === "http:") throw error;
      this.#base = new URL(base.href.replace("https:", "http:"));
      return this.#request(path, maxBytes);
    }
  }

  /** The Authorization header that a challenge asks for; undefined if there is none to be had. */
  async #answerChallenge(challenge: string): Promise<string | undefined> {
    const { username = "", password, identityToken } = await this.#login();
    const basic = password ? `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` : undefined;
    if (!/^bearer /i.test(challenge)) return basic;

    const field = (key: string): string => new RegExp(`${key}="([^"]*)"`, "i").exec(challenge)?.[1] ?? "";
    const realm = URL.parse(field("realm"));
    if (!realm || (realm.protocol !== "https:" && !(isLoopback(realm) && isLoopback(this.#base))))
      throw fault(`${this.#reference.host} sends its users to log in at a place that is not secure`);
    const wanted = { service: field("service"), scope: `repository:${this.#reference.repository}:pull` };
    const call: HttpCall = { maxBytes: MAX_DOCUMENT_BYTES, ca: this.#access.certificateAuthority };
    const answer = identityToken
      ? await send(realm, { ...call, ...refreshRequest(identityToken, wanted) })
      : await download(withQuery(realm, wanted), { ...call, headers: basic ? { Authorization: basic } : {} });
    if (answer.status > 403) throw refusal(answer, `${realm.host} answered ${answer.status} for a token`);
    const { data } = tokenSchema.safeParse(parseJson(answer.body));
    const token = data?.token ?? data?.access_token;
    return token && `Bearer ${token}`;
  }
}

export function layersOf(manifest: Buffer, reference: OciReference): Layer[] {
  const { data } = manifestSchema.safeParse(parseJson(manifest));
  if (!data) throw fault(`${describeOciReference(reference)} is not an OCI artifact whose layers have SHA-256 digests`);
  return data.layers;
}

function verified(content: Buffer, digest: string, name: string): Buffer {
  if (contentDigest(content) !== digest) throw fault(`what the registry sent for ${name} does not have that digest`);
  return content;
}

function withQuery(url: URL, query: Readonly<Record<string, string>>): URL {
  return new URL(`?${new URLSearchParams([...url.searchParams, ...Object.entries(query)])}`, url);
}

function refreshRequest(token: string, wanted: Readonly<Record<string, string>>): Partial<HttpCall> {
  const form = { ...wanted, grant_type: "refresh_token", refresh_token: token, client_id: "topovar" };
  return {
    method: "POST",
    headers: { "Content-Type": "application/x-www-form-urlencoded" },
    body: String(new URLSearchParams(form)),
  };
}
