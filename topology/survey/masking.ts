import { MASK } from "../../functions/validation/rules.ts";
import { printInline } from "../../functions/yaml/print.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { isSecret, mask, SECRET_FIELDS } from "../inputs/secrets.ts";
import { type Difference, type Identified, leavesOf, overlap } from "../merge/differences.ts";
import { kindOfId } from "../merge/documents.ts";
import type { WorkloadRecord } from "../records/record.ts";
import { DEPLOYMENT } from "../stamping/output.ts";
import type { Variant } from "../stamping/stamp.ts";
import type { FieldChange } from "./proposal.ts";

type Place = Pick<Difference, "id" | "field">;

function documentsIn({ objects, deployment }: Variant): Identified[] {
  const documents = Array.from(objects, ([id, { node }]) => ({ id, node }));
  return deployment ? [...documents, { id: DEPLOYMENT, node: deployment.node }] : documents;
}

/** The fields, as `id field`, that hold a sensitive input. A later run masks them without knowing what they held. */
export function sensitiveFieldsOf(variant: Variant): string[] {
  const { secrets } = variant;
  if (secrets.length === 0) return [];
  return documentsIn(variant).flatMap((document) =>
    leavesOf(document).flatMap(({ id, field, after }) => {
      const text = after?.kind === "scalar" ? after.text : printInline(after as Node);
      const isAlwaysMasked = isSecret(document.node) && isSecretData(field);
      const isHeld = !isAlwaysMasked && secrets.some((secret) => text.includes(secret));
      return isHeld || mask(field, secrets) !== field ? `${mask(id, secrets)} ${mask(field, secrets)}` : [];
    }),
  );
}

/** Hides what was sensitive when the record was written, and what is sensitive in the variant now. */
export function maskingFor(record: WorkloadRecord | undefined, variant: Variant | undefined): Masking {
  return new Masking(
    [...(record?.sensitiveFields ?? []), ...(variant ? sensitiveFieldsOf(variant) : [])],
    variant?.secrets,
  );
}

/** Shows names and values without Secret data, or sensitive inputs past or present. */
export class Masking {
  readonly #places: readonly Place[];
  readonly #secrets: readonly string[];

  constructor(sensitiveFields: readonly string[] = [], secrets: readonly string[] = []) {
    this.#places = sensitiveFields.map((each) => {
      const space = each.indexOf(" ");
      return { id: each.slice(0, space), field: each.slice(space + 1) };
    });
    this.#secrets = secrets;
  }

  change(difference: Difference): FieldChange {
    const { id, field } = this.place(difference, difference.after === undefined);
    const [before, after] = [difference.before, difference.after].map((node) => this.value(difference, node));
    return { resource: id, field, before, after };
  }

  /** The name of what has gone may hold a value that is no longer known, so it is masked where that value stood. */
  place({ id, field }: Place, isGone: boolean): Place {
    const known = isGone ? this.#places.filter((each) => fits(id, each.id)) : [];
    return {
      id: mask(known.find((each) => field === "" && each.id.includes(MASK))?.id ?? id, this.#secrets),
      field: mask(known.find((each) => fits(field, each.field))?.field ?? field, this.#secrets),
    };
  }

  value({ id, field }: Place, node: Node | undefined): string | undefined {
    if (!node) return undefined;
    if (field === "") return "present";
    const isHidden =
      (kindOfId(id) === "Secret" && isSecretData(field)) ||
      this.#places.some((each) => fits(id, each.id) && (overlap(field, each.field) || fits(field, each.field)));
    if (isHidden) return MASK;
    return mask(node.kind === "scalar" && node.text.includes("\n") ? node.text : printInline(node), this.#secrets);
  }
}

/** kubectl copies the data into an annotation. */
function isSecretData(field: string): boolean {
  return [...SECRET_FIELDS, "metadata.annotations"].some((each) => overlap(field, each));
}

/** Whether masking could have made `masked` of the text. */
function fits(text: string, masked: string): boolean {
  const parts = masked.split(MASK);
  return parts.length === 1 ? text === masked : text.startsWith(parts[0] ?? "") && text.endsWith(parts.at(-1) ?? "");
}
