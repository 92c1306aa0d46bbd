import { createRequire } from "node:module";
import { once } from "./collections.ts";

/** A heavy library, loaded on first use so that runs without it do not wait for it. */
export function lazyLibrary<Library>(name: string): () => Library {
  return once(() => createRequire(import.meta.url)(name) as Library);
}
