import { CST, Lexer } from "yaml";

// Kubernetes' tools read YAML with Go's library, which differs from the standard in a few places. Text that only one of
// the two can read is respelled here so that both read it alike. No line is added or taken away.

const PAIR = /\\(?:u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})|(')|.)/gis;

export function hasSurrogateEscape(text: string): boolean {
  return /\\ud[89ab]/i.test(text);
}

export interface Standardized {
  readonly text: string;
  readonly changedLines: ReadonlySet<number>;
}

/** What the library's lexer keeps to itself: how far the next line must be indented, and how many brackets are open. */
interface LexerState {
  indentNext: number;
  readonly flowLevel: number;
}

export function standardized(source: string): Standardized {
  const changedLines = new Set<number>();
  const lexer = new Lexer();
  const state = lexer as unknown as LexerState;
  let [text, line, previous] = ["", 1, ""];
  let indent = 0;
  // Inside quotes and brackets, Go asks for no indentation. The lexer is told so while it reads those.
  for (const method of ["parseQuotedScalar", "parseFlowCollection"]) {
    const read = Reflect.get(lexer, method) as () => Generator<string>;
    Reflect.set(lexer, method, function* () {
      const needed = state.indentNext;
      indent = Math.max(indent, needed);
      state.indentNext = 0;
      const next: unknown = yield* read.call(lexer);
      if (state.flowLevel === 0) [state.indentNext, indent] = [indent, 0];
      return next;
    });
  }

  for (const lexeme of lexer.lex(source)) {
    const type = previous === CST.SCALAR ? "plain" : CST.tokenType(lexeme);
    if (type === "doc-mode" || type === "scalar" || type === "flow-error-end") {
      previous = lexeme;
      continue;
    }
    let next = type === "double-quoted-scalar" ? lexeme.replace(PAIR, respelledEscape) : lexeme;
    // Go takes a comment that touches the quote or bracket before it.
    if (type === "comment" && /["'\]}]$/.test(previous)) next = ` ${next}`;
    if (indent > 0) next = next.replaceAll("\n", `\n${" ".repeat(indent)}`);
    const breaks = lexeme.split("\n").length - 1;
    if (next !== lexeme) for (let at = 0; at <= breaks; at++) changedLines.add(line + at);
    [text, line, previous] = [text + next, line + breaks, lexeme];
  }
  return { text, changedLines };
}

/** Go cannot read the two escapes that JSON writes for an emoji, and the standard has no `\'`. */
function respelledEscape(written: string, high?: string, low?: string, apostrophe?: string): string {
  if (!high || !low) return apostrophe ?? written;
  return String.fromCharCode(Number.parseInt(high, 16), Number.parseInt(low, 16));
}
