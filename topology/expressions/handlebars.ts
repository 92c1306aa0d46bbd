import { isFields, isList, own, unspelled, type Value } from "../../functions/yaml/value.ts";
import { lazyLibrary } from "../../support/lazy.ts";
import { fault } from "../../support/problem.ts";
import { count, suggest } from "../../support/wording.ts";
import { HELPERS, isTruthy } from "./helpers.ts";
import type { TemplateScope } from "./template-scope.ts";
import { compilePath, innerScope, rootScope } from "./template-scope.ts";
import type { Tokenized } from "./tokens.ts";
import { atLine, hasToken, tokenOf } from "./tokens.ts";
import {
  BUDGET,
  describeMissing,
  type Evaluator,
  lookUp,
  paidFor,
  type Reference,
  type Variables,
} from "./variables.ts";

// Handlebars parses a template, and this file runs it. The library's own compiler takes 50 kB of memory for each value,
// and the code that it makes cannot be given a budget.

const library = lazyLibrary<typeof import("handlebars")>("handlebars");
const BLOCKS = ["if", "unless", "each", "with"];
const MAX_NESTING = 100;
const MAX_TAGS = 100_000;
const MAX_TEXT_IN_TAGS = 1_500_000;

/** Text that a template copies, and the line on which it starts there. */
interface Piece {
  readonly text: string;
  readonly line: number;
}

/** One run of a template: what it reads, and what it has emitted so far. */
interface Evaluation {
  readonly variables: Variables;
  readonly pieces: Piece[];
  readonly values: Value[];
  readonly lines: number[];
}

type Statement = (scope: TemplateScope, evaluation: Evaluation) => void;
type Expression = (scope: TemplateScope, variables: Variables) => Value | undefined;

interface Compilation {
  readonly reads: Reference[];
  readonly file: string | undefined;
  readonly depth: number;
}

/** Compiles a template in which every missing name is an error. `file` names it, if it is a whole file. */
export function compileTemplate(source: string, file?: string): Evaluator<Tokenized> {
  const reads: Reference[] = [];
  const run = compileProgram(parse(source, file), { reads, file, depth: 0 });
  return {
    reads,
    evaluate: (variables) => {
      const evaluation: Evaluation = { variables, pieces: [], values: [], lines: [] };
      run(rootScope(variables), evaluation);
      const { pieces, values, lines } = evaluation;
      return { shape: pieces.map(({ text }) => text).join(""), values, lines, shapeLines: () => linesOf(pieces) };
    },
  };
}

function linesOf(pieces: readonly Piece[]): number[] {
  const lines: number[] = [];
  let isAtLineStart = true;
  for (const { text, line } of pieces) {
    const parts = text.split(/(?<=\n)/);
    for (const at of parts.keys()) if (at > 0 || isAtLineStart) lines.push(line + at);
    isAtLineStart = text.endsWith("\n");
  }
  return lines;
}

function parse(source: string, file: string | undefined): hbs.AST.Program {
  const refuse = (message: string, line?: number): Error => fault(message, file ? { file, line } : undefined);
  if (hasToken(source)) throw refuse("a template cannot hold the character U+E000");
  const tags = source.split("{{", MAX_TAGS + 2).slice(1);
  if (tags.length > MAX_TAGS || tags.reduce((sum, rest) => sum + rest.indexOf("}}"), 0) > MAX_TEXT_IN_TAGS)
    throw refuse(
      `a template may hold at most ${count(MAX_TAGS, "tag")}, with ${count(MAX_TEXT_IN_TAGS, "character")} in them; split it`,
    );
  try {
    return library().parse(source);
  } catch (error) {
    if (error instanceof RangeError) throw refuse(`a template may nest at most ${MAX_NESTING} levels deep`);
    const { message, lineNumber } = error as Error & { lineNumber?: number };
    const cause = message.includes("\n")
      ? "check that each {{ and each block is closed"
      : message.replace(/ - [\d:]+$/, "");
    const line = lineNumber ?? Number(/on line (\d+)/.exec(message)?.[1] ?? 1);
    throw refuse(`invalid template: ${cause}; write \\{{ for braces that are meant as text`, line);
  }
}

function deeper(outer: Compilation): Compilation {
  if (outer.depth >= MAX_NESTING) throw fault(`a template may nest at most ${MAX_NESTING} levels deep`);
  return { ...outer, depth: outer.depth + 1 };
}

function compileProgram(program: hbs.AST.Program | undefined, compilation: Compilation): Statement {
  const { file } = compilation;
  const statements = (program?.body ?? []).map((each) => {
    const { line } = each.loc.start;
    return { line, run: atLine(file, line, () => compileStatement(each, compilation)) };
  });
  return (scope, evaluation) => {
    evaluation.variables[BUDGET].spend(1 + statements.length);
    for (const { line, run } of statements) atLine(file, line, () => run(scope, evaluation));
  };
}

