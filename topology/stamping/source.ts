import { digest } from "../../support/digest.ts";
import type { Blueprint } from "../fleet/blueprint.ts";
import type { Fleet } from "../fleet/fleet.ts";
import type { Workload } from "../fleet/layers.ts";

/**
 * A digest of all that the fleet says a workload is: its layers, classes and types, and its blueprints' files. It leaves
 * out the inventory and the selector, so it names a change whichever clusters come and go.
 */
export function sourceDigest({ spec }: Workload, blueprints: readonly Blueprint[], { classes, types }: Fleet): string {
  const classSpecs = [spec, ...(spec.overrides ?? [])].flatMap((layer) => classes.get(layer.class ?? "")?.spec ?? []);
  const typeNames = [...classSpecs.map(({ type }) => type), ...blueprints.map((each) => each.spec.implements)];
  const parts = [
    { ...spec, clusters: undefined },
    // Only the controller reads where a class's file lives.
    ...classSpecs.map((each) => ({ ...each, source: undefined })),
    ...typeNames.map((name) => types.get(name ?? "")?.spec),
    ...blueprints.map((each) => each.digest),
  ];
  return digest([...new Set(parts.map((each) => JSON.stringify(each)))].sort().join("\n"), 16);
}
