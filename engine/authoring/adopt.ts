import { existsSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { mapFields } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import type { Fleet } from "../../topology/fleet/fleet.ts";
import type { BlueprintReference } from "../../topology/schema/layer.ts";
import type { Item } from "./catalog.ts";
import { printValues, resource } from "./documents.ts";

/** What it takes for a fleet to use a catalog item. */
export interface Adoption {
  /** The fields of a workload that name it. */
  readonly choice: { readonly class: string } | { readonly blueprint: BlueprintReference };
  /** Text by path. */
  readonly files: ReadonlyMap<string, string>;
  /** Folders to copy, by where they go. */
  readonly copies: ReadonlyMap<string, string>;
}

/** A shipped blueprint is copied, so that an upgrade of Topovar cannot change what is deployed. Others are referred to. */
export function adopt(item: Item, fleet: Fleet, folder: string): Adoption {
  const files = new Map<string, string>();
  const copies = new Map<string, string>();
  const { shelf, type } = item;
  const referTo = (root: string): BlueprintReference => {
    if (shelf.oci) return { oci: shelf.oci };
    if (shelf.git) return { git: { ...shelf.git, directory: relative(shelf.paths[0] as string, root) || undefined } };
    if (shelf.kind !== "shipped") return { path: relative(folder, root) || "." };
    const path = join("blueprints", basename(root));
    if (!existsSync(join(folder, path))) copies.set(join(folder, path), root);
    return { path };
  };
  const add = (kind: string, name: string, spec: unknown): void => {
    const file = join(folder, `${name}.yaml`);
    if (existsSync(file))
      throw fault(`the ${kind} would go here, and add overwrites nothing; move this file`, { file });
    files.set(file, printValues([resource(kind, { name }, spec)]));
  };

  if (type && !fleet.types.has(type.name)) add("WorkloadType", type.name, type.spec);
  if (item.kind === "blueprint") return { choice: { blueprint: referTo(item.blueprint.root) }, files, copies };
  const { name, spec, origin } = item.workloadClass;
  if (!fleet.classes.has(name)) {
    const vendors = mapFields(spec.vendors, (vendor) => {
      const path = vendor.blueprint?.path;
      return path ? { ...vendor, blueprint: referTo(resolve(dirname(origin.file), path)) } : vendor;
    });
    add("WorkloadClass", name, { ...spec, source: undefined, vendors });
  }
  return { choice: { class: name }, files, copies };
}
