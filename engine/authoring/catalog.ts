import { existsSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { originOf } from "../../functions/yaml/origin.ts";
import { checkOut, resolveRef } from "../../repositories/git/checkout.ts";
import { remoteOf } from "../../repositories/git/remote.ts";
import { DOCKER_ACCESS } from "../../repositories/oci/credentials.ts";
import { Registry } from "../../repositories/oci/registry.ts";
import { partition } from "../../support/collections.ts";
import { describeProblem, fault, type Problem, problemsOf } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import type { Blueprint } from "../../topology/fleet/blueprint.ts";
import { type Fleet, fleetOf } from "../../topology/fleet/fleet.ts";
import { requestsOf } from "../../topology/fleet/layers.ts";
import { describeOciReference, type OciReference, parseOciReference } from "../../topology/schema/oci.ts";
import type { WorkloadClass, WorkloadType } from "../../topology/schema/resources.ts";
import { blueprintFolders, loadFleet } from "../load/files.ts";
import type { Session } from "../load/session.ts";
import { shipped } from "./installation.ts";

const MAX_VERSIONS = 20;

/** Where catalog entries come from. */
export interface Shelf {
  readonly kind: "fleet" | "shipped" | "folder" | "git" | "registry";
  readonly paths: readonly string[];
  readonly git?: { readonly repo: string; readonly ref: string | undefined };
  readonly oci?: { readonly ref: string };
}

interface Found {
  readonly name: string;
  readonly shelf: Shelf;
  readonly type: WorkloadType | undefined;
}

export type Item =
  | (Found & { readonly kind: "blueprint"; readonly blueprint: Blueprint })
  | (Found & { readonly kind: "class"; readonly workloadClass: WorkloadClass });

export function isGitUrl(source: string): boolean {
  return existsSync(source)
    ? existsSync(join(source, "HEAD")) && existsSync(join(source, "objects"))
    : /^[\w+]+:\/\/|^[^/]+:/.test(source);
}

/** The blueprints and classes in a folder, a git repository or a registry; without one, the fleet's and the shipped ones. */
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
  const reference = source === undefined ? undefined : registryIn(source);
  if (reference)
    return { items: await registryItems(session, { ...reference, tag: ref ?? reference.tag }, warn), warnings };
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

/** Without `oci://`, a source is taken for a registry's only if it is no folder and does not end as a git URL does. */
function registryIn(source: string): OciReference | undefined {
  const reference = existsSync(source) || source.endsWith(".git") ? undefined : parseOciReference(source);
  if (!reference && source.startsWith("oci://"))
    throw fault(`"${source}" is not a registry's repository, such as oci://registry.example.com/apps/shop`);
  return reference;
}

/** The package that the reference names, or else the repository's latest versions, with the newest release first. */
async function registryItems(
  session: Session,
  reference: OciReference,
  warn: (error: unknown) => undefined,
): Promise<Item[]> {
  const itemAt = async (tag: string | undefined): Promise<Item> => {
    const ref = describeOciReference({ ...reference, tag });
    if (!parseOciReference(ref)) throw fault(`"${tag}" is not a tag`);
    const blueprint = await session.blueprints.fromRegistry(ref, originOf(ref, undefined));
    return {
      kind: "blueprint",
      name: blueprint.name,
      shelf: { kind: "registry", paths: [], oci: { ref } },
      blueprint,
      type: undefined,
    };
  };
  if (reference.tag ?? reference.digest) return [await itemAt(reference.tag)];
  // Other tags are signatures, or names such as `latest` that move.
  const versions = (await new Registry(reference, DOCKER_ACCESS).tags()).filter((tag) => /^v?\d/.test(tag));
  const [previews, releases] = partition(
    versions.sort((a, b) => b.localeCompare(a, "en", { numeric: true })),
    (tag) => tag.includes("-"),
  );
  const items = await Promise.all(
    [...releases, ...previews].slice(0, MAX_VERSIONS).map((tag) => itemAt(tag).catch(warn)),
  );
  return items.filter((item) => item !== undefined);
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
