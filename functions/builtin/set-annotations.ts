import * as z from "zod";
import { builtInField, type FieldSpec, fieldSpecsSchema, setKeys, updateFields } from "../krm/field-spec.ts";
import { type Config, eachResource, readConfig, type Step } from "../krm/function.ts";
import { POD_OWNERS } from "../krm/kinds.ts";
import { textMap } from "../validation/decode.ts";

const schema = z.object({
  annotations: textMap.refine((map) => Object.keys(map).length > 0, "give at least one annotation"),
  additionalAnnotationFields: fieldSpecsSchema,
  fieldSpecs: fieldSpecsSchema,
});

const ANNOTATED: readonly FieldSpec[] = [
  builtInField("all", "", "metadata/annotations"),
  builtInField(POD_OWNERS, "", "spec/template/metadata/annotations"),
  builtInField(["CronJob"], "", "spec/jobTemplate/metadata/annotations"),
  builtInField(["CronJob"], "", "spec/jobTemplate/spec/template/metadata/annotations"),
];

export function setAnnotations(config: Config): Step {
  const { annotations, additionalAnnotationFields, fieldSpecs } = readConfig(config, {
    kinds: ["SetAnnotations", "SetAnnotationConfig"],
    schema,
    fromData: (data) => ({ annotations: data }),
  });
  const fields = [...ANNOTATED, ...(additionalAnnotationFields ?? fieldSpecs ?? [])];
  const add = setKeys(annotations, true);
  return eachResource((_, resource) => updateFields(resource, fields, add));
}
