import { MASK } from "../../functions/validation/rules.ts";
import { printInline } from "../../functions/yaml/print.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { own } from "../../functions/yaml/value.ts";
import { ensure, groupBy } from "../../support/collections.ts";
import { SECRET_FIELDS, textsIn } from "../inputs/secrets.ts";
import type { Difference } from "../merge/differences.ts";
import { overlap } from "../merge/differences.ts";
import { kindOfId } from "../merge/documents.ts";
import type { Variant } from "../stamping/stamp.ts";
import type { SensitivePlace } from "./places.ts";
import { parsePlace, sensitivePlacesOf } from "./places.ts";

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

/** A shorter text is too likely to stand in a field by chance. */
const SHORTEST_COPY = 4;

/** Hides what was sensitive when the record was written, and what is sensitive in the variant now. */
export async function maskingFor(
  record: RecordedSecrets | undefined,
  variant: Variant | undefined,
  hasEdits = false,
): Promise<Masking> {
  const sensitive = [...(variant?.sensitive ?? [])];
  const wasUnmarked = (name: string): boolean =>
    !record?.sensitiveInputs?.includes(name) && (!record?.inputDigests || name in record.inputDigests);
  return new Masking(
    [...(record?.sensitiveFields ?? []).map(parsePlace), ...(variant ? await sensitivePlacesOf(variant) : [])],
    {
      currentIds: new Set(variant?.objects.keys()),
      isPastUnknown: record !== undefined && sensitive.some(wasUnmarked),
      holdsCopy: searchFor(hasEdits ? sensitive.flatMap((name) => textsIn(own(variant?.variables.inputs, name))) : []),
    },
  );
}

/** Its cost grows with the number of different lengths, and not with the number of texts. */
function searchFor(texts: readonly string[]): (haystack: string) => boolean {
  const wanted = new Set(texts.filter(({ length }) => length >= SHORTEST_COPY));
  const lengths = [...new Set(Array.from(wanted, ({ length }) => length))];
  return (haystack) =>
    lengths.some((length) => {
      for (let at = 0; at + length <= haystack.length; at++)
        if (wanted.has(haystack.slice(at, at + length))) return true;
      return false;
    });
}

interface MaskingOptions {
  /** The objects that the variant has now. It is known exactly which of their names hold a secret. */
  readonly currentIds: ReadonlySet<string>;
  /** An input has become sensitive since the record was written, so its old value may be in any field. */
  readonly isPastUnknown: boolean;
  /** A hand edit has no origin to go by, so it is searched for the sensitive texts. */
  readonly holdsCopy: (text: string) => boolean;
}

/** The sensitive fields of one document. */
interface Fields {
  readonly hidden: ReadonlySet<string>;
  /** The fields that hold a hidden one. */
  readonly holders: ReadonlySet<string>;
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
    const text = node.kind === "scalar" && node.text.includes("\n") ? node.text : printInline(node);
    return this.#options.holdsCopy(node.kind === "scalar" ? node.text : text) ? MASK : text;
  }

  /** The same for a value that is in the repository. */
  oldValue(place: Place, node: Node | undefined): string | undefined {
    return node && place.field !== "" && this.#options.isPastUnknown ? MASK : this.value(place, node);
  }

  /** The outermost sensitive field that is this one or holds it. */
  #hiddenAround({ id, field }: Place): string | undefined {
    const { hidden } = this.#fieldsOf(id);
    return hidden.size === 0 ? undefined : [...holdersOf(field), field].find((each) => hidden.has(each));
  }

  #fieldsOf(id: string): Fields {
    return ensure(this.#fields, id, () => {
      const ids = [id, ...this.#maskedIds.filter((each) => fits(id, each))];
      const fields = ids.flatMap((each) => this.#byId.get(each) ?? []).map(({ field }) => field);
      return { hidden: new Set(fields), holders: new Set(fields.flatMap(holdersOf)) };
    });
  }
}

/** For `a.b[name=c]`, the whole document, `a` and `a.b`. */
function holdersOf(field: string): string[] {
  return ["", ...Array.from(field.matchAll(/[.[]/g), ({ index }) => field.slice(0, index))];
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
