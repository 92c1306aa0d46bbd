import { MASK } from "../../functions/validation/rules.ts";
import { printInline } from "../../functions/yaml/print.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { own } from "../../functions/yaml/value.ts";
import { ensure, groupBy } from "../../support/collections.ts";
import { SECRET_FIELDS, secretDataOf, textsIn } from "../inputs/secrets.ts";
import type { Difference } from "../merge/differences.ts";
import { overlap } from "../merge/differences.ts";
import { kindOfId } from "../merge/documents.ts";
import type { Variant } from "../stamping/stamp.ts";
import { searchFor } from "./copies.ts";
import type { SensitivePlace } from "./places.ts";
import { holdersOf, parsePlace, sensitivePlacesOf } from "./places.ts";

/** A field's change as it may be shown; with an empty `field`, a resource that comes or goes. */
export interface FieldChange {
  readonly resource: string;
  readonly field: string;
  readonly before?: string | undefined;
  readonly after?: string | undefined;
}

/** What a record says of the secrets in the output that it describes. */
export interface RecordedSecrets {
  readonly sensitiveInputs?: readonly string[] | undefined;
  readonly sensitiveFields?: readonly string[] | undefined;
  readonly inputDigests?: Readonly<Record<string, string>> | undefined;
}

type Place = Pick<Difference, "id" | "field">;

/** Hides what was sensitive when the record was written, and what is sensitive in the variant now. */
export async function maskingFor(
  record: RecordedSecrets | undefined,
  variant: Variant | undefined,
  hasEdits = false,
): Promise<Masking> {
  const recorded = (record?.sensitiveFields ?? []).map(parsePlace);
  const places = variant ? await sensitivePlacesOf(variant) : [];
  const sensitive = [...(variant?.sensitive ?? [])];
  const wasUnmarked = (name: string): boolean =>
    !record?.sensitiveInputs?.includes(name) && name in (record?.inputDigests ?? {});
  const isBehind = record?.inputDigests
    ? sensitive.some(wasUnmarked)
    : sensitive.length > 0 && !masksAll(record, places);
  const texts = [
    ...sensitive.flatMap((name) => textsIn(own(variant?.variables.inputs, name))),
    ...[...(variant?.objects.values() ?? [])].flatMap(({ node }) => secretDataOf(node)),
    ...(hasEdits ? places.flatMap(({ text }) => text ?? []) : []),
  ];
  return new Masking([...recorded, ...places], {
    currentIds: new Set(variant?.objects.keys()),
    isPastUnknown: record !== undefined && isBehind,
    hasEdits,
    holdsCopy: searchFor(texts),
  });
}

/** Whether the record knows of all these places. One from Topovar 0.1 names no inputs, so this is all that it can tell. */
export function masksAll(record: RecordedSecrets | undefined, places: readonly SensitivePlace[]): boolean {
  const options = { currentIds: new Set<string>(), isPastUnknown: false, hasEdits: false, holdsCopy: () => false };
  const masking = new Masking((record?.sensitiveFields ?? []).map(parsePlace), options);
  return places.every((each) => masking.hides(each));
}

interface MaskingOptions {
  /** The objects that the variant has now. It is known exactly which of their names hold a secret. */
  readonly currentIds: ReadonlySet<string>;
  /** An input has become sensitive since the record was written, so its old value may be in any field. */
  readonly isPastUnknown: boolean;
  readonly hasEdits: boolean;
  /** What a person typed has no origin to go by, so published and edited values are also searched for the secrets. */
  readonly holdsCopy: (text: string) => boolean;
}

/** The sensitive fields of one document. */
interface Fields {
  readonly hidden: ReadonlySet<string>;
  /** The fields that hold a hidden one. */
  readonly holders: ReadonlySet<string>;
  /** Each is a hidden field, a space, and a field directly inside it that owes its name to no secret. */
  readonly open: ReadonlySet<string>;
}

/** Shows names and values without Secret data, or anything that was made from a secret, past or present. */
export class Masking {
  readonly #byId: ReadonlyMap<string, readonly SensitivePlace[]>;
  readonly #maskedIds: readonly string[];
  readonly #options: MaskingOptions;
  readonly #fields = new Map<string, Fields>();

