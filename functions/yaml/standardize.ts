import { CST, Lexer } from "yaml";
import { fault } from "../../support/problem.ts";
import { plainScalar, quote } from "./spelling.ts";

// Kubernetes' tools read YAML with Go's library, which differs from the standard in a few places. Text that only one of
// the two can read is respelled here so that both read it alike. No line is added or taken away.

const ESCAPE = /\\(?:u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})|(['/])|.)/gis;
/** Control characters, and those that Go takes for line breaks. */
const UNREADABLE = /[^\P{Cc}\t\n\r]|[\ufffe\uffff]|[\u2028\u2029](?!\n)/u;

export function mayBeUnreadableToGo(text: string): boolean {
  return /\\(?:ud[89ab]|\/)/i.test(text) || UNREADABLE.test(text);
}

/** Throws if a text that is to be published still has such a character. Only double quotes have escapes for it. */
export function requireReadableToGo(text: string, file: string): void {
  const code = UNREADABLE.exec(text)?.[0].charCodeAt(0).toString(16).padStart(4, "0");
  if (!code) return;
  throw fault(
    `Kubernetes cannot read the character U+${code.toUpperCase()}; remove it, or write "\\u${code}" in double quotes`,
    { file },
  );
}

export interface Standardized {
  readonly text: string;
  /** The lines that start inside quotes or brackets, each with the indentation that the standard asks for there. */
  readonly continued: ReadonlyMap<number, number>;
}

/** The text as the standard has it. */
export function standardized(source: string): Standardized {
  const { text, continued } = respell(source);
  const indented = (each: string, at: number): string =>
    each.replace(/^ *(?=.)/, (spaces) => spaces.padEnd(continued.get(at + 1) ?? 0));
  return { text: continued.size > 0 ? text.split("\n").map(indented).join("\n") : text, continued };
}

/** A blueprint's text as kustomize, and so Flux, can build it. */
export function asBuildable(source: string): string {
  return /[?\t]|[\s{,][-+]?(?:\d[\w.]{0,20}|true|false|null) ?:\s/i.test(source) ? respell(source).text : source;
}

/** One piece of the text, and what lies around it. */
interface Lexeme {
  readonly text: string;
  readonly type: ReturnType<typeof CST.tokenType> | "plain";
  /** The indentation that the standard asks for, inside quotes or brackets. */
  readonly indent: number;
  readonly isInFlow: boolean;
}

function respell(source: string): Standardized {
  const continued = new Map<number, number>();
  let [text, line] = ["", 1];
  let [before, current]: (Lexeme | undefined)[] = [];
  const advance = (next: Lexeme | undefined): void => {
    if (current) text += spellingOf(current, before, next);
    for (const _ of current?.text.matchAll(/\n/g) ?? []) {
      line++;
      if (current?.indent) continued.set(line, current.indent);
    }
    [before, current] = [current, next];
  };
  for (const lexeme of lexLeniently(source)) advance(lexeme);
  advance(undefined);
  return { text, continued };
}

function spellingOf({ text, type, isInFlow }: Lexeme, before: Lexeme | undefined, next: Lexeme | undefined): string {
  switch (type) {
    case "double-quoted-scalar":
      return withReadableEscapes(text);
    // Go takes a comment that touches the quote, bracket or comma before it.
    case "comment":
      return /["'[\]{},]$/.test(before?.text ?? "") ? ` ${text}` : text;
    // Go takes no tab after a dash, or on a line that holds nothing.
    case "space": {
      const isEmptyLine =
        (before?.text ?? "\n").endsWith("\n") && (next?.type === "newline" || next?.type === "comment");
      return isEmptyLine || before?.type === "seq-item-ind" ? text.replaceAll("\t", " ") : text;
    }
    // kustomize fails on a key that is not text, and Go on a question mark between brackets.
    case "plain": {
      const isOddKey = next?.type === "map-value-ind" && text !== "" && typeof plainScalar(text).value !== "string";
      return isOddKey || (isInFlow && text.includes("?") && !text.includes("\n")) ? quote(text) : text;
    }
    default:
      return text;
  }
}

/** What the library's lexer keeps to itself: how far the next line must be indented, and how many brackets are open. */
interface LexerState {
  indentNext: number;
  readonly flowLevel: number;
}

/** Inside quotes and brackets, Go asks for no indentation. The lexer is told so while it reads those. */
function* lexLeniently(source: string): Generator<Lexeme> {
  const lexer = new Lexer();
  const state = lexer as unknown as LexerState;
  let indent = 0;
  for (const method of ["parseQuotedScalar", "parseFlowCollection"]) {
    const read = Reflect.get(lexer, method) as () => Generator<string>;
    Reflect.set(lexer, method, function* () {
      indent = Math.max(indent, state.indentNext);
      state.indentNext = 0;
      const next: unknown = yield* read.call(lexer);
      if (state.flowLevel === 0) [state.indentNext, indent] = [indent, 0];
      return next;
    });
  }
  let isPlain = false;
  for (const text of lexer.lex(source)) {
    const type: Lexeme["type"] = isPlain ? "plain" : CST.tokenType(text);
    isPlain = type === "scalar";
    // These three are marks that the lexer adds, and no part of the text.
    if (type !== "scalar" && type !== "doc-mode" && type !== "flow-error-end")
      yield { text, type, indent, isInFlow: state.flowLevel > 0 };
  }
}

/** Go cannot read `\/`, or the two escapes that JSON writes for an emoji. The standard has no `\'`. */
function withReadableEscapes(quoted: string): string {
  return quoted
    .replace(ESCAPE, (written, high?: string, low?: string, needless?: string) =>
      high && low ? String.fromCharCode(Number.parseInt(high, 16), Number.parseInt(low, 16)) : (needless ?? written),
    )
    .replace(new RegExp(UNREADABLE, "gu"), (character) => quote(character).slice(1, -1));
}
