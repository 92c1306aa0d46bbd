import { existsSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { MASK, type Rules } from "../../functions/validation/rules.ts";
import { own, type Value } from "../../functions/yaml/value.ts";
import { checkOut, resolveRef } from "../../repositories/git/checkout.ts";
import { remoteOf } from "../../repositories/git/remote.ts";
import { describeProblem, fault, type Problem, problemsOf } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import type { Blueprint } from "../../topology/fleet/blueprint.ts";
import { type Fleet, fleetOf } from "../../topology/fleet/fleet.ts";
import { requestsOf } from "../../topology/fleet/layers.ts";
import { defaultOf, type Inputs, inputsOf } from "../../topology/inputs/interface.ts";
import type { LayerSpec } from "../../topology/schema/layer.ts";
import type { WorkloadClass, WorkloadType } from "../../topology/schema/resources.ts";
import { blueprintFolders, loadFleet } from "../load/files.ts";
import type { Session } from "../load/session.ts";
import { shipped } from "./installation.ts";

/** Where catalog entries come from. */
export interface Shelf {
  readonly kind: "fleet" | "shipped" | "folder" | "git";
  readonly paths: readonly string[];
  readonly git?: { readonly repo: string; readonly ref: string | undefined };
}

interface Found {
  readonly name: string;
  readonly shelf: Shelf;
  readonly type: WorkloadType | undefined;
}

export type Item =
  | (Found & { readonly kind: "blueprint"; readonly blueprint: Blueprint })
  | (Found & { readonly kind: "class"; readonly workloadClass: WorkloadClass });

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

export function isGitUrl(source: string): boolean {
  return existsSync(source)
    ? existsSync(join(source, "HEAD")) && existsSync(join(source, "objects"))
    : /^[\w+]+:\/\/|^[^/]+:/.test(source);
}

/** The blueprints and classes in a folder or git repository; without one, the fleet's and the shipped ones. */
export async function findItems(
  session: Session,
  source?: string,
  ref?: string,
): Promise<{ items: Item[]; warnings: Problem[] }> {
  const warnings: Problem[] = [];
  const warn = (error: unknown): undefined => {
    warnings.push(
      ...problemsOf(error)
        .slice(0, 1)
        .map((each) => ({ message: `left out: ${describeProblem(each)}` })),
    );
  };
  const items = new Map<string, Item>();
  for (const shelf of await shelvesOf(session, source, ref)) {
    const fleet = (await (async () => loadFleet(shelf.paths))().catch(warn)) ?? fleetOf([], async () => undefined);
    const add = (item: Item): void => {
      const isHidden =
        shelf.kind === "shipped" &&
        [...items.values()].some(({ name, kind }) => name === item.name && kind === item.kind);
      if (!isHidden) items.set(item.kind === "class" ? `class ${item.name}` : item.blueprint.directory, item);
    };
    for (const workloadClass of fleet.classes.values()) {
      add({
        kind: "class",
        name: workloadClass.name,
        shelf,
        workloadClass,
        type: fleet.types.get(workloadClass.spec.type ?? ""),
      });
    }
    for (const folder of foldersOf(shelf, fleet)) {
      const blueprint = await session.blueprints.fromFolder(folder).catch(warn);
      if (blueprint)
        add({
          kind: "blueprint",
          name: blueprint.name,
          shelf,
          blueprint,
          type: fleet.types.get(blueprint.spec.implements ?? ""),
        });
    }
  }
  return { items: [...items.values()], warnings };
}

async function shelvesOf(session: Session, source: string | undefined, ref: string | undefined): Promise<Shelf[]> {
  if (source === undefined) {
    return [
      { kind: "fleet", paths: session.options.fleet },
      { kind: "shipped", paths: [shipped("blueprints"), shipped("examples/us-west/classes.yaml")] },
    ];
  }
  if (!isGitUrl(source) && ref === undefined) {
    if (!existsSync(source)) throw fault("there is no such folder", { file: source });
    return [{ kind: "folder", paths: [source] }];
  }
  const remote = remoteOf(source, ".");
  const folder = await checkOut(session.git, remote, await resolveRef(session.git, remote, ref), "");
  return [{ kind: "git", paths: [folder], git: { repo: remote.url, ref } }];
}

function foldersOf({ paths, kind }: Shelf, fleet: Fleet): string[] {
  const named = [...requestsOf(fleet).values()].flatMap(({ reference: { path }, origin }) =>
    path && kind === "fleet" ? relative(".", resolve(dirname(origin.file), path)) : [],
  );
  return [
    ...new Map(
      [...named.filter(existsSync), ...blueprintFolders(paths)].map((folder) => [realpathSync(folder), folder]),
    ).values(),
  ];
}

export function itemNamed(items: readonly Item[], name: string): Item {
  const item = items.find((each) => each.name === name);
  if (!item)
    throw fault(
      `the catalog has no "${name}"; ${suggest(
        name,
        items.map((each) => each.name),
      )}`,
    );
  return item;
}

export function entryOf(item: Item): CatalogEntry {
  const { name, kind, shelf, type } = item;
  const file = item.kind === "class" ? item.workloadClass.origin.file : item.blueprint.root;
  const source =
    shelf.kind === "shipped" ? "shipped" : shelf.git ? relative(shelf.paths[0] as string, file) || "." : file;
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
