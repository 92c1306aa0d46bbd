import { holdsSomething } from "../../functions/krm/files.ts";
import { type Resource, requireResource } from "../../functions/krm/resource.ts";
import type { PackageFile } from "../../functions/pipeline/package-files.ts";
import { asCommentText, withEntries } from "../../functions/yaml/edit.ts";
import { type Frame, parseDocuments, requireFewParts } from "../../functions/yaml/parse.ts";
import { asBuildable, requireReadableToGo } from "../../functions/yaml/standardize.ts";
import { type Collection, type Entry, type Layout, type Node, scalar } from "../../functions/yaml/tree.ts";
import { toNode, type Value } from "../../functions/yaml/value.ts";
import { memoize } from "../../support/collections.ts";
import { Fault, fault, problemsOf } from "../../support/problem.ts";
import { compileTemplate } from "./handlebars.ts";
import type { Tokenized } from "./tokens.ts";
import { fillText, hasToken, loneToken, TOKEN } from "./tokens.ts";
import type { Evaluator, Variables } from "./variables.ts";

const MAX_SHAPES = 64;
/** Of shapes longer than this, only the last is kept. */
const MAX_KEPT_SHAPE = 1 << 17;

export interface FileTemplate extends Evaluator<Resource[]> {
  readonly file: string;
}

/** Puts one variant's values into a parsed shape. Parts without tokens have none, and are shared. */
type Fill<T> = (values: Tokenized) => T;

/** Handlebars gives a shape with tokens for values. Each distinct shape is parsed once; values go into its tree. */
export function compileFileTemplate(source: PackageFile): FileTemplate {
  const { file } = source;
  const path = source.path.slice(0, -".hbs".length);
  const template = compileTemplate(source.text, file);
  const fillsOf = ({ shape, shapeLines }: Tokenized): Fill<Resource>[] =>
    [...parseDocuments(asBuildable(shape), file, shapeLines())]
      .filter(holdsSomething)
      .map(({ node, frame }, index): Fill<Resource> => {
        requireReadableToGo(frame?.text ?? "", file);
        const resource = (filled: Node, around: Frame | undefined): Resource => ({
          node: requireResource(filled, file),
          frame: around,
          package: source.package,
          path,
          index,
        });
        if (!frame || !hasToken(frame.text)) {
          const fixed = resource(node, frame);
          return () => fixed;
        }
        const fill = compileNode(node, file) ?? (() => ({ ...node }));
        const isFramed = hasToken(frame.before + frame.after);
        return (values) =>
          resource(
            fill(values),
            isFramed
              ? { ...frame, before: fillComments(frame.before, values), after: fillComments(frame.after, values) }
              : frame,
          );
      });
  let latest: Tokenized;
  const fillsFor = memoize(() => fillsOf(latest), MAX_SHAPES);
  const keptLarge = memoize((shape: string) => {
    requireFewParts([shape], file);
    return fillsOf(latest);
  }, 1);

  const evaluate = (variables: Variables): Resource[] => {
    const values = template.evaluate(variables);
    latest = values;

    try {
      return (values.shape.length > MAX_KEPT_SHAPE ? keptLarge(values.shape) : fillsFor(values.shape)).map((fill) =>
        fill(values),
      );
    } catch (error) {
      throw new Fault(problemsOf(error).map(({ message, at }) => ({ message: message.replace(TOKEN, "{{…}}"), at })));
    }
  };
  return { file, reads: template.reads, evaluate };
}

function compileNode(node: Node, file: string): Fill<Node> | undefined {
  if (node.kind !== "scalar") return compileCollection(node, file);
  if (!hasToken(node.text)) return undefined;
  const lone = node.raw === node.text ? loneToken(node.text) : undefined;
  if (lone !== undefined) return ({ values }) => toNode(values[lone] as Value);
  return (values) => scalar(fillText(node.text, values, file));
}

function compileCollection(node: Collection, file: string): Fill<Node> | undefined {
  const fills = node.entries.map((each) => compileEntry(each, file));
  if (!fills.some(Boolean)) return undefined;
  const hasFilledKey = node.entries.some(({ key }) => hasToken(key));
  return (values) => {
    const entries = node.entries.map((each, index) => fills[index]?.(values) ?? each);
    if (hasFilledKey && new Set(entries.map(({ key }) => key)).size < entries.length) {
      throw fault("the template sets one key twice in this map", { file, line: entries[0]?.layout?.line });
    }
    return withEntries(node, entries);
  };
}

function compileEntry({ key, value, layout }: Entry, file: string): Fill<Entry> | undefined {
  const fill = compileNode(value, file);
  const isKeyFilled = hasToken(key);
  const hasFilledComment = hasToken(layout?.above) || hasToken(layout?.comment);
  if (!fill && !isKeyFilled && !hasFilledComment && !hasToken(layout?.text)) return undefined;
  const bare: Layout | undefined = layout && { ...layout, text: undefined, key: isKeyFilled ? undefined : layout.key };
  return (values) => ({
    key: isKeyFilled ? fillText(key, values, file) : key,
    value: fill ? fill(values) : value,
    layout:
      bare && hasFilledComment
        ? { ...bare, above: fillComments(bare.above, values), comment: fillComments(bare.comment, values) }
        : bare,
  });
}

function fillComments(text: string, values: Tokenized): string {
  return text.replace(TOKEN, (token) => asCommentText(fillText(token, values)));
}
