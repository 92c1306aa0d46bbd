import { relative } from "node:path";
import { MASK, type Rules } from "../../functions/validation/rules.ts";
import { own, type Value } from "../../functions/yaml/value.ts";
import { defaultOf, type Inputs, inputsOf } from "../../topology/inputs/interface.ts";
import type { LayerSpec } from "../../topology/schema/layer.ts";
import type { Item } from "./catalog.ts";

export interface InputEntry {
  readonly name: string;
  readonly description: string | undefined;
  /** A value must meet them all. */
  readonly rules: readonly Rules[];
  readonly default: Value | undefined;
  readonly computed: string | undefined;
  readonly required: boolean;
  readonly immutable: boolean;
  readonly sensitive: boolean;
}

export interface CatalogEntry {
  readonly name: string;
  readonly kind: Item["kind"];
  readonly version: string | undefined;
  readonly vendors: readonly string[];
  readonly type: string | undefined;
  /** Its Margo profiles, and `kpt` if it has Kubernetes resources. */
  readonly profiles: readonly string[];
  readonly source: string;
  readonly description: string | undefined;
  readonly inputs: readonly InputEntry[];
}

export function entryOf(item: Item): CatalogEntry {
  const { name, kind, shelf, type } = item;
  const file = item.kind === "class" ? item.workloadClass.origin.file : item.blueprint.root;
  const source =
    shelf.kind === "shipped"
      ? "shipped"
      : shelf.git
        ? relative(shelf.paths[0] as string, file) || "."
        : (shelf.oci?.ref ?? file);
  if (item.kind === "class") {
    const { spec } = item.workloadClass;
    const inputs = inputEntries(inputsOf(undefined, type), [spec]);
    return {
      name,
      kind,
      version: undefined,
      vendors: Object.keys(spec.vendors),
      type: spec.type,
      profiles: [],
      source,
      description: spec.description,
      inputs,
    };
  }
  const { spec, application, description, resources, templates } = item.blueprint;
  const isKpt = !application || templates.length > 0 || resources.some(({ path }) => path === "Kptfile");
  const vendor = spec.vendor ?? application?.vendor;
  return {
    name,
    kind,
    version: spec.version ?? application?.version,
    vendors: vendor ? [vendor] : [],
    type: spec.implements,
    profiles: [...new Set(application?.profiles.map((profile) => profile.type)), ...(isKpt ? ["kpt"] : [])],
    source,
    description,
    inputs: inputEntries(inputsOf(item.blueprint, type), []),
  };
}

/** The inputs, with what `layers` (lowest first) already give them as defaults. */
export function inputEntries(inputs: Inputs, layers: readonly Pick<LayerSpec, "inputs" | "computed">[]): InputEntry[] {
  return Array.from(inputs.values(), (input): InputEntry => {
    const { name, immutable, sensitive, optional } = input;
    const layer = layers.findLast((each) => own(each.inputs, name) !== undefined || own(each.computed, name));
    const declarations = input.declarations.map(({ declaration }) => declaration);
    const value = layer ? own(layer.inputs, name) : defaultOf(input);
    const computed = layer ? own(layer.computed, name) : declarations.find((each) => each.computed)?.computed;
    return {
      name,
      description: declarations.find((each) => each.description)?.description,
      rules: declarations.map(
        ({ default: _d, computed: _c, optional: _o, immutable: _i, sensitive: _s, description: _t, ...rules }) => rules,
      ),
      default: sensitive && value !== undefined ? MASK : value,
      computed,
      required: !optional && value === undefined && computed === undefined,
      immutable,
      sensitive,
    };
  });
}
