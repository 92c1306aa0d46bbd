import { readdirSync, realpathSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { emptyFile, readText, realPath } from "../../functions/pipeline/package-files.ts";
import { parseDocuments } from "../../functions/yaml/parse.ts";
import { lineOf } from "../../functions/yaml/tree.ts";
import { toValue } from "../../functions/yaml/value.ts";
import { compareText, once } from "../../support/collections.ts";
import { Fault, fault, type Origin, type Problem, problem, problemsOf } from "../../support/problem.ts";
import { BLUEPRINT_MARKERS } from "../../topology/fleet/blueprint.ts";
import { type Fleet, FleetBuilder, isMeantForTopovar } from "../../topology/fleet/fleet.ts";
import { misreadValues } from "./misread-values.ts";

/** Lists what `render` has written, a line of JSON for each variant. A folder without it is not ours to change. */
export const OUT_DIR_MARKER = ".topovar-render";
export const MAX_FLEET_FILE_BYTES = 128 << 20;
const MAX_PROBLEMS = 50;
const PASSED_OVER = /^\.|^node_modules$|\.git$/;

/** Where a path, as the user knows it, lies on disk. It differs when an earlier revision is read. */
export type Locate = (path: string) => string;

/** Reads the YAML and JSON in files and folders. Throws with every mistake that it finds. */
export function loadFleet(paths: readonly string[], locate: Locate = (path) => path): Fleet {
  const { fleet, problems } = loadWhatIsValid(paths, locate);
  if (problems.length > 0) throw new Fault(problems);
  return fleet;
}

/** The same, but the documents that have a mistake are only left out. */
export function loadWhatIsValid(
  paths: readonly string[],
  locate: Locate = (path) => path,
): { fleet: Fleet; problems: Problem[] } {
  const builder = new FleetBuilder();
  const problems: Problem[] = [];
  const warnings: Problem[] = [];
  /** The files that hold one of Topovar's resources, and those that hold some other. */
  const [ours, foreign] = [new Set<string>(), new Set<string>()];
  const attempt = (work: () => void): void => {
    try {
      work();
    } catch (error) {
      problems.push(...problemsOf(error));
    }
  };
  for (const file of scan(paths, locate).files) {
    attempt(() => {
      const text = readText(locate(file), file, MAX_FLEET_FILE_BYTES);
      if (text.trim() === "") warnings.push(emptyFile(file));
      // Trees are dropped as they are read, and parsed again only if a problem needs a line.
      const reparsed = once(() => Array.from(parseDocuments(text, file), ({ node }) => node));
      let count = 0;
      for (const { node } of parseDocuments(text, file)) {
        const index = count++;
        const origin: Origin = { file, lineOf: (path) => lineOf(reparsed()[index], path), path: [] };
        for (const [document, at] of FleetBuilder.expand(toValue(node), origin)) {
          if (problems.length < MAX_PROBLEMS) attempt(() => builder.add(document, at));
          if (isMeantForTopovar(document)) ours.add(file);
          else if (document.kind) foreign.add(file);
        }
        if (ours.has(file) && warnings.length < MAX_PROBLEMS) warnings.push(...misreadValues(node, origin));
      }
    });
  }
  const fleet = builder.build();
  const used = injects(fleet) ? new Set([...ours, ...foreign]) : ours;
  return { fleet: { ...fleet, warnings: [...ignoredPaths(paths, used, locate), ...warnings] }, problems };
}

function injects({ topologies, classes }: Fleet): boolean {
  const layers = [
    ...topologies.flatMap(({ spec }) => spec.workloads.flatMap((each) => [each, ...(each.overrides ?? [])])),
    ...[...classes.values()].flatMap(({ spec }) => Object.values(spec.vendors)),
  ];
  return layers.some(({ inject }) => inject?.length);
}

/** The files that were named one by one, and that gave the fleet nothing. */
function ignoredPaths(paths: readonly string[], used: ReadonlySet<string>, locate: Locate): Problem[] {
  const isFile = (path: string): boolean => statSync(locate(path)).isFile();
  const named = paths.filter((path) => !used.has(path) && isFile(path));
  const real = new Set(named.length > 0 ? [...used].filter(isFile).map((file) => realpathSync(locate(file))) : []);
  return named
    .filter((path) => !real.has(realpathSync(locate(path))))
    .map((file) =>
      problem("this file is ignored: it holds no resource of Topovar's, and nothing that is injected", { file }),
    );
}

/** Whether a fleet's folder would be read from this path in it. */
export function isFleetFile(path: string): boolean {
  return /\.(?:ya?ml|json)$/i.test(path) && !path.split(sep).some((name) => PASSED_OVER.test(name));
}

/** The blueprints in these folders, at any depth. */
export function blueprintFolders(paths: readonly string[]): string[] {
  return scan(paths, (path) => path).blueprints;
}

/** The files named, and those in the folders named. Blueprints, hidden folders and Topovar's own output are not entered. */
export function scan(paths: readonly string[], locate: Locate): { files: string[]; blueprints: string[] } {
  const blueprints: string[] = [];
  const files = new Map<string, string>();
  const folders = new Set<string>();
  const visit = (folder: string, isNamed: boolean): void => {
    const real = realpathSync(locate(folder));
    if (folders.has(real)) return;
    folders.add(real);
    const entries = readdirSync(real, { withFileTypes: true }).sort((a, b) => compareText(a.name, b.name));
    const isBlueprint = entries.some(({ name }) => BLUEPRINT_MARKERS.includes(name));
    if (isBlueprint) blueprints.push(folder);
    if (!isNamed && (isBlueprint || entries.some(({ name }) => name === OUT_DIR_MARKER))) return;
    for (const entry of entries) {
      if (PASSED_OVER.test(entry.name)) continue;
      const path = join(folder, entry.name);
      const isLink = entry.isSymbolicLink();
      if (isLink ? statSync(locate(path), { throwIfNoEntry: false })?.isDirectory() : entry.isDirectory())
        visit(path, false);
      else if (isFleetFile(entry.name)) files.set(isLink ? realPath(locate(path), path) : join(real, entry.name), path);
    }
  };
  for (const path of paths) {
    const stats = statSync(locate(path), { throwIfNoEntry: false });
    if (!stats) throw fault("there is no such file or folder", { file: path });
    if (stats.isDirectory()) visit(path, true);
    else files.set(stats.isFile() ? realpathSync(locate(path)) : path, path);
  }
  return { files: [...files.values()], blueprints };
}
