import { createRequire } from "node:module";
import { once } from "./collections.ts";

/** A heavy library, loaded on first use so that runs without it do not wait for it. The build makes one file of each. */
export function lazyLibrary<Library>(name: string): () => Library {
  return once(() => createRequire(import.meta.url)(`#libraries/${name}`) as Library);
}
