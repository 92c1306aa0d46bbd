import * as z from "zod";
import { maybe, text } from "../../functions/validation/decode.ts";
import { secretRefSchema } from "./common.ts";

/** A repository in a registry, and perhaps one artifact in it. */
export interface OciReference {
  readonly host: string;
  readonly repository: string;
  readonly tag?: string | undefined;
  readonly digest?: string | undefined;
}

const PART = "[a-z0-9]+(?:[._-]+[a-z0-9]+)*";
const REFERENCE = new RegExp(
  String.raw`^(?:oci://)?([\w.-]+(?::\d+)?)/(${PART}(?:/${PART})*)/?(?::(\w[\w.+-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$`,
);

/** Reads `host/repository:tag@digest`. Undefined if it is not that; no registry is assumed. */
export function parseOciReference(written: string): OciReference | undefined {
  const [, host = "", repository = "", tag, digest] = REFERENCE.exec(written) ?? [];
  if (!/\w[.:]\w|^localhost$/.test(host) || !URL.canParse(`https://${host}`)) return undefined;
  // A tag cannot hold a version's plus sign.
  return { host, repository, tag: tag?.replace("+", "_"), digest };
}

export function describeOciReference({ host, repository, tag, digest }: OciReference): string {
  return `${host}/${repository}${tag ? `:${tag}` : ""}${digest ? `@${digest}` : ""}`;
}

function namesOneArtifact(written: string): boolean {
  const reference = parseOciReference(written);
  return (reference?.tag ?? reference?.digest) !== undefined;
}

export const ociSourceSchema = z.strictObject({
  ref: text(
    z
      .string()
      .refine(
        namesOneArtifact,
        "write a registry, a repository and a tag or digest, as in registry.example.com/apps/shop:1.2.0",
      ),
  ).describe("The registry, the repository, and a tag or a digest."),
  secretRef: maybe(secretRefSchema).describe("The controller's credentials for it. The CLI uses Docker's."),
});
