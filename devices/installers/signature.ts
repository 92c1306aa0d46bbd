import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fault, problemsOf } from "../../support/problem.ts";
import type { Programs } from "./programs.ts";

export interface Signed {
  readonly content: Buffer;
  /** An OpenPGP public key, armoured or not. */
  readonly key: Buffer;
  /** Without one, the content must be a signed message, as `gpg --sign` makes. */
  readonly signature: Buffer | undefined;
  /** The most that a signed message may unpack to. */
  readonly maxBytes: number;
}

/** The content that this key, and no other, has signed. Throws if it has not, or has expired or been revoked. */
export async function verifiedContent(
  { content, key, signature, maxBytes }: Signed,
  programs: Programs,
  scratch: string,
): Promise<Buffer> {
  mkdirSync(scratch, { recursive: true });
  const home = mkdtempSync(join(scratch, "gpg-"));
  const file = (name: string, bytes: Buffer): string => {
    writeFileSync(join(home, name), bytes);
    return join(home, name);
  };
  const gpg = (...args: string[]): Promise<string> =>
    programs.run([
      "gpg",
      "--homedir",
      home,
      "--batch",
      "--no-autostart",
      "--no-auto-key-retrieve",
      "--status-fd=1",
      ...args,
    ]);
  try {
    await gpg("--import", file("key", key));
    const status = signature
      ? await gpg("--verify", file("signature", signature), file("content", content))
      : await gpg(`--max-output=${maxBytes}`, "--output", join(home, "content"), "--decrypt", file("message", content));
    // gpg also succeeds on a message that is not signed at all.
    if (!/^\[GNUPG:\] GOODSIG /m.test(status)) throw fault("no valid key has signed it");
    return readFileSync(join(home, "content"));
  } catch (error) {
    const where = signature ? "" : "; no .sig or .asc file lies beside it";
    throw fault(
      `the package has no good signature by the key at keyLocation (${problemsOf(error)[0]?.message})${where}`,
    );
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
