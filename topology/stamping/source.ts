import { canonicalJson } from "../../functions/yaml/value.ts";
import { distinctSorted } from "../../support/collections.ts";
import { digest } from "../../support/digest.ts";
import type { Blueprint } from "../fleet/blueprint.ts";
import type { Fleet } from "../fleet/fleet.ts";
import type { Layer, Workload } from "../fleet/layers.ts";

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
  return digest(distinctSorted(parts.map(textOf)).join("\n"), 16);
}

/**
 * A digest for the blueprint, and one for each layer that applies to a cluster. They tell which parts of the source a
 * cluster has been given, whatever its own facts made of them.
 */
export function layerDigests(blueprint: Blueprint, layers: readonly Layer[]): string[] {
  const effectOf = ({ spec }: Layer): string =>
    textOf(Object.fromEntries(Object.entries(spec).filter(([field]) => !NOT_OF_THE_LAYER.includes(field))));
  return [blueprint.digest, ...layers.map(effectOf)].map((text) => digest(text, 12));
}

/** Fields that say where a layer applies or what it is called, and those that hold other layers. */
const NOT_OF_THE_LAYER = ["clusters", "name", "formerNames", "source", "overrides", "vendors"];

/** The API server sorts keys and a file does not, yet the controller and the CLI must agree. */
function textOf(part: unknown): string {
  return canonicalJson(JSON.parse(JSON.stringify(part ?? null)));
}