  constructor(places: readonly SensitivePlace[], options: MaskingOptions) {
    this.#byId = groupBy(places, ({ id }) => id);
    this.#maskedIds = [...new Set(places.map(({ shownId }) => shownId))].filter((id) => id.includes(MASK));
    this.#options = options;
  }

  /** The changes inside one sensitive field become one, since their number and their keys may tell of the secret. */
  changes(differences: readonly Difference[]): FieldChange[] {
    const shown = differences.map((difference): [string, FieldChange] => {
      const { id, field } = this.place(difference);
      const isInside = field !== difference.field;
      const before = isInside ? MASK : this.oldValue(difference, difference.before);
      const after = isInside ? MASK : this.value(difference, difference.after);
      return [`${difference.id} ${field}`, { resource: id, field, before, after }];
    });
    return [...new Map(shown).values()];
  }

  /** The name of what has gone may hold a value that is no longer known, so it is masked where that value stood. */
  id(id: string): string {
    const exact = this.#byId.get(id)?.at(-1)?.shownId ?? id;
    return this.#options.currentIds.has(id) ? exact : (this.#maskedIds.find((each) => fits(id, each)) ?? id);
  }

  place(place: Place): Place {
    const hidden = place.field === "" ? undefined : this.#hiddenAround(place);
    return { id: this.id(place.id), field: hidden === undefined ? place.field : hidden || MASK };
  }

  hides(place: Place): boolean {
    if (kindOfId(place.id) === "Secret" && isSecretData(place.field)) return true;
    return this.#hiddenAround(place) !== undefined || this.#fieldsOf(place.id).holders.has(place.field);
  }

  value(place: Place, node: Node | undefined): string | undefined {
    if (!node) return undefined;
    if (place.field === "") return "present";
    if (this.hides(place)) return MASK;
    if (this.#options.hasEdits && this.#holdsCopy(node)) return MASK;
    return node.kind === "scalar" && node.text.includes("\n") ? node.text : printInline(node);
  }

  /** The same for a value that is in the repository. The record does not say which parts of a hidden field were open. */
  oldValue(place: Place, node: Node | undefined): string | undefined {
    if (!node || place.field === "") return this.value(place, node);
    const { hidden } = this.#fieldsOf(place.id);
    const isHidden =
      this.#options.isPastUnknown || holdersOf(place.field).some((each) => hidden.has(each)) || this.#holdsCopy(node);
    return isHidden ? MASK : this.value(place, node);
  }

  #holdsCopy(node: Node): boolean {
    return this.#options.holdsCopy(node.kind === "scalar" ? node.text : printInline(node));
  }

  /** The outermost sensitive field that is this one or holds it. */
  #hiddenAround({ id, field }: Place): string | undefined {
    const { hidden, open } = this.#fieldsOf(id);
    if (hidden.size === 0) return undefined;
    const around = [...holdersOf(field), field];
    // A key may have dots in it, so the open field need not be the very next one.
    return around.find(
      (each, at) => hidden.has(each) && !around.slice(at + 1).some((inner) => open.has(`${each} ${inner}`)),
    );
  }

  #fieldsOf(id: string): Fields {
    return ensure(this.#fields, id, () => {
      const ids = [id, ...this.#maskedIds.filter((each) => fits(id, each))];
      const places = ids.flatMap((each) => this.#byId.get(each) ?? []);
      const fields = places.map(({ field }) => field);
      const open = new Set(places.flatMap(({ field, open = [] }) => open.map((inner) => `${field} ${inner}`)));
      return { hidden: new Set(fields), holders: new Set(fields.flatMap(holdersOf)), open };
    });
  }
}

/** kubectl copies the data into an annotation. */
function isSecretData(field: string): boolean {
  return [...SECRET_FIELDS, "metadata.annotations"].some((each) => overlap(field, each));
}

/** Whether masking could have made `masked` of the text. */
function fits(text: string, masked: string): boolean {
  const parts = masked.split(MASK);
  return text.startsWith(parts[0] ?? "") && text.endsWith(parts.at(-1) ?? "");
}
