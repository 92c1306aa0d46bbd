import { CST, Lexer } from "yaml";
import { fault } from "../../support/problem.ts";
import { quote } from "./spelling.ts";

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

export function standardized(source: string): Standardized {
  const continued = new Map<number, number>();
  let [text, line, previous] = ["", 1, ""];
  for (const [lexeme, indent] of lexLeniently(source)) {
    const type = previous === CST.SCALAR ? "plain" : CST.tokenType(lexeme);
    // Go takes a comment that touches the quote or bracket before it.
    if (type === "comment" && /["'\]}]$/.test(previous)) text += " ";
    previous = lexeme;
    if (type === "doc-mode" || type === "scalar" || type === "flow-error-end") continue;
    text += type === "double-quoted-scalar" ? respelled(lexeme) : lexeme;
    for (const _ of lexeme.matchAll(/\n/g)) {
      line++;
      if (indent > 0) continued.set(line, indent);
    }
  }
  const indented = (each: string, at: number): string =>
    each.replace(/^ *(?=.)/, (spaces) => spaces.padEnd(continued.get(at + 1) ?? 0));
  return { text: continued.size > 0 ? text.split("\n").map(indented).join("\n") : text, continued };
}

/** What the library's lexer keeps to itself: how far the next line must be indented, and how many brackets are open. */
interface LexerState {
  indentNext: number;
  readonly flowLevel: number;
}

/** Inside quotes and brackets, Go asks for no indentation. Each lexeme comes with what the standard would ask for. */
function* lexLeniently(source: string): Generator<[lexeme: string, indent: number]> {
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
  for (const lexeme of lexer.lex(source)) yield [lexeme, indent];
}

/** Go cannot read `\/`, or the two escapes that JSON writes for an emoji. The standard has no `\'`. */
function respelled(quoted: string): string {
  return quoted
    .replace(ESCAPE, (written, high?: string, low?: string, needless?: string) =>
      high && low ? String.fromCharCode(Number.parseInt(high, 16), Number.parseInt(low, 16)) : (needless ?? written),
    )
    .replace(new RegExp(UNREADABLE, "gu"), (character) => quote(character).slice(1, -1));
}
