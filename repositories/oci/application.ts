import { mkdirSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { MAX_PACKAGE_BYTES } from "../../functions/pipeline/package-files.ts";
import { contentDigest } from "../../support/digest.ts";
import { writeDurably } from "../../support/files.ts";
import { fault } from "../../support/problem.ts";
import { describeOciReference, type OciReference } from "../../topology/schema/oci.ts";
import type { RegistryAccess } from "./credentials.ts";
import { type Layer, layersOf, Registry } from "./registry.ts";

const DESCRIPTION = "application/vnd.margo.app.description.v1+yaml";
const TITLE = "org.opencontainers.image.title";
const MAX_FILES = 1000;

/** A Margo application package in a registry. What has been pulled once is kept in the cache, by its digest. */
export class ApplicationPackage {
  readonly #reference: OciReference;
  readonly #registry: Registry;
  readonly #cache: string;

  constructor(reference: OciReference, access: RegistryAccess, cacheDirectory: string) {
    this.#reference = reference;
    this.#registry = new Registry(reference, access);
    this.#cache = join(cacheDirectory, "oci");
  }

  /** The digest of the manifest that the reference names now. */
  async resolve(): Promise<string> {
    if (this.#reference.digest) return this.#reference.digest;
    const manifest = await this.#registry.manifest(this.#reference);
    const digest = contentDigest(manifest);
    await this.#cached(digest, async () => manifest);
    return digest;
  }

  /** Writes the files of the package with this digest into an empty folder. */
  async pull(digest: string, folder: string): Promise<void> {
    const name = describeOciReference(this.#reference);
    const layers = layersOf(await this.#cached(digest, () => this.#registry.manifest({ digest })), this.#reference);
    if (layers.length > MAX_FILES || layers.reduce((sum, { size }) => sum + size, 0) > MAX_PACKAGE_BYTES)
      throw fault(`${name} is too large: a package may hold ${MAX_FILES} files and ${MAX_PACKAGE_BYTES >> 20} MiB`);
    const files = layers.flatMap((layer) => {
      const path = pathOf(layer, name);
      return path ? { path, layer } : [];
    });
    if (files.filter(({ path }) => path === "margo.yaml").length !== 1)
      throw fault(`${name} is not a Margo application package, which has one layer of the type ${DESCRIPTION}`);
    for (const { path, layer } of files) {
      const content = await this.#cached(layer.digest, () => this.#registry.blob(layer));
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content);
    }
  }

  /** A file in the cache that is damaged counts as missing. */
  async #cached(digest: string, fetch: () => Promise<Buffer>): Promise<Buffer> {
    const file = join(this.#cache, digest.replace(":", "-"));
    const kept = await readFile(file).catch(() => undefined);
    if (kept && contentDigest(kept) === digest) return kept;
    const content = await fetch();
    await writeDurably(file, content);
    return content;
  }
}

/** Undefined for a layer that is no file. */
function pathOf({ mediaType, annotations }: Layer, name: string): string | undefined {
  if (mediaType === DESCRIPTION) return "margo.yaml";
  const title = annotations?.[TITLE];
  if (title && /^\/|(?:^|\/)\.\.(?:\/|$)|[\\\p{Cc}]/u.test(title))
    throw fault(`${name} has a file named ${JSON.stringify(title)}, which leads out of the package`);
  return title && posix.normalize(title);
}
