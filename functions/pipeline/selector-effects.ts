import { problem, within } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import type { Resource } from "../krm/resource.ts";
import { identify } from "../krm/resource.ts";
import type { ResourceSelector } from "../krm/selector.ts";
import { compileSelector } from "../krm/selector.ts";
import type { Note } from "./call.ts";
import type { Call } from "./kptfile.ts";

/** For each of a function's selectors and exclusions, a note of whether it matches any of the resources. */
export function selectorEffects({ entry, origin }: Call, name: string): (resources: readonly Resource[]) => Note[] {
  const checks = (["selectors", "exclude"] as const).flatMap((list) =>
    (entry[list] ?? []).map((selector, index) => {
      const matches = compileSelector(selector);
      const matched: Note = { ...problem("", within(origin, list, index)), severity: "info", hasEffect: true };
      return (resources: readonly Resource[]): Note =>
        resources.some(matches)
          ? matched
          : {
              ...matched,
              hasEffect: false,
              message: `${name}: this matches no resource on any cluster${hintFor(selector, resources)}`,
            };
    }),
  );
  return (resources) => checks.map((check) => check(resources));
}

function hintFor(selector: ResourceSelector, resources: readonly Resource[]): string {
  for (const field of ["kind", "name", "namespace"] as const) {
    const wanted = selector[field];
    const present = new Set(wanted ? resources.map(({ node }) => identify(node)[field]).filter(Boolean) : []);
    if (wanted && !present.has(wanted)) return `: none has the ${field} "${wanted}"; ${suggest(wanted, present)}`;
  }
  return "";
}
