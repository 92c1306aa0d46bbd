import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Component } from "../../functions/margo/published.ts";
import { DOCKER_ACCESS } from "../../repositories/oci/credentials.ts";
import { layersOf, Registry } from "../../repositories/oci/registry.ts";
import { digest } from "../../support/digest.ts";
import { writeDurably } from "../../support/files.ts";
import { download, refusal } from "../../support/http.ts";
import { fault, rethrow, Unreachable } from "../../support/problem.ts";
import { describeOciReference, parseOciReference } from "../../topology/schema/oci.ts";
import type { Release } from "./installer.ts";
import type { Programs } from "./programs.ts";
import { verifiedContent } from "./signature.ts";

const MAX_PACKAGE_BYTES = 128 << 20;
const MAX_SIGNATURE_BYTES = 1 << 20;
/** Margo does not say where a package's signature is. These are the usual endings of one that lies beside it. */
const SIGNATURE_ENDINGS = [".sig", ".asc"];

/** Fetches and verifies the components' packages, and keeps a copy of each for when the device is offline. */
export class Packages {
  readonly #folder: string;
  readonly #programs: Programs;

  constructor(stateFolder: string, programs: Programs) {
    this.#folder = join(stateFolder, "packages");
    this.#programs = programs;
  }

  /** The file that holds the component's package. `layerType` is its media type in a registry. */
  async fetch(component: Component, layerType: string, { needsRepair }: Release): Promise<string> {
    const file = join(this.#folder, nameOf(component));
    // The tag may have been pushed again since, and a repair must not bring in what no wave has tried.
    if (needsRepair && existsSync(file)) return file;
    const { packageLocation, keyLocation } = component.properties;
    try {
      await writeDurably(
        file,
        await (packageLocation ? this.#download(packageLocation, keyLocation) : pull(component, layerType)),
      );
    } catch (error) {
      if (!(error instanceof Unreachable && existsSync(file))) throw error;
    }
    return file;
  }

  keepOnly(components: readonly Component[]): void {
    const wanted = new Set(components.map(nameOf));
    for (const name of existsSync(this.#folder) ? readdirSync(this.#folder) : [])
      if (!wanted.has(name)) rmSync(join(this.#folder, name), { recursive: true, force: true });
  }

  async #download(location: string, keyLocation: string | undefined): Promise<Buffer> {
    const content = await get(urlOf(location), MAX_PACKAGE_BYTES);
    if (!keyLocation) return content;
    const key = await get(urlOf(keyLocation), MAX_SIGNATURE_BYTES);
    return verifiedContent(
      { content, key, signature: await signatureBeside(urlOf(location)), maxBytes: MAX_PACKAGE_BYTES },
      this.#programs,
      this.#folder,
    );
  }
}

function nameOf({ properties: { repository, revision, packageLocation, keyLocation } }: Component): string {
  return `${digest(JSON.stringify([repository, revision, packageLocation, keyLocation]), 32)}.tgz`;
}

async function pull({ properties: { repository = "", revision } }: Component, layerType: string): Promise<Buffer> {
  const reference =
    repository.startsWith("oci://") && revision ? parseOciReference(`${repository}:${revision}`) : undefined;
  if (!reference) throw fault("it needs an oci:// repository and a revision");
  const registry = new Registry(reference, DOCKER_ACCESS);
  const [layer, another] = layersOf(await registry.manifest(reference), reference).filter(
    ({ mediaType }) => mediaType === layerType,
  );
  const name = describeOciReference(reference);
  if (!layer || another) throw fault(`${name} must have one layer of the type ${layerType}`);
  if (layer.size > MAX_PACKAGE_BYTES) throw fault(`${name} is larger than ${MAX_PACKAGE_BYTES >> 20} MiB`);
  return registry.blob(layer);
}

function urlOf(location: string): URL {
  const url = URL.parse(location);
  if (!url || !/^https?:$/.test(url.protocol))
    throw fault("packageLocation and keyLocation must be http or https URLs");
  return url;
}

async function get(url: URL, maxBytes: number): Promise<Buffer> {
  const answer = await download(url, { maxBytes });
  // The rest of a URL may hold a token.
  if (answer.status !== 200) throw refusal(answer, `${url.host} answered ${answer.status} for ${url.pathname}`);
  return answer.body;
}

async function signatureBeside(url: URL): Promise<Buffer | undefined> {
  for (const ending of SIGNATURE_ENDINGS) {
    const beside = Object.assign(new URL(url), { pathname: url.pathname + ending });
    const signature = await get(beside, MAX_SIGNATURE_BYTES).catch((error) =>
      error instanceof Unreachable ? rethrow(error) : undefined,
    );
    if (signature) return signature;
  }
  return undefined;
}
