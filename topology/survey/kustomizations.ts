import { posix } from "node:path";
import { isKustomization } from "../../functions/pipeline/package-files.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { decodeText, parseNode } from "../../functions/yaml/parse.ts";
import { get, itemsOf, textAt } from "../../functions/yaml/tree.ts";
import { ensure } from "../../support/collections.ts";
import { type Origin, type Problem, problem, problemsOf } from "../../support/problem.ts";
import { listSome } from "../../support/wording.ts";
import { KUBERNETES } from "../fleet/repository.ts";
import type { Tree } from "../records/history.ts";
import type { Published } from "../records/published.ts";
import type { FileEdit, Pending, Proposal } from "./proposal.ts";

const NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const LISTS = ["resources", "bases", "components", "patches", "patchesStrategicMerge"];

/** A file of a workload that no kustomization reaches, and the line that would. */
interface MissingLine {
  readonly path: string;
  readonly problem: Problem;
}

/**
 * The lines of people's kustomizations that name a file or folder which these edits delete. Kustomize refuses to build
 * with such a line, and that stops the cluster's whole sync.
 */
export async function danglingReferences(edits: readonly FileEdit[], tree: Tree): Promise<Problem[]> {
  const deleted = new Set(edits.flatMap(([path, blob]) => (blob === null && path.startsWith(KUBERNETES) ? path : [])));
  const before = deleted.size > 0 ? [...tree.files.keys()].filter((path) => path.startsWith(KUBERNETES)) : [];
  const added = edits.flatMap(([path, blob]) =>
    blob && path.startsWith(KUBERNETES) && !tree.files.has(path) ? path : [],
  );
  const after = [...before.filter((path) => !deleted.has(path)), ...added];
  const has = (paths: readonly string[], target: string): boolean =>
    paths.some((path) => `${path}/`.startsWith(`${target}/`));

  const problems: Problem[] = [];
  for (const file of after.filter((path) => isKustomization({ path }))) {
    const folder = posix.dirname(file);
    const news = added.filter((path) => !path.endsWith("Kptfile")).map((path) => posix.relative(folder, path));
    const advice =
      news.length > 0 ? `remove the line, and list ${listSome(news)} if they are to be applied` : "remove the line";
    for (const { name, origin } of await referencesIn(file, tree)) {
      const target = posix.join(folder, name).replace(/\/$/, "");
      if (has(before, target) && !has(after, target))
        problems.push(
          problem(`this change deletes ${name}, so the kustomization would no longer build; ${advice}`, origin),
        );
    }
  }
  return problems;
}

/** Leaving out one of a workload's files is a person's choice. A new file, or the whole workload, is an oversight. */
export async function leftOut(proposal: Pending, { tree }: Published): Promise<Problem[]> {
  if (proposal.kind !== "write") return [];
  const paths = Object.keys(proposal.record.files);
  const missing = await missingReferences(paths, tree);
  return distinctProblems(isWholly(missing, paths) ? missing : missing.filter(({ path }) => !tree.files.has(path)));
}

/** A workload that is published and not applied has nothing to hold, so it gets a warning. */
export async function warnIfLeftOut(proposal: Proposal, { tree, workloads }: Published): Promise<Proposal> {
  if (proposal.kind !== "current") return proposal;
  const { files = {}, previousFiles = files } = workloads.get(proposal.workload)?.record ?? {};
  const paths = Object.keys(files);
  const missing = await missingReferences(paths, tree);
  if (missing.length === 0) return proposal;
  const warnings = [...proposal.warnings, ...(isWholly(missing, paths) ? distinctProblems(missing) : [])];
  return { ...proposal, warnings, isChangeLeftOut: missing.some(({ path }) => files[path] !== previousFiles[path]) };
}

function isWholly(missing: readonly MissingLine[], paths: readonly string[]): boolean {
  return missing.length > 0 && missing.length === paths.filter(isApplied).length;
}

function distinctProblems(missing: readonly MissingLine[]): Problem[] {
  return [...new Map(missing.map(({ problem }) => [problem.message, problem])).values()];
}

function isApplied(path: string): boolean {
  return path.startsWith(KUBERNETES) && !path.endsWith("/Kptfile");
}

/**
 * The lines that people's kustomizations lack for these files of a workload to be applied. Flux takes every file, down
 * to a folder that has a kustomization. From there on, it takes only what that lists.
 */
async function missingReferences(paths: readonly string[], tree: Tree): Promise<MissingLine[]> {
  const kustomizationIn = (folder: string): string | undefined =>
    NAMES.map((name) => `${folder}/${name}`).find((file) => tree.files.has(file));
  const reached = new Map<string, Promise<Set<string>>>();
  const reach = async (file: string, into: Set<string>): Promise<Set<string>> => {
    for (const { name } of await referencesIn(file, tree)) {
      const target = posix.join(posix.dirname(file), name).replace(/\/$/, "");
      const inner = into.has(target) ? undefined : kustomizationIn(target);
      into.add(target);
      if (inner) await reach(inner, into);
    }
    return into;
  };
  const missing: MissingLine[] = [];
  for (const path of paths.filter(isApplied)) {
    const around = Array.from(path.matchAll(/\//g), ({ index }) => kustomizationIn(path.slice(0, index)) ?? []).flat();
    const [outermost] = around;
    if (!outermost) continue;
    const all = await ensure(reached, outermost, () => reach(outermost, new Set()));
    if (all.has(path)) continue;
    // The line belongs in the innermost kustomization that is built. It names the next one inside, if there is one.
    const depth = around.findLastIndex((each) => each === outermost || all.has(posix.dirname(each)));
    const [file = outermost, inner] = around.slice(depth);
    const line = posix.relative(posix.dirname(file), inner ? posix.dirname(inner) : path);
    missing.push({
      path,
      problem: problem(`the agent applies only what this lists; add "- ${line}" to its resources`, { file }),
    });
  }
  return missing;
}

async function referencesIn(file: string, { files, read }: Tree): Promise<{ name: string; origin: Origin }[]> {
  const blob = files.get(file);
  try {
    const document = blob ? parseNode(decodeText(await read(blob), file), file) : undefined;
    return LISTS.flatMap((list) =>
      itemsOf(get(document, list)).flatMap((item, index) => {
        const name = textAt(item) ?? textAt(item, "path");
        return name ? { name, origin: originOf(file, document, list, index) } : [];
      }),
    );
  } catch (error) {
    // One that cannot be parsed does not build today either.
    problemsOf(error);
    return [];
  }
}
