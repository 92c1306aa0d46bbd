import type { HelperOptions } from "handlebars";
import { own, type Value } from "../../functions/yaml/value.ts";
import { once } from "../../support/collections.ts";
import { lazyLibrary } from "../../support/lazy.ts";
import { Fault, fault, problemsOf } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import { asText, HELPERS, isTruthy } from "./helpers.ts";
import { describeMissing, type Evaluator, lookUp, type Reference, type Variables } from "./variables.ts";

/** Text in which each value is a token, so that no value can become YAML syntax. */
export interface Tokenized {
  readonly shape: string;
  readonly values: readonly Value[];
  /** The template's line for each value. */
  readonly lines: readonly number[];
}

const OPEN = "\uE000";
const CLOSE = "\uE001";
export const TOKEN = /\uE000(\d+)\uE001/g;

export function hasToken(text: string | undefined): boolean {
  return text?.includes(OPEN) ?? false;
}

/** The number of the token that the text consists of. */
export function loneToken(text: string): number | undefined {
  const number = /^\uE000(\d+)\uE001$/.exec(text)?.[1];
  return number === undefined ? undefined : Number(number);
}

export function fillText(text: string, { values, lines }: Tokenized, file?: string): string {
  return text.replace(TOKEN, (_, number) => atLine(file, lines[number], () => asText(values[number])));
}

const library = lazyLibrary<typeof import("handlebars")>("handlebars");
const BLOCKS: Readonly<Record<string, "test" | "needed">> = {
  if: "test",
  unless: "test",
  each: "needed",
  with: "needed",
};

/** One run of a template: what it reads, and what it has emitted so far. */
interface Evaluation {
  readonly variables: Variables;
  readonly file: string | undefined;
  readonly values: Value[];
  readonly lines: number[];
}

/** Helpers find the evaluation in Handlebars' data under this key, which no template can spell. */
const EVALUATION = OPEN;

const engine = once(() => {
  const handlebars = library().create();
  const evaluationIn = ({ data }: HelperOptions): Evaluation => data[EVALUATION];
  handlebars.registerHelper({
    $emit: (value: Value, line: number, options: HelperOptions) => {
      const { values, lines } = evaluationIn(options);
      lines.push(line);
      return `${OPEN}${values.push(value) - 1}${CLOSE}`;
    },
    $need: (value: Value | undefined, name: string, line: number, options: HelperOptions) => {
      if (value !== undefined) return value;
      const { variables, file } = evaluationIn(options);
      const reference = name.split("\0");
      const isFromRoot = reference.length > 1 && lookUp(variables, reference) === undefined;
      const message = isFromRoot
        ? describeMissing(variables, reference, "test for it with {{#if}}")
        : `${reference.join(".")} has no value`;
      throw located(fault(message), file, line);
    },
    $call: (name: string, line: number, ...args: unknown[]) => {
      const { file } = evaluationIn(args.pop() as HelperOptions);
      return atLine(file, line, () => HELPERS[name]?.run(...(args as Value[])));
    },
    $test: isTruthy,
  });
  return handlebars;
});

/** Compiles a template in which every missing name is an error. `file` names it, if it is a whole file. */
export function compileTemplate(source: string, file?: string): Evaluator<Tokenized> {
  if (hasToken(source)) throw located(fault("a template cannot hold the character U+E000"), file, undefined);
  const reads: Reference[] = [];
  const program = parse(source, file);
  rewriteProgram(program, { reads, file });
  const template = engine().compile(program, {
    noEscape: true,
    knownHelpers: { $emit: true, $need: true, $call: true, $test: true },
    knownHelpersOnly: true,
  });
  return {
    reads,
    evaluate: (variables) => {
      const evaluation: Evaluation = { variables, file, values: [], lines: [] };
      const shape = template(variables, {
        data: { root: variables, [EVALUATION]: evaluation },
        allowProtoPropertiesByDefault: false,
        allowProtoMethodsByDefault: false,
      });
      return { shape, values: evaluation.values, lines: evaluation.lines };
    },
  };
}

