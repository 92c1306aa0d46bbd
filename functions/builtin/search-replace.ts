import picomatch from "picomatch/posix.js";
import * as z from "zod";
import { Budget } from "../../support/budget.ts";
import { fault, fieldName, type Path } from "../../support/problem.ts";
import { compileRegex, escapeRegex } from "../../support/regex.ts";
import { dottedPath, update, updateEverywhere } from "../krm/field-path.ts";
import { type Config, configData, eachResource, type Result, type Step } from "../krm/function.ts";
import type { Resource } from "../krm/resource.ts";
import { wantsText } from "../kubernetes/types.ts";
import { decode } from "../validation/decode.ts";
import { withComment, withValue } from "../yaml/edit.ts";
import type { Entry, Node } from "../yaml/tree.ts";
import { fromUntypedText } from "./untyped-text.ts";

const option = z.string().optional();
const schema = z
  .strictObject({
    "by-value": option,
    "by-value-regex": option,
    "by-path": option,
    "by-file-path": option,
    "put-value": option,
    "put-comment": option,
  })
  .refine((options) => !options["by-value"] || !options["by-value-regex"], "give by-value or by-value-regex, not both");

type Options = z.infer<typeof schema>;
/** The groups of the match, if the entry is one that was searched for. */
type Search = (each: Entry, path: Path) => readonly string[] | undefined;

export function searchReplace(config: Config): Step {
  const options = decode(schema, configData(config), config.origin);
  const { "by-path": byPath, "by-file-path": glob, "put-value": value, "put-comment": comment } = options;
  const isInFile = glob ? picomatch(glob, { dot: true }) : () => true;
  const search = compileSearch(options);
  if (!value && !comment) {
    return (resources) => ({
      resources,
      results: resources.filter(({ path }) => isInFile(path)).flatMap((each) => matchesIn(each, search)),
    });
  }
  const hasValueTest = options["by-value"] || options["by-value-regex"];
  const created = value && byPath && !hasValueTest && !/[*[]/.test(byPath) && dottedPath(byPath, { create: true });
  const replace = (node: Node, each: Entry, path: Path): Entry => {
    const groups = search(each, path);
    if (!groups) return each;
    const isSet = value && each.value.kind === "scalar";
    const set = isSet
      ? withValue(
          each,
          fromUntypedText(expand(value, groups), each.value, () => wantsText(node, path)),
        )
      : each;
    return comment ? withComment(set, expand(comment, groups)) : set;
  };
  return eachResource((node, { path }) => {
    if (!isInFile(path)) return node;
    return created
      ? update(node, created, (old) => fromUntypedText(value, old, () => wantsText(node, byPath.split("."))))
      : updateEverywhere(node, (each, at) => replace(node, each, at));
  });
}

function compileSearch({ "by-value": value, "by-value-regex": pattern, "by-path": byPath }: Options): Search {
  const searchValue = pattern ? compileRegex(pattern) : undefined;
  const searchPath = byPath ? compileRegex(pathPattern(byPath)) : undefined;
  const lastKey = /(?:^|\.)([\w-]+)$/.exec(byPath ?? "")?.[1] ?? "";
  return ({ key, value: node }, path) => {
    if (node.kind === "map" || !key.endsWith(lastKey) || !(value || pattern || byPath)) return undefined;
    if (node.kind !== "scalar") return !value && !pattern && searchPath?.(`.${fieldName(path)}`) ? [] : undefined;
    const groups = searchValue ? searchValue(node.text) : !value || node.text === value ? [] : undefined;
    return groups && (!searchPath || searchPath(`.${fieldName(path)}`)) ? groups : undefined;
  };
}

/** `*` is one part of a path, `**` any number of them, and `[*]` any index. */
function pathPattern(path: string): string {
  const parts = path.split(".").map((part) => {
    if (part === "**") return String.raw`(?:\.[^.]+)*`;
    return `\\.${escapeRegex(part).replaceAll("\\[\\*\\]", "\\[\\d+\\]").replace(/^\\\*/, "[^.]+")}`;
  });
  return `^${parts.join("")}$`;
}

function expand(text: string, groups: readonly string[]): string {
  if (groups.length === 0) return text;
  // Each call may multiply the length of a text.
  new Budget().spendOnText((text.split("${").length - 1) * (groups[0]?.length ?? 0));
  return text.replace(/\$\{(\d+)\}/g, (_, group) => {
    const found = groups[Number(group)];
    if (found === undefined) throw fault(`by-value-regex has no group ${group}`);
    return found;
  });
}

function matchesIn({ node, path: file }: Resource, search: Search): Result[] {
  const results: Result[] = [];
  updateEverywhere(node, (each, path) => {
    if (each.value.kind === "scalar" && search(each, path)) {
      results.push({ severity: "info", message: "matched", field: { path: fieldName(path) }, file: { path: file } });
    }
    return each;
  });
  return results;
}
