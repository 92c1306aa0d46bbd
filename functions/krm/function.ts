import type { Result as SdkResult } from "kpt-functions";
import type * as z from "zod";
import { fault, type Origin, within } from "../../support/problem.ts";
import { decode, maybe, textMap } from "../validation/decode.ts";
import { type Collection, get } from "../yaml/tree.ts";
import { toValue } from "../yaml/value.ts";
import { kindOf, type Resource, withNode } from "./resource.ts";

/** The SDK spells one severity `warn`; the protocol spells it `warning`. */
export interface Result extends Omit<SdkResult, "severity"> {
  readonly severity: "error" | "warning" | "info";
}

export interface Outcome {
  readonly resources: readonly Resource[];
  readonly results?: readonly Result[] | undefined;
}

/** Maps resources to resources and results. It throws a `Fault` to fail the pipeline. */
export type Step = (resources: readonly Resource[]) => Outcome | Promise<Outcome>;

export interface Config {
  readonly node: Collection | undefined;
  readonly origin: Origin;
  /** The image's tag, for the few behaviours that differ between releases. */
  readonly version?: string | undefined;
}

/** Checks a config and returns the step for it. It is called once for each distinct config. */
export type KrmFunction = (config: Config) => Step;

/** A step that looks at one resource at a time. What it saw in the last variant is not worked out again. */
export function eachResource(change: (node: Collection, resource: Resource) => Collection): Step {
  const inputs: Resource[] = [];
  const outputs: Resource[] = [];
  return (resources) => ({
    resources: resources.map((resource, at) => {
      if (inputs[at] !== resource) {
        outputs[at] = withNode(resource, change(resource.node, resource));
        inputs[at] = resource;
      }
      return outputs[at] as Resource;
    }),
  });
}

export interface ConfigForms<T> {
  /** The typed config's kind, then any older names for it. */
  readonly kinds: readonly string[];
  readonly schema: z.ZodType<T>;
  /** Rewrites a ConfigMap's data as the typed config. */
  readonly fromData: (data: Readonly<Record<string, string>>) => unknown;
}

/** Reads a config that may be a ConfigMap or the function's own kind. */
export function readConfig<T>(config: Config, { kinds, schema, fromData }: ConfigForms<T>): T {
  const { node, origin } = config;
  if (node && kinds.includes(kindOf(node))) return decode(schema, toValue(node), origin);
  const data = configData(config, ` or a ${kinds[0]}`);
  return decode(schema, fromData(data), origin);
}

const dataSchema = maybe(textMap);

export function configData({ node, origin }: Config, alternative = ""): Readonly<Record<string, string>> {
  if (!node) throw fault("this function needs a config; add configMap or configPath", origin);
  if (kindOf(node) !== "ConfigMap") {
    throw fault(`this config must be a ConfigMap${alternative}, but is a ${kindOf(node)}`, within(origin, "kind"));
  }
  const data = get(node, "data");
  return decode(dataSchema, data && toValue(data), within(origin, "data")) ?? {};
}
