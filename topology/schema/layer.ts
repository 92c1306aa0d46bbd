import * as z from "zod";
import { functionEntrySchema } from "../../functions/pipeline/kptfile.ts";
import { anyFields, maybe, text, textMap } from "../../functions/validation/decode.ts";
import { gitDirectory, gitRef, gitUrl, secretRefSchema, someText } from "./common.ts";
import { ociSourceSchema } from "./oci.ts";

export const gitSourceSchema = z.strictObject({
  repo: gitUrl.describe("The repository's URL."),
  directory: maybe(gitDirectory).describe("The folder in it; its root by default."),
  ref: maybe(gitRef).describe("A branch, a tag or a whole commit id; the default branch by default."),
  secretRef: maybe(secretRefSchema).describe("The controller's credentials for it. The CLI uses git's own."),
});

export type GitSource = z.infer<typeof gitSourceSchema>;

export const sourceSchema = maybe(
  z.strictObject({ git: gitSourceSchema.describe("The repository, and the folder that holds this file.") }),
).describe("Where this file lives, so that the controller can find blueprints given by path. The CLI ignores it.");

const blueprintSchema = z
  .strictObject({
    path: maybe(someText).describe("The blueprint's folder, from the folder of this file."),
    git: maybe(gitSourceSchema).describe("The blueprint's place in a git repository."),
    oci: maybe(ociSourceSchema).describe("A Margo application package in an OCI registry."),
  })
  .refine(({ path, git, oci }) => [path, git, oci].filter(Boolean).length === 1, "give one of path, git and oci");

export type BlueprintReference = z.infer<typeof blueprintSchema>;

const injectorSchema = z
  .strictObject({
    group: maybe(text()).describe("The API group of the injection points to fill; any by default."),
    version: maybe(text()).describe("Their API version; any by default."),
    kind: maybe(text()).describe("Their kind; any by default."),
    name: maybe(text()).describe("The object to take the spec from. With an inline spec, the resource to fill."),
    spec: maybe(anyFields).describe("An inline spec (for a ConfigMap, its data), in place of an object."),
  })
  .refine(({ name, kind, spec }) => (spec ? kind : name), "give an object's name, or a kind and a spec");

export type Injector = z.infer<typeof injectorSchema>;

const functionsSchema = maybe(z.array(functionEntrySchema));

export const valueFields = {
  inputs: maybe(anyFields).describe("Values for inputs. Strings are Handlebars templates."),
  computed: maybe(textMap).describe(
    "CEL expressions for inputs. One that gives null leaves the input to the layer below.",
  ),
};

/** What a class's vendor, a workload and an override can each say. */
export const layerFields = {
  blueprint: maybe(blueprintSchema).describe("The package to stamp."),
  ...valueFields,
  packageContext: maybe(textMap).describe("Keys for kpt's package context. Its name is the workload's by default."),
  inject: maybe(z.array(injectorSchema)).describe(
    "What fills the blueprint's injection points. The first that fits wins.",
  ),
  functions: maybe(
    z.strictObject({
      before: functionsSchema.describe("Functions to run before the blueprint's pipeline."),
      after: functionsSchema.describe("Functions to run after it."),
      skip: maybe(z.array(someText)).describe("Images or names of its functions to leave out."),
    }),
  ).describe("Changes to the blueprint's pipeline."),
  margo: maybe(
    z.strictObject({
      profile: maybe(someText).describe("The type or id of the deployment profile; by default the first that fits."),
      id: maybe(someText).describe(
        "The deployment's UUID; by default made from the device id and the workload's name.",
      ),
      name: maybe(someText).describe("The deployment's name; the workload's by default."),
      namespace: maybe(someText).describe("The deployment's namespace; the package context's name by default."),
    }),
  ).describe("Settings for the Margo ApplicationDeployment."),
};

export type LayerSpec = z.infer<z.ZodObject<typeof layerFields>>;
