import * as z from "zod";
import { slashedPath, update, updateEverywhere } from "../krm/field-path.ts";
import { fieldSpecsSchema, updateFields } from "../krm/field-spec.ts";
import { type Config, eachResource, readConfig, type Step } from "../krm/function.ts";
import { splitImage } from "../krm/image.ts";
import { kindOf, withNode } from "../krm/resource.ts";
import { maybe, text } from "../validation/decode.ts";
import { asText, withValue } from "../yaml/edit.ts";
import { type Node, textAt } from "../yaml/tree.ts";

const schema = z.object({
  image: z
    .object({ name: text(z.string().min(1)), newName: maybe(text()), newTag: maybe(text()), digest: maybe(text()) })
    .refine((image) => image.newName || image.newTag || image.digest, "give newName, newTag or digest"),
  additionalImageFields: fieldSpecsSchema,
});

const IMAGE = slashedPath("image");

export function setImage(config: Config): Step {
  const { image, additionalImageFields = [] } = readConfig(config, {
    kinds: ["SetImage"],
    schema,
    fromData: (data) => ({ image: data }),
  });
  const newVersion = image.digest ? `@${image.digest}` : image.newTag ? `:${image.newTag}` : undefined;
  const change = (old: Node | undefined): Node | undefined => {
    const { name, version } = splitImage(textAt(old) ?? "");
    return name === image.name ? asText(old, (image.newName || name) + (newVersion ?? version)) : old;
  };
  return eachResource((node, resource) => {
    if (kindOf(node) === "CustomResourceDefinition") return node;
    const changed = updateEverywhere(node, (each) =>
      (each.key === "containers" || each.key === "initContainers") && each.value.kind === "list"
        ? withValue(each, update(each.value, IMAGE, change))
        : each,
    );
    return updateFields(withNode(resource, changed), additionalImageFields, change);
  });
}
