import { dottedPath, find, updateEverywhere } from "../../functions/krm/field-path.ts";
import {
  AT_END,
  describeResource,
  fileOf,
  identify,
  objectId,
  originIn,
  type Resource,
} from "../../functions/krm/resource.ts";
import { isDeployment } from "../../functions/margo/formats.ts";
import { MASK } from "../../functions/validation/rules.ts";
import { equal } from "../../functions/yaml/equal.ts";
import { printInline } from "../../functions/yaml/print.ts";
import { get, type Node } from "../../functions/yaml/tree.ts";
import { type Location, locate, type Path } from "../../support/problem.ts";
import { isSecret } from "../../topology/inputs/secrets.ts";
import type { CompiledWorkload } from "../../topology/stamping/compiled-workload.ts";
import { DEPLOYMENT } from "../../topology/stamping/output.ts";
import type { Variant } from "../../topology/stamping/stamp.ts";

export interface FieldExplanation {
  readonly resource: string;
  readonly value: string;
  /** The function that set it last, or else `the blueprint`, `a template` or `injection`. */
  readonly setBy: string;
  readonly at: Location | undefined;
}

/** The resources as the blueprint gave them, or as a function left them. */
export interface Stage {
  readonly by: string | undefined;
  readonly at: Location | undefined;
  readonly resources: readonly Resource[];
}

export async function explainField(
  wanted: string,
  { objects, deployment, redactedTwins, compiled }: Variant,
  stages: readonly Stage[],
): Promise<FieldExplanation[]> {
  const twins = await redactedTwins();
  const [, kind, name, field = ""] = /^(?:([A-Z]\w*)(?:\/([^:]+))?:)?(.*)$/s.exec(wanted) ?? [];
  const path = dottedPath(field.replace(/\.?\[(\d+|\*)\]/g, ".$1").replace(/\.?\[/g, ".["));
  // A function may rename a resource, but it keeps its place.
  const placeOf = (each: Resource): string =>
    `${fileOf(each)} ${each.index === AT_END ? identify(each.node).kind : each.index}`;
  return [...objects.values(), ...(deployment ? [deployment] : [])].flatMap((resource) => {
    const identity = identify(resource.node);
    if ((kind ?? identity.kind) !== identity.kind || (name ?? identity.name) !== identity.name) return [];
    const twin = twins?.get(resource === deployment ? DEPLOYMENT : objectId(resource.node));
    const versions = stages.map(({ resources }) => resources.find((each) => placeOf(each) === placeOf(resource)));
    return find(resource.node, path).map((value, position) => {
      const valueIn = (version: Resource | undefined): Node | undefined =>
        version && find(version.node, path)[position];
      const stage = stages[versions.findLastIndex((version) => !equal(valueIn(version), value)) + 1];
      const text = printInline(value);
      const isHidden =
        (isSecret(resource.node) && !/^(?:type|kind|apiVersion|metadata\.(?:name|labels))/.test(field)) ||
        (twin && [twin.node, ...twin.others].some((node) => !node || !equal(find(node, path)[position], value)));
      const setter = stage?.by
        ? { setBy: stage.by, at: stage.at }
        : firstSetter(versions[0] as Resource, valueIn(versions[0]), compiled);
      return {
        resource:
          resource === deployment
            ? describeResource(twin?.node ?? resource.node)
            : (twin?.shownId ?? objectId(resource.node)),
        value: isHidden ? MASK : text,
        ...setter,
      };
    });
  });
}

function firstSetter(
  resource: Resource,
  value: Node | undefined,
  { blueprint }: CompiledWorkload,
): Pick<FieldExplanation, "setBy" | "at"> {
  if (isDeployment(resource.node)) return { setBy: "margo-deployment", at: undefined };
  let path: Path = [];
  updateEverywhere(resource.node, (each, at) => {
    if (each.value === value) path = [...at];
    return each;
  });
  const at = locate(originIn(blueprint.root, resource, ...path));
  const template = blueprint.templates.find(({ file }) => file === `${at.file}.hbs`);
  if (template) return { setBy: "a template", at: { file: template.file } };
  const isPristine = blueprint.resources.some(
    (each) => each.frame === resource.frame && equal(get(each.node, ...path), value),
  );
  return { setBy: isPristine ? "the blueprint" : "injection", at };
}
