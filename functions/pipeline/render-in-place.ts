import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Fault, fault } from "../../support/problem.ts";
import { parseResources, printFiles } from "../krm/files.ts";
import { fileOf } from "../krm/resource.ts";
import { parseNode } from "../yaml/parse.ts";
import { get } from "../yaml/tree.ts";
import type { Note } from "./call.ts";
import { isInside, isKustomization, type PackageFile, readPackageFiles } from "./package-files.ts";
import { createRenderer } from "./render.ts";
import { createRuntime, type FunctionOptions } from "./runtime.ts";

export interface RenderedInPlace {
  readonly written: readonly string[];
  readonly deleted: readonly string[];
  readonly notes: readonly Note[];
}

/** Reads a package. The function that it returns renders it, and writes nothing unless every function succeeds. */
export function openPackage(directory: string, options: FunctionOptions = {}): () => Promise<RenderedInPlace> {
  if (!existsSync(join(directory, "Kptfile"))) {
    throw fault("there is no Kptfile here; name a package's folder, or run kpt pkg init", { file: directory });
  }
  const files = readPackageFiles(directory).filter(isResourceFile);
  const given = files.flatMap((each) => parseResources(each.text, each.file, each));
  const renderer = createRenderer({ root: directory, directory, runtime: createRuntime(options) });
  const obstacles = renderer.prepare(given);
  if (obstacles.length > 0) throw new Fault(obstacles);

  return async () => {
    const { resources, notes } = await renderer.render(given);
    const before = printFiles(given);
    const after = printFiles(resources);
    const written = [...after.keys()].filter((path) => after.get(path) !== before.get(path));
    const deleted = [...before.keys()].filter((path) => !after.has(path));
    const known = new Set(files.map(fileOf));
    for (const path of written) if (!known.has(path)) requireFree(directory, path);
    for (const path of written) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), after.get(path) as string);
    }
    for (const path of deleted) rmSync(join(directory, path));
    return { written, deleted, notes: notes.flatMap(asSaidOfOnePackage) };
  };
}

/** There is no other cluster on which a selector might match. */
function asSaidOfOnePackage({ hasEffect, ...note }: Note): Note[] {
  if (hasEffect === undefined) return [note];
  return hasEffect ? [] : [{ ...note, message: note.message.replace(" on any cluster", ""), severity: "warning" }];
}

/** Templates wait for a cluster, and kustomize's and Margo's own files need not be Kubernetes resources. */
function isResourceFile(file: PackageFile): boolean {
  if (file.path.endsWith(".hbs")) return false;
  if (!isKustomization(file) && file.path !== "margo.yaml") return true;
  return get(parseNode(file.text, file.file), "kind") !== undefined;
}

function requireFree(directory: string, path: string): void {
  const file = join(directory, path);
  if (lstatSync(file, { throwIfNoEntry: false }))
    throw fault("a function would overwrite this file, which it was not given", { file });
  let existing = dirname(file);
  while (!lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing);
  if (!isInside(realpathSync(existing), realpathSync(directory)))
    throw fault("this path leads out of the package", { file });
}
