import * as z from "zod";
import { fault } from "../../support/problem.ts";
import { followRenames } from "../krm/depends-on.ts";
import { builtInField, fieldSpecsSchema, updateFields } from "../krm/field-spec.ts";
import { type Config, readConfig, type Step } from "../krm/function.ts";
import { followNames } from "../krm/name-references.ts";
import { kindOf, withNode } from "../krm/resource.ts";
import { maybe, text } from "../validation/decode.ts";
import { type Node, scalar, textAt } from "../yaml/tree.ts";

const schema = z.object({
  substring: text(z.string().min(1)),
  editMode: maybe(z.enum(["prepend", "append"])),
  additionalNameFields: fieldSpecsSchema,
  fieldSpecs: fieldSpecsSchema,
});

const NAME = builtInField("all", "metadata/name");
const FIXED_NAMES = new Set(["Namespace", "CustomResourceDefinition", "APIService", "Kptfile"]);

export function ensureNameSubstring(config: Config): Step {
  const { substring, editMode, additionalNameFields, fieldSpecs } = readConfig(config, {
    kinds: ["EnsureNameSubstring"],
    schema,
    fromData: (data) => {
      const [first, second] = Object.entries(data);
      if (!first || second) throw fault("give either prepend or append", config.origin);
      return { editMode: first[0], substring: first[1] };
    },
  });
  const fields = [NAME, ...(additionalNameFields ?? fieldSpecs ?? [])];
  const rename = (old: Node | undefined): Node | undefined => {
    const name = textAt(old) ?? "";
    return name.includes(substring) ? old : scalar(editMode === "append" ? name + substring : substring + name);
  };
  return (before) => {
    const after = before.map((each) =>
      FIXED_NAMES.has(kindOf(each.node)) ? each : withNode(each, updateFields(each, fields, rename)),
    );
    return { resources: followRenames(before, followNames(before, after)) };
  };
}
