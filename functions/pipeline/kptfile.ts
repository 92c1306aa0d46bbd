import * as z from "zod";
import { type Origin, within } from "../../support/problem.ts";
import { originIn, type Resource } from "../krm/resource.ts";
import { anyFields, anyValue, decode, maybe, text, textMap } from "../validation/decode.ts";
import { toValue } from "../yaml/value.ts";

const optionalText = maybe(text());

const selectorSchema = z.strictObject({
  apiVersion: optionalText.describe("The resource's apiVersion."),
  kind: optionalText.describe("Its kind."),
  name: optionalText.describe("Its name."),
  namespace: optionalText.describe("Its namespace."),
  labels: maybe(textMap).describe("Labels that it must have."),
  annotations: maybe(textMap).describe("Annotations that it must have."),
});

export const functionEntrySchema = z
  .strictObject({
    image: optionalText.describe("The function's image. A built-in one runs in the process, whatever its registry."),
    tag: optionalText.describe("The image's tag."),
    exec: optionalText.describe("A command to run instead of an image; it needs --allow-exec."),
    name: optionalText.describe("A name for messages, and for functions.skip."),
    configMap: maybe(textMap).describe("The function's config, as the data of a ConfigMap."),
    configPath: optionalText.describe("The file in the package that holds the function's config."),
    config: maybe(anyFields).describe("The function's config, as a whole resource."),
    selectors: maybe(z.array(selectorSchema)).describe("The resources that the function gets; all by default."),
    exclude: maybe(z.array(selectorSchema)).describe("The resources that it does not get."),
    when: optionalText.describe("A CEL expression over the resources that it gets. It runs only if that is true."),
  })
  .refine(({ image, exec }) => !image !== !exec, "give either image or exec")
  .refine(
    (entry) => [entry.configMap, entry.configPath, entry.config].filter(Boolean).length <= 1,
    "give only one of configMap, configPath and config",
  );

export type FunctionEntry = z.infer<typeof functionEntrySchema>;

const entries = maybe(z.array(functionEntrySchema));

const kptfileSchema = z.strictObject({
  apiVersion: z.literal("kpt.dev/v1", "this must be kpt.dev/v1; kpt's fix function converts older packages"),
  kind: z.literal("Kptfile"),
  metadata: anyFields,
  upstream: maybe(anyValue),
  upstreamLock: maybe(anyValue),
  inventory: maybe(anyValue),
  info: maybe(z.object({ readinessGates: maybe(z.array(z.object({ conditionType: text() }))) })),
  pipeline: maybe(z.strictObject({ mutators: entries, validators: entries })),
  status: maybe(anyValue),
});

/** A function, and where it was asked for. */
export interface Call {
  readonly entry: FunctionEntry;
  readonly origin: Origin;
  /** A validator's output is dropped. */
  readonly isValidator: boolean;
}

/** The mutators, then the validators. `root` is the root package's folder. */
export function readPipeline(kptfile: Resource, root: string): Call[] {
  const origin = originIn(root, kptfile);
  const { pipeline } = decode(kptfileSchema, toValue(kptfile.node), origin);
  return (["mutators", "validators"] as const).flatMap((list) =>
    (pipeline?.[list] ?? []).map((entry, index) => ({
      entry,
      origin: within(origin, "pipeline", list, index),
      isValidator: list === "validators",
    })),
  );
}

export function isKptfile({ path }: Pick<Resource, "path">): boolean {
  return path === "Kptfile";
}
