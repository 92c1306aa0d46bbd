import { Composer, type CST, Lexer, LineCounter, Parser, type YAMLError } from "yaml";
import { Fault, fault } from "../../support/problem.ts";
import { count } from "../../support/wording.ts";
import type { SourcePlace } from "./builder.ts";
import { MAX_DEPTH, TreeBuilder } from "./builder.ts";
import { mayBeUnreadableToGo, standardized } from "./standardize.ts";
import type { Node } from "./tree.ts";

/** What surrounds a document in its file. */
export interface Frame {
  /** Everything since the last document, through this one's `---`. */
  readonly before: string;
  /** The comments that follow it. */
  readonly after: string;
  readonly parsed: Node;
  /** The whole source, `before` and `after` included. */
  readonly text: string;
  readonly isFirst: boolean;
}

export interface Document {
  readonly node: Node;
  readonly frame?: Frame | undefined;
}

/** The lexer makes about four parts of each key or value, and each costs some 200 bytes until its document is built. */
const MAX_PARTS = 2_000_000;
const MAX_KEPT_PARTS = 6_000_000;

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A file's text, without byte order marks (files that were joined have several) and with Unix line ends. */
export function decodeText(bytes: Uint8Array, file: string): string {
  try {
    return utf8.decode(bytes).replace(/\r\n?/g, "\n").replaceAll("\n\ufeff", "\n");
  } catch {
    throw fault("this is not UTF-8 text; save it as UTF-8", { file });
  }
}

/**
 * The documents that hold something, one at a time so that a long file is never a tree all at once. For text that a
 * template made, `sourceLines` has the template's line for each line.
 */
export function* parseDocuments(text: string, file: string, sourceLines?: readonly number[]): Generator<Document> {
  const place = { file, lineOf: (line: number): number => sourceLines?.[line - 1] ?? line };
  let done = 0;
  try {
    for (const document of parseStrictly(mayBeUnreadableToGo(text) ? standardized(text).text : text, place)) {
      yield document;
      done++;
    }
  } catch (error) {
    if (!(error instanceof SyntaxFault)) throw error;
    const { text: mended, continued } = standardized(text);
    if (mended === text) throw error;
    try {
      for (const document of parseStrictly(mended, place)) if (done-- <= 0) yield document;
    } catch (later) {
      // A quote that was never closed swallows the lines after it, and the first message names its place better.
      throw later instanceof SyntaxFault && continued.has(later.line) ? error : later;
    }
  }
}

class SyntaxFault extends Fault {
  readonly line: number;

  constructor(message: string, line: number, { file, lineOf }: SourcePlace) {
    super([{ message, at: { file, line: lineOf(line) } }]);
    this.line = line;
  }
}

function* parseStrictly(text: string, place: SourcePlace): Generator<Document> {
  const source = text.endsWith("\n") ? text : `${text}\n`;
  const lines = new LineCounter();
  const builder = new TreeBuilder(source, place, lines);
  // The builder gives scalars their types and finds repeated keys, which the library does in quadratic time.
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false, resolveKnownTags: false });
  let cursor = 0;
  let previous: Span | undefined;
  const framed = ({ node, from, before, end }: Span, to: number): Document => ({
    node,
    frame: { before, after: source.slice(end, to), parsed: node, text: text.slice(from, to), isFirst: from === 0 },
  });

  for (const document of composer.compose(tokens(source, place, lines))) {
    const [error] = document.errors;
    if (error) throw syntaxFault(error, source, place, lines);
    const root = builder.document(document, cursor);
    if (!root) continue;
    const from = previous ? nextMarker(source, previous.end) : 0;
    if (previous) yield framed(previous, from);
    const before = source.slice(from, root.start) + (source.startsWith("--- ", root.start) ? "---\n" : "");
    previous = { node: root.node, from, before, end: root.end };
    cursor = root.end;
  }
  if (previous) yield framed(previous, source.length);
}

/** Throws if the texts together would take too much memory as trees. That is found without building any. */
export function requireFewParts(texts: readonly string[], file: string): void {
  // No character makes more than two parts.
  if (texts.reduce((sum, { length }) => sum + length, 0) * 2 <= MAX_KEPT_PARTS) return;
  let parts = 0;
  for (const text of texts) {
    for (const _ of new Lexer().lex(text))
      if (++parts > MAX_KEPT_PARTS)
        throw fault(`this may hold at most ${describeParts(MAX_KEPT_PARTS)}; split it`, { file });
  }
}

function describeParts(amount: number): string {
  return `${count(amount, "part")} of YAML (keys, values, signs and spaces)`;
}

/** The one document in `text`, if there is any. */
export function parseNode(text: string, file: string): Node | undefined {
  const [first, second] = parseDocuments(text, file);
  if (second) throw fault("this must hold one YAML document, but holds several", { file });
  return first?.node;
}

interface Span {
  readonly node: Node;
  readonly from: number;
  readonly before: string;
  readonly end: number;
}

function nextMarker(source: string, from: number): number {
  const marker = /^(?:---|\.\.\.)(?=\s)/gm;
  marker.lastIndex = from;
  return marker.exec(source)?.index ?? from;
}

function* tokens(source: string, { file, lineOf }: SourcePlace, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let parts = 0;
  for (const lexeme of new Lexer().lex(source)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "document") parts = 0;
      yield token;
    }
    if (++parts > MAX_PARTS) throw fault(`a document may hold at most ${describeParts(MAX_PARTS)}; split it`, { file });
    if (parser.stack.length > MAX_DEPTH + 2) {
      throw fault(`this is nested more than ${MAX_DEPTH} levels deep`, { file, line: lineOf(lines.lineStarts.length) });
    }
  }
  yield* parser.end();
}

/** The usual causes of a syntax error, by what is on its line. */
const HINTS = [
  [/[:-] +\{\{/, "put quotes around a value that starts with {{"],
  [/^```/, "remove the Markdown fence"],
  [/\u00a0/, "this line has a no-break space, as text copied from a page does; make it a plain one"],
] as const;

function syntaxFault(error: YAMLError, source: string, place: SourcePlace, lines: LineCounter): Error {
  const { line } = lines.linePos(Math.min(error.pos[0], source.length - 1));
  const text = source.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
  const indentation =
    error.code === "BLOCK_AS_IMPLICIT_KEY" && 'check the indentation, and put quotes around a value that holds ": "';
  const hint = HINTS.find(([pattern]) => pattern.test(text))?.[1] ?? indentation;
  // The library ends some messages with the offending text, which may be a secret.
  const cause = error.message.replace(/: .*/s, "");
  return new SyntaxFault(`invalid YAML: ${cause}${hint ? `; ${hint}` : ""}`, line, place);
}
