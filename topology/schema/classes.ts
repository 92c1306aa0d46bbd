import * as z from "zod";
import { maybe, text } from "../../functions/validation/decode.ts";
import { objectName, resourceSchema } from "./common.ts";
import { declarationsSchema } from "./inputs.ts";
import { layerFields, sourceSchema, valueFields } from "./layer.ts";

const description = maybe(text()).describe("What it is, for the catalog.");

export const typeSchema = resourceSchema(
  "WorkloadType",
  z
    .strictObject({ description, inputs: declarationsSchema.describe("The inputs that every implementation accepts.") })
    .describe("The interface."),
).describe("What every vendor's implementation of a workload accepts. A breaking change is a new type.");

const vendorSchema = z.strictObject(layerFields).refine((vendor) => vendor.blueprint, "give the vendor's blueprint");

export const classSchema = resourceSchema(
  "WorkloadClass",
  z
    .strictObject({
      description,
      type: maybe(objectName).describe("The WorkloadType whose inputs the class takes."),
      ...valueFields,
      vendors: z
        .record(z.string(), vendorSchema)
        .describe("Each vendor's blueprint and settings, by the vendor's name."),
      source: sourceSchema,
    })
    .describe("The class's values and vendors."),
).describe("A ready choice of values for a type of workload, with each vendor's implementation of it.");

export const blueprintSchema = resourceSchema(
  "Blueprint",
  maybe(
    z.strictObject({
      description,
      version: maybe(text()).describe("Its version, for the catalog."),
      vendor: maybe(text()).describe("Who makes it, for the catalog."),
      implements: maybe(objectName).describe(
        "The WorkloadType that it is checked against, and whose inputs it takes on.",
      ),
      inputs: declarationsSchema.describe("Its inputs. One that a type or margo.yaml declares too must meet both."),
    }),
  ).describe("The package's interface."),
).describe("Declares a package's inputs. It lives inside the package.");

export type TypeSpec = z.infer<typeof typeSchema>["spec"];
export type ClassSpec = z.infer<typeof classSchema>["spec"];
export type BlueprintSpec = NonNullable<z.infer<typeof blueprintSchema>["spec"]>;
