import { fault, fieldName } from "../../support/problem.ts";
import { compileRegex, escapeRegex } from "../../support/regex.ts";
import { updateEverywhere } from "../krm/field-path.ts";
import { type Config, configData, eachResource, type Step } from "../krm/function.ts";
import { describeResource } from "../krm/resource.ts";
import { wantsText } from "../kubernetes/types.ts";
import { mapEntries, put, withEntries, withValue } from "../yaml/edit.ts";
import { equal } from "../yaml/equal.ts";
import { parseNode } from "../yaml/parse.ts";
import { printInline } from "../yaml/print.ts";
import { type Collection, commentOf, EMPTY_LIST, get, type Node, type Scalar, scalar } from "../yaml/tree.ts";
import { own } from "../yaml/value.ts";
import { fromUntypedText } from "./untyped-text.ts";

const MARK = "kpt-set: ";
const SETTER = /\$\{([^}]*)\}/g;

type Setters = Readonly<Record<string, string>>;

export function applySetters(config: Config): Step {
  const setters = config.node ? configData({ ...config, node: withListsAsText(config.node) }) : {};
  return eachResource((node) =>
    updateEverywhere(node, (each, path) => {
      const comment = commentOf(each);
      if (!comment.startsWith(MARK) || each.value.kind === "map") return each;
      const pattern = comment.slice(MARK.length).trim();
      const names = Array.from(pattern.matchAll(SETTER), ([, name]) => name as string);
      if (!names.some((name) => own(setters, name) !== undefined)) return each;
      const refuse = (cause: string): never => {
        throw fault(`${describeResource(node)}, ${fieldName(path)}: ${cause}`);
      };
      const { value } = each;
      if (value.kind === "scalar")
        return withValue(
          each,
          fromUntypedText(filled(value, { pattern, names }, setters, refuse), value, () => wantsText(node, path)),
        );
      if (pattern !== `\${${names[0]}}`) refuse(`a list takes one whole setter, not ${pattern}`);
      return withValue(each, setList(value, own(setters, names[0] as string) ?? "", refuse));
    }),
  );
}

/** A ConfigMap's values ought to be text, but kpt's function takes a list too. */
function withListsAsText(config: Collection): Collection {
  const data = get(config, "data");
  if (data?.kind !== "map") return config;
  return put(
    config,
    "data",
    mapEntries(data, (each) =>
      each.value.kind === "scalar" ? each : withValue(each, scalar(printInline(each.value))),
    ),
  );
}

function filled(
  old: Scalar,
  { pattern, names }: { pattern: string; names: readonly string[] },
  setters: Setters,
  refuse: (cause: string) => never,
): string {
  const present = (name: string): string | undefined => {
    const parts = pattern.split(SETTER).map((part, at) => (at % 2 === 0 ? escapeRegex(part) : "(.*)"));
    return compileRegex(parts.join(""))(old.text)?.[names.indexOf(name) + 1] || undefined;
  };
  return pattern.replace(
    SETTER,
    (_, name) => own(setters, name) ?? present(name) ?? refuse(`give a value for the setter "${name}"`),
  );
}

function setList(old: Collection, text: string, refuse: (cause: string) => never): Node {
  const list = parseNode(text, "the setter's value") ?? EMPTY_LIST;
  if (list.kind !== "list") return refuse("this is a list, so its setter must be a YAML list too");
  return equal(old, list) ? old : withEntries(old, list.entries);
}
