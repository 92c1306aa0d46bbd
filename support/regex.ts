import { memoize } from "./collections.ts";
import { lazyLibrary } from "./lazy.ts";
import { fault } from "./problem.ts";

const re2 = lazyLibrary<typeof import("re2js")>("re2js");

/** The first match in a text, followed by its groups. */
export type Search = (text: string) => readonly string[] | undefined;

/** Compiles a user's pattern, in Go's syntax, to run in linear time. */
export const compileRegex: (pattern: string) => Search = memoize((pattern) => {
  const compiled = compile(pattern);
  // The same texts come back for every cluster.
  return memoize((text) => {
    const matcher = compiled.matcher(text);
    if (!matcher.find()) return undefined;
    return Array.from({ length: matcher.groupCount() + 1 }, (_, group) => matcher.group(group) ?? "");
  }, 16_384);
});

export function escapeRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function compile(pattern: string): import("re2js").RE2JS {
  try {
    return re2().RE2JS.compile(pattern);
  } catch (error) {
    throw fault(`${(error as Error).message}; use RE2 syntax, which has no lookarounds or backreferences`);
  }
}