function compileStatement(statement: hbs.AST.Statement, compilation: Compilation): Statement {
  switch (statement.type) {
    case "ContentStatement":
      return compileContent(statement as hbs.AST.ContentStatement);
    case "MustacheStatement":
      return compileMustache(statement as hbs.AST.MustacheStatement, compilation);
    case "BlockStatement":
      return compileBlock(statement as hbs.AST.BlockStatement, compilation);
    case "CommentStatement":
      return () => {};
    default:
      throw fault("partials and decorators are not supported");
  }
}

function compileContent({ value: text, original, loc }: hbs.AST.ContentStatement): Statement {
  if (text === "") return () => {};
  // The parser has taken off the rest of the line on which a block's tag stands alone.
  const written = String(original);
  const piece = { text, line: loc.start.line + written.slice(0, written.indexOf(text)).split("\n").length - 1 };
  return (_, { pieces, variables }) => {
    variables[BUDGET].spendOnText(text.length);
    pieces.push(piece);
  };
}

function compileMustache(statement: hbs.AST.MustacheStatement, compilation: Compilation): Statement {
  if (!statement.escaped) throw fault("write {{x}}: nothing is escaped, so triple braces are not needed");
  const written = statement.params.length > 0 ? { ...statement, type: "SubExpression" } : statement.path;
  const expression = compileExpression(written, false, compilation);
  const { line } = statement.loc.start;
  return (scope, { variables, pieces, values, lines }) => {
    const value = paidFor(expression(scope, variables) as Value, variables);
    pieces.push({ text: tokenOf(values.push(value) - 1), line });
    lines.push(line);
  };
}

function compileBlock(block: hbs.AST.BlockStatement, compilation: Compilation): Statement {
  const name = block.path.original;
  const [written, extra] = block.params;
  if (!BLOCKS.includes(name)) throw fault(`there is no block "${name}"; ${suggest(name, BLOCKS)}`);
  if (!written || extra) throw fault(`#${name} takes one argument; put a helper in parentheses, as in (eq a b)`);
  const isTest = name === "if" || name === "unless";
  const argument = compileExpression(written, isTest, compilation);
  const body = compileProgram(block.program, deeper(compilation));
  // A long chain of `else if` is no deeper to its reader than one.
  const otherwise = compileProgram(block.inverse, compilation);
  const names = block.program?.blockParams;

  return (scope, evaluation) => {
    const value = argument(scope, evaluation.variables);
    if (isTest) return (isTruthy(value) === (name === "if") ? body : otherwise)(scope, evaluation);
    if (name === "with")
      return isTruthy(value) || unspelled(value) === 0
        ? body(innerScope(scope, names, [value]), evaluation)
        : otherwise(scope, evaluation);
    const items = isList(value) ? [...value.entries()] : isFields(value) ? Object.entries(value) : [];
    for (const [index, [key, item]] of items.entries()) {
      const round = { key, index, first: index === 0, last: index === items.length - 1 };
      body(innerScope(scope, names, [item, key], round), evaluation);
    }
    if (items.length === 0) otherwise(scope, evaluation);
  };
}

function compileExpression(written: hbs.AST.Expression, mayBeMissing: boolean, compilation: Compilation): Expression {
  if (written.type === "UndefinedLiteral") throw fault("undefined is not a value");
  if (written.type === "SubExpression") return compileCall(written as hbs.AST.SubExpression, mayBeMissing, compilation);
  if (written.type !== "PathExpression") return () => (written as hbs.AST.StringLiteral).value;
  const path = written as hbs.AST.PathExpression;
  const reference = path.data && path.parts[0] === "root" ? path.parts.slice(1) : path.parts;
  compilation.reads.push(reference);
  const find = compilePath(path);
  return (scope, variables) => {
    const value = find(scope);
    if (value !== undefined || mayBeMissing) return value;
    if (reference.length <= 1) throw fault(`${path.original} has no value`);
    throw fault(
      lookUp(variables, reference) === undefined
        ? describeMissing(variables, reference, "test for it with {{#if}}")
        : `${reference.join(".")} has no value`,
    );
  };
}

function compileCall({ path, params }: hbs.AST.SubExpression, mayBeMissing: boolean, outer: Compilation): Expression {
  const name = String(path.original);
  const helper = own(HELPERS, name);
  if (!helper) throw fault(`there is no helper "${name}"; ${suggest(name, Object.keys(HELPERS))}`);
  if (params.length !== (helper.arity ?? params.length)) throw fault(`${name} takes ${helper.arity} arguments`);
  const args = params.map((each, index) => compileExpression(each, index < (helper.lenient ?? 0), deeper(outer)));
  return (scope, variables) => {
    const given = args.map((each) => each(scope, variables));
    variables[BUDGET].spend(given.length);
    if (!helper.isShallow) paidFor(given as Value, variables);
    const value = helper.run(...given);
    if (value === undefined && !mayBeMissing) throw fault(`(${name} …) has no value`);
    return value;
  };
}
