import { constants, gzipSync } from "node:zlib";
import * as z from "zod";
import { contentDigest } from "../../support/digest.ts";
import { lazyLibrary } from "../../support/lazy.ts";
import type { RecordedManifest } from "../../topology/records/devices.ts";
import { API, BUNDLE_TYPE, MANIFEST_PATH } from "../margo/api.ts";

const tar = lazyLibrary<typeof import("tar")>("tar");
const BLOCK = 512;

const documentSchema = z.object({ id: z.string(), digest: z.string(), text: z.string() });

export const manifestSchema = z.object({
  version: z.int(),
  /** Of the list of deployments, whatever the version. */
  digest: z.string(),
  clusters: z.array(z.string()),
  documents: z.array(documentSchema),
  bundleDigest: z.string().optional(),
  body: z.string(),
  bodyDigest: z.string(),
});

/** A client's desired state at one version, ready to be sent. */
export type Manifest = z.infer<typeof manifestSchema>;
export type Document = z.infer<typeof documentSchema>;

export function listDigest(documents: readonly Document[]): string {
  return contentDigest(documents.map(({ id, digest }) => `${id} ${digest}\n`).join(""));
}

/** The same version and documents give the same bytes on every replica. */
export function buildManifest(recorded: RecordedManifest, documents: readonly Document[]): Manifest {
  const archive = documents.length > 0 ? bundleOf(documents) : undefined;
  const bundleDigest = archive && contentDigest(archive);
  const body = JSON.stringify({
    manifestVersion: recorded.version,
    bundle: archive
      ? {
          mediaType: BUNDLE_TYPE,
          digest: bundleDigest,
          sizeBytes: archive.length,
          url: `${API}/bundles/${bundleDigest}`,
        }
      : null,
    deployments: documents.map(({ id, digest, text }) => ({
      deploymentId: id,
      digest,
      sizeBytes: Buffer.byteLength(text),
      url: `${MANIFEST_PATH}/${id}/${digest}`,
    })),
  });
  const kept = documents.map(({ id, digest, text }) => ({ id, digest, text }));
  return { ...recorded, documents: kept, bundleDigest, body, bodyDigest: contentDigest(body) };
}

export function bundleOf(documents: readonly Document[]): Buffer {
  const blocks = documents.flatMap(({ id, text }) => {
    const [header, content] = [Buffer.alloc(BLOCK), Buffer.from(text)];
    const entry = { path: `${id}.yaml`, type: "File", mode: 0o644, size: content.length, mtime: new Date(0) } as const;
    new (tar().Header)({ ...entry, uid: 0, gid: 0 }).encode(header);
    return [header, content, Buffer.alloc((BLOCK - (content.length % BLOCK)) % BLOCK)];
  });
  // zlib's usual search for repeats differs between processors and releases, and so would the digest. Run lengths do not.
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]), { strategy: constants.Z_RLE });
}
