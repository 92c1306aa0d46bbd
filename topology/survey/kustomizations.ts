import { posix } from "node:path";
import { isKustomization } from "../../functions/pipeline/package-files.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { decodeText, parseNode } from "../../functions/yaml/parse.ts";
import { get, itemsOf, textAt } from "../../functions/yaml/tree.ts";
import { type Origin, type Problem, problem, problemsOf } from "../../support/problem.ts";
import { listSome } from "../../support/wording.ts";
import type { Tree } from "../records/published.ts";
import { KUBERNETES } from "../stamping/output.ts";
import type { FileEdit } from "./proposal.ts";

const LISTS = ["resources", "bases", "components", "patches", "patchesStrategicMerge"];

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
