import * as z from "zod";
import { Budget } from "../../support/budget.ts";
import { fault, type Origin, placed, within } from "../../support/problem.ts";
import { dottedPath, find, update } from "../krm/field-path.ts";
import type { Config, Result, Step } from "../krm/function.ts";
import { describeResource, identify, kindOf, type Resource, withNode } from "../krm/resource.ts";
import { compileSelection, compileSelector } from "../krm/selector.ts";
import { decode, flag, maybe, number, text } from "../validation/decode.ts";
import { asText } from "../yaml/edit.ts";
import { equal } from "../yaml/equal.ts";
import { plainScalar } from "../yaml/spelling.ts";
import { isNull, type Node, scalar } from "../yaml/tree.ts";
import { toValue } from "../yaml/value.ts";

const optionalText = maybe(text());
const identity = {
  group: optionalText,
  version: optionalText,
  apiVersion: optionalText,
  kind: optionalText,
  name: optionalText,
  namespace: optionalText,
};
const selector = z.strictObject({ ...identity, labelSelector: optionalText, annotationSelector: optionalText });
const optionsSchema = maybe(
  z.strictObject({
    delimiter: optionalText,
    index: maybe(number(z.int())),
    create: maybe(flag),
    encoding: optionalText,
  }),
);
const sourceSchema = z.strictObject({ ...identity, fieldPath: optionalText, options: optionsSchema });
const targetSchema = z.strictObject({
  select: selector,
  reject: maybe(z.array(selector)),
  fieldPaths: maybe(z.array(text())),
  options: optionsSchema,
});
const schema = z.object({
  replacements: maybe(
    z.array(z.strictObject({ source: maybe(sourceSchema), sourceValue: optionalText, targets: z.array(targetSchema) })),
  ),
});

type Options = z.infer<typeof optionsSchema>;
type Target = (
  resources: readonly Resource[],
  value: Node,
  run: { onMissing: OnMissing; budget: Budget },
) => readonly Resource[];
type OnMissing = (message: string, at: Origin) => void;

const DEFAULT_PATH = "metadata.name";

export function applyReplacements({ node, origin, version }: Config): Step {
  if (!node || kindOf(node) !== "ApplyReplacements") {
    throw fault("this function needs an ApplyReplacements config; name its file in configPath", origin);
  }
  const replacements = (decode(schema, toValue(node), origin).replacements ?? []).map((each, index) => {
    const at = within(origin, "replacements", index);
    const { source, sourceValue } = each;
    if (!source === (sourceValue === undefined)) throw fault("give either source or sourceValue", at);
    return {
      read: source ? compileSource(source, within(at, "source")) : () => scalar(sourceValue ?? ""),
      targets: each.targets.map((target, number) => compileTarget(target, within(at, "targets", number))),
    };
  });
  // Packages pinned to these releases count on a missing target field being passed over.
  const skipsMissing = /^v?0\.1(?:\.[01])?$/.test(version ?? "");

  return (given) => {
    const results: Result[] = [];
    const onMissing: OnMissing = (message, at) => {
      if (!skipsMissing) throw fault(`${message}; correct the path, or set options.create`, at);
      results.push({ severity: "warning", message: `${message}, so nothing was put there` });
    };
    let resources = given;
    // A value may be copied into itself again and again, and double each time.
    const budget = new Budget();
    for (const { read, targets } of replacements) {
      const value = read(resources);
      for (const target of targets) resources = target(resources, value, { onMissing, budget });
    }
    return { resources, results };
  };
}

function compileSource(source: z.infer<typeof sourceSchema>, at: Origin): (all: readonly Resource[]) => Node {
  const isInDefault = ({ node }: Resource): boolean => ["", "default"].includes(identify(node).namespace);
  const isNamed = compileSelector({
    ...source,
    namespace: source.namespace === "default" ? undefined : source.namespace,
  });
  const matches = (each: Resource): boolean => isNamed(each) && (source.namespace !== "default" || isInDefault(each));
  const { options, fieldPath = DEFAULT_PATH } = source;
  const path = dottedPath(fieldPath);
  return (resources) => {
    const found = resources.filter(matches);
    const [only] = found;
    if (!only || found.length > 1) {
      const names = found.map(({ node }) => describeResource(node)).join(", ");
      throw fault(`the source must match one resource, but matches ${names || "none"}`, at);
    }
    const [value] = find(only.node, path);
    if (!value || isNull(value))
      throw fault(`${describeResource(only.node)} has no ${fieldPath}`, within(at, "fieldPath"));
    if (!options?.delimiter) return value;
    const piece = pieces(value, options.delimiter, at)[options.index ?? 0];
    if (piece === undefined) throw fault(`${fieldPath} has no piece ${options.index}`, within(at, "options", "index"));
    return scalar(piece);
  };
}

function compileTarget({ select, reject, fieldPaths, options }: z.infer<typeof targetSchema>, at: Origin): Target {
  const matches = placed(at, () => compileSelection([select], reject ?? [], true));
  const paths = (fieldPaths?.length ? fieldPaths : [DEFAULT_PATH]).map((name, index) => ({
    name,
    at: within(at, "fieldPaths", index),
    path: placed(at, () => dottedPath(name, { create: options?.create, matchPatterns: true })),
  }));
  return (resources, value, { onMissing, budget }) =>
    resources.map((resource) => {
      if (!matches(resource)) return resource;
      let { node } = resource;
      for (const { name, path, at } of paths) {
        let isFound = false;
        const change = (old: Node | undefined): Node => {
          isFound = true;
          spendOnNode(value, budget);
          return replaced(old, value, options, at);
        };
        node = placed(at, () => update(node, path, change));
        if (!isFound) onMissing(`${describeResource(node)} has no ${name}`, at);
      }
      return withNode(resource, node);
    });
}

function spendOnNode(node: Node, budget: Budget): void {
  budget.spend(1);
  if (node.kind === "scalar") budget.spendOnText(node.text.length);
  else for (const { value } of node.entries) spendOnNode(value, budget);
}

function replaced(old: Node | undefined, value: Node, options: Options, at: Origin): Node {
  const next = options?.delimiter ? scalar(joined(old, value, options.delimiter, options.index ?? 0, at)) : value;
  if (old?.kind !== "scalar" || next.kind !== "scalar" || old.value === null)
    return old && equal(old, next) ? old : next;
  // A field keeps its type wherever the new text can have it: a port number may go into an environment variable.
  if (typeof old.value === "string") return asText(old, next.text);
  const plain = plainScalar(next.text);
  const typed = typeof plain.value === typeof old.value && String(plain.value) === next.text ? plain : next;
  return equal(old, typed) ? old : typed;
}

function joined(old: Node | undefined, value: Node, delimiter: string, index: number, at: Origin): string {
  const parts = pieces(old && !isNull(old) ? old : scalar(""), delimiter, at);
  parts.splice(Math.max(index, 0), index < 0 ? 0 : 1, ...pieces(value, delimiter, at));
  return parts.join(delimiter);
}

function pieces(node: Node, delimiter: string, at: Origin): string[] {
  if (node.kind !== "scalar") throw fault(`a delimiter can only split text, not a ${node.kind}`, at);
  return node.text.split(delimiter);
}