function parse(source: string, file: string | undefined): hbs.AST.Program {
  try {
    return library().parse(source);
  } catch (error) {
    const { message, lineNumber } = error as Error & { lineNumber?: number };
    const cause = message.includes("\n")
      ? "check that each {{ and each block is closed"
      : message.replace(/ - [\d:]+$/, "");
    const line = lineNumber ?? Number(/on line (\d+)/.exec(message)?.[1] ?? 1);
    throw located(fault(`invalid template: ${cause}; write \\{{ for braces that are meant as text`), file, line);
  }
}

interface RewriteContext {
  readonly reads: Reference[];
  readonly file: string | undefined;
}

function rewriteProgram(program: hbs.AST.Program | undefined, context: RewriteContext): void {
  for (const statement of program?.body ?? []) {
    const { line } = statement.loc.start;
    atLine(context.file, line, () => {
      if (statement.type === "MustacheStatement") rewriteMustache(statement as hbs.AST.MustacheStatement, context);
      else if (statement.type === "BlockStatement") rewriteBlock(statement as hbs.AST.BlockStatement, context);
      else if (!/^(Content|Comment)/.test(statement.type)) throw fault("partials and decorators are not supported");
    });
  }
}

function rewriteMustache(statement: hbs.AST.MustacheStatement, context: RewriteContext): void {
  if (!statement.escaped) throw fault("write {{x}}: nothing is escaped, so triple braces are not needed");
  const expression = statement.params.length > 0 ? { ...statement, type: "SubExpression" } : statement.path;
  const { path, params } = call("$emit", statement, rewrite(expression, false, context), statement.loc.start.line);
  Object.assign(statement, { path, params });
}

function rewriteBlock(block: hbs.AST.BlockStatement, context: RewriteContext): void {
  const name = block.path.original;
  const use = own(BLOCKS, name);
  const [argument, extra] = block.params;
  if (!use) throw fault(`there is no block "${name}"; ${suggest(name, Object.keys(BLOCKS))}`);
  if (!argument || extra) throw fault(`#${name} takes one argument; put a helper in parentheses, as in (eq a b)`);
  const rewritten = rewrite(argument, use === "test", context);
  block.params = [use === "test" ? call("$test", block, rewritten) : rewritten];
  rewriteProgram(block.program, context);
  rewriteProgram(block.inverse, context);
}

function rewrite(expression: hbs.AST.Expression, mayBeMissing: boolean, context: RewriteContext): hbs.AST.Expression {
  const { line } = expression.loc.start;
  const needed = (value: hbs.AST.Expression, name: string) =>
    mayBeMissing ? value : call("$need", expression, value, name, line);
  if (expression.type === "PathExpression") {
    const { parts, data, original } = expression as hbs.AST.PathExpression;
    const reference = data && parts[0] === "root" ? parts.slice(1) : parts;
    context.reads.push(reference);
    return needed(expression, reference.length > 1 ? reference.join("\0") : original);
  }
  if (expression.type === "UndefinedLiteral") throw fault("undefined is not a value");
  if (expression.type !== "SubExpression") return expression;
  const { path, params } = expression as hbs.AST.SubExpression;
  const helper = own(HELPERS, path.original);
  if (!helper)
    throw fault(`there is no helper "${path.original}"; ${suggest(String(path.original), Object.keys(HELPERS))}`);
  if (params.length !== (helper.arity ?? params.length))
    throw fault(`${path.original} takes ${helper.arity} arguments`);
  const args = params.map((each, index) => rewrite(each, index < (helper.lenient ?? 0), context));
  return needed(call("$call", expression, path.original, line, ...args), `(${path.original} …)`);
}

function call(
  helper: string,
  { loc }: hbs.AST.Node,
  ...args: (hbs.AST.Expression | string | number)[]
): hbs.AST.SubExpression {
  const literal = (value: string | number) => ({
    type: typeof value === "string" ? "StringLiteral" : "NumberLiteral",
    value,
    original: value,
    loc,
  });
  return {
    type: "SubExpression",
    path: { type: "PathExpression", data: false, depth: 0, parts: [helper], original: helper, loc },
    params: args.map((each) => (typeof each === "object" ? each : literal(each))),
    loc,
  } as hbs.AST.SubExpression;
}

function atLine<T>(file: string | undefined, line: number | undefined, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw located(error, file, line);
  }
}

function located(error: unknown, file: string | undefined, line: number | undefined): Fault {
  return new Fault(
    problemsOf(error).map(({ message, at }) => ({ message, at: at ?? (file ? { file, line } : undefined) })),
  );
}
