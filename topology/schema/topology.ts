import * as z from "zod";
import { flag, maybe, number } from "../../functions/validation/decode.ts";
import { ensure } from "../../support/collections.ts";
import { duration, objectName, resourceSchema, shortName, someText } from "./common.ts";
import { layerFields, sourceSchema } from "./layer.ts";
import { selectorSchema } from "./selector.ts";

export const CONFLICT_POLICIES = ["hold", "keep-edit", "take-new"] as const;
export type ConflictPolicy = (typeof CONFLICT_POLICIES)[number];

const amount = (least: number) => maybe(number(z.int().min(least)));
const percent = maybe(number(z.number().min(0).max(100)));

const choiceFields = {
  class: maybe(objectName).describe("The WorkloadClass to deploy, in place of a blueprint."),
  vendor: maybe(someText).describe("Which of the class's vendors. It may be left out where there is one."),
  ...layerFields,
};

const isOneChoice = (spec: z.infer<z.ZodObject<typeof choiceFields>>): boolean =>
  !spec.blueprint || !(spec.class || spec.vendor);
const ONE_CHOICE = { path: ["blueprint"], error: "a blueprint takes the place of class and vendor; remove it or them" };

const overrideSchema = z
  .strictObject({
    clusters: selectorSchema.describe("Which of the workload's clusters it applies to."),
    ...choiceFields,
  })
  .refine(isOneChoice, ONE_CHOICE);

const splitSchema = z.strictObject({
  total: number(z.int().min(0)).describe("The whole number to divide."),
  weight: maybe(someText).describe("A CEL expression for each cluster's weight; 1 by default."),
});

const workloadSchema = z
  .strictObject({
    name: shortName.describe("The workload's name, which is its folder in each cluster's repository."),
    formerNames: maybe(z.array(shortName)).describe(
      "Its earlier names, oldest first. It keeps their files and hand edits, and the Margo id, name and namespace that come from the first.",
    ),
    clusters: selectorSchema.describe("The clusters that get it. All of the terms must hold."),
    ...choiceFields,
    split: maybe(z.record(z.string(), splitSchema)).describe("Inputs whose total is divided among the clusters."),
    overrides: maybe(z.array(overrideSchema)).describe("Exceptions for some clusters. Every match applies, in order."),
  })
  .refine(isOneChoice, ONE_CHOICE)
  .refine((spec) => spec.class || spec.blueprint, "give a class or a blueprint");

const waveSchema = z.strictObject({
  name: shortName.describe("The wave's name."),
  clusters: selectorSchema.describe("Its clusters. A cluster belongs to the first wave that matches."),
  soak: maybe(duration).describe("How long its clusters must have been healthy before the next wave opens."),
  maxConcurrent: amount(1).describe(
    "The most clusters that may be published but not yet healthy; any number by default.",
  ),
  minHealthyPercent: percent.describe("The share of its clusters that must be healthy; 100 by default."),
  maxFailures: amount(0).describe("The most clusters that may fail before the rollout halts; 0 by default."),
  approval: maybe(z.enum(["automatic", "manual"])).describe(
    "With manual, the wave waits for a person before it starts.",
  ),
  health: maybe(z.enum(["require", "ignore"])).describe(
    "With ignore, a cluster counts as healthy once it is published.",
  ),
});

const removalSchema = z.strictObject({
  maxVariants: amount(0).describe("The most whole variants that one run may remove unapproved; 0 by default."),
  maxPercent: percent.describe("The share of a variant's resources that may go unapproved; 10 by default."),
  protectedKinds: maybe(z.array(someText)).describe(
    "Kinds that never go unapproved; by default Namespace, PersistentVolume, PersistentVolumeClaim, StatefulSet and CustomResourceDefinition.",
  ),
});

function unique<T extends { name: string }>(item: z.ZodType<T>): z.ZodArray<z.ZodType<T>> {
  return z.array(item).superRefine((items, context) => {
    const firsts = new Map<string, number>();
    for (const [index, { name }] of items.entries()) {
      const message = `item ${firsts.get(name)} of this list is named "${name}" too; rename one`;
      if (firsts.has(name)) context.addIssue({ code: "custom", path: [index, "name"], message });
      else firsts.set(name, index);
    }
  });
}

/** Two workloads that shared a name, now or earlier, would share its files and its Margo id. */
function checkFormerNames(workloads: readonly WorkloadSpec[], context: z.RefinementCtx): void {
  const holders = new Map(workloads.map(({ name }) => [name, name]));
  for (const [index, { name, formerNames = [] }] of workloads.entries()) {
    for (const former of formerNames) {
      const holder = ensure(holders, former, () => name);
      const message = `"${former}" is also a name of workload ${holder}; give that one a name that is new`;
      if (holder !== name) context.addIssue({ code: "custom", path: [index, "formerNames"], message });
    }
  }
}

const specSchema = z.strictObject({
  workloads: unique(workloadSchema).superRefine(checkFormerNames).describe("What to deploy, and where."),
  formerNames: maybe(z.array(objectName)).describe("Earlier names of this Topology, whose output it takes over."),
  removal: maybe(removalSchema).describe("Which removals may go ahead without approval."),
  rollout: maybe(
    z.strictObject({
      waves: unique(waveSchema).min(1).describe("The waves, in order. Clusters in none of them form a last wave."),
    }),
  ).describe("Makes changes reach the fleet in waves."),
  onConflict: maybe(z.enum(CONFLICT_POLICIES)).describe(
    "What to do where a hand edit and the new render changed one field; hold by default.",
  ),
  suspend: maybe(flag).describe("Leaves the Topology's output as it is."),
  deletionPolicy: maybe(z.enum(["Orphan", "Delete"])).describe(
    "Whether the controller leaves the output (Orphan, the default) or removes it when the Topology is deleted.",
  ),
  source: sourceSchema,
});

export const topologySchema = resourceSchema(
  "Topology",
  specSchema.describe("The workloads, and how changes to them are published."),
).describe("Says once which workloads go to which clusters.");

export type TopologySpec = z.infer<typeof specSchema>;
export type WorkloadSpec = z.infer<typeof workloadSchema>;
export type OverrideSpec = z.infer<typeof overrideSchema>;
export type WaveSpec = z.infer<typeof waveSchema>;
