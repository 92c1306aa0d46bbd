import { createHash } from "node:crypto";

/** The first `length` hex digits of the text's SHA-256. */
export function digest(text: string | Uint8Array, length = 64): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}

/** As OCI and Margo name content. */
export function contentDigest(content: string | Uint8Array): string {
  return `sha256:${digest(content)}`;
}

export const CONTENT_DIGEST = /^sha256:[0-9a-f]{64}$/;

/** The id that git gives a file with this text. */
export function blobId(text: string): string {
  return createHash("sha1")
    .update(`blob ${Buffer.byteLength(text)}\0`)
    .update(text)
    .digest("hex");
}
