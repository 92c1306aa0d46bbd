import * as yaml from "yaml";
import { fault } from "../../support/problem.ts";
import { plainScalar } from "./spelling.ts";
import { type Collection, type Entry, entriesOf, itemsOf, type Layout, type Node, type Scalar } from "./tree.ts";

export const MAX_DEPTH = 200;
const ALIAS_GROWTH = 10;
const ALIAS_ALLOWANCE = 1 << 20;

const TRIVIA = /(?:[ \t]*(?:#[^\n]*)?\n)*[ \t]*/y;
const COLON = /[ \t]*:/y;
/** Anchors and tags, then the end of the line: the value, if any, starts on a later one. */
const BARE_LINE = /(?:[ \t]+[&!]\S*)*([ \t]+#[^\n]*|[ \t]*)\n/y;
const LINE_COMMENT = /(?:[ \t]*,)?([ \t]+#[^\n]*)/y;
const BLOCK_HEADER = /[|>][-+\d]*/y;
const TYPE_TAG = /^tag:yaml.org,2002:(?:int|float|bool|null)$/;
/** kpt writes the merge key as `!!merge <<`. */
const MERGE_TAG = "tag:yaml.org,2002:merge";

type Parsed = yaml.ParsedNode | null;
type Item = Parsed | yaml.Pair<Parsed, Parsed>;

/** Where a text came from. */
export interface SourcePlace {
  readonly file: string;
  /** The file's line for a line of the text. */
  readonly lineOf: (line: number) => number;
}

interface Anchor {
  readonly node: Node;
  readonly size: number;
  readonly depth: number;
}

/** Turns the library's syntax tree into ours, noting how each entry was written. Aliases are expanded. */
export class TreeBuilder {
  readonly #source: string;
  readonly #place: SourcePlace;
  readonly #lines: yaml.LineCounter;
  readonly #anchors = new Map<string, Anchor>();
  /** The end of the last thing read. */
  #cursor = 0;
  /** Anchors and aliases met so far. Source that holds one cannot be reused apart from its document. */
  #links = 0;
  #aliasedSize = 0;
  #deepest = 0;
  #isResource = false;

  constructor(source: string, place: SourcePlace, lines: yaml.LineCounter) {
    this.#source = source;
    this.#place = place;
    this.#lines = lines;
  }

  /** A document's tree and the whole lines that it takes up; undefined if it is empty. */
  document(
    { contents, range, directives }: yaml.Document.Parsed,
    from: number,
  ): { node: Node; start: number; end: number } | undefined {
    if (!contents || isEmpty(contents) || isNullWord(contents)) return undefined;
    this.#anchors.clear();
    const firstLine = this.#lineStart(contents.range[0]);
    this.#isResource = yaml.isMap(contents) && contents.has("apiVersion");
    const isBlock = yaml.isCollection(contents) && !contents.flow && !contents.anchor && !contents.tag;
    // Comments between the marker and the first key belong to that key.
    const top = directives.docStart ? this.#lineEnd(range[0] + 1) : from === 0 ? 0 : firstLine;
    const start = isBlock ? top : firstLine;
    this.#cursor = start;
    const node = this.#node(contents, 0, 0);
    return { node, start, end: this.#lineEnd(this.#cursor) };
  }

  #node(parsed: Parsed, parentIndent: number, depth: number): Node {
    if (parsed === null) return plainScalar("");
    if (yaml.isAlias(parsed)) return this.#alias(parsed, depth);
    // Kubernetes drops such a tag, so `!x9pass` would be an empty password. Other YAML beside a fleet may use them.
    if (this.#isResource && parsed.tag?.startsWith("!"))
      throw this.#fault(
        "YAML reads a value that starts with ! as a tag, and Kubernetes has none; quote it",
        parsed.range[0],
      );
    const aliasedBefore = this.#aliasedSize;
    const deepestBefore = this.#deepest;
    this.#deepest = depth;
    const node = yaml.isScalar(parsed) ? this.#scalar(parsed) : this.#collection(parsed, parentIndent, depth);
    if (parsed.anchor) {
      const size = parsed.range[1] - parsed.range[0] + this.#aliasedSize - aliasedBefore;
      this.#anchors.set(parsed.anchor, { node, size, depth: this.#deepest - depth });
      this.#links++;
    }
    this.#deepest = Math.max(this.#deepest, deepestBefore);
    return node;
  }

  #alias({ source, range }: yaml.Alias.Parsed, depth: number): Node {
    const anchor = this.#anchors.get(source);
    if (!anchor) throw this.#fault("this alias has no anchor before it; quote a value that starts with *", range[0]);
    this.#links++;
    this.#cursor = range[1];
    this.#aliasedSize += anchor.size;
    this.#deepest = Math.max(this.#deepest, depth + anchor.depth);
    if (this.#deepest > MAX_DEPTH) throw this.#fault(`this is nested more than ${MAX_DEPTH} levels deep`, range[0]);
    if (this.#aliasedSize > Math.max(ALIAS_ALLOWANCE, ALIAS_GROWTH * this.#source.length)) {
      throw this.#fault(`aliases expand this file to more than 1 MiB and ${ALIAS_GROWTH} times its size`, range[0]);
    }
    return anchor.node;
  }

  #scalar(parsed: yaml.Scalar.Parsed): Scalar {
    const { source: text, range, type, tag } = parsed;
    if (!isEmpty(parsed)) this.#cursor = range[1];
    if (tag === MERGE_TAG) return plainScalar(text);
    if (tag ? TYPE_TAG.test(tag) : type === "PLAIN" && text.length === range[1] - range[0] && !text.includes("\n")) {
      const plain = plainScalar(text);
      if (!tag || typeof plain.value !== "string") return plain;
    }
    const isBlock = type === "BLOCK_LITERAL" || type === "BLOCK_FOLDED";
    const raw = isBlock ? this.#match(BLOCK_HEADER, range[0])?.[0] : this.#source.slice(range[0], range[1]);
    const isReusable = isBlock || (!tag && !raw?.includes("\n"));
    return { kind: "scalar", value: text, text, raw: isReusable ? raw : undefined };
  }

  #collection(parsed: yaml.YAMLMap.Parsed | yaml.YAMLSeq.Parsed, parentIndent: number, depth: number): Collection {
    const kind = yaml.isMap(parsed) ? "map" : "list";
    const items: readonly Item[] = parsed.items;
    const own = items.map((item) => (parsed.flow ? this.#looseEntry(item, depth) : this.#blockEntry(item, depth)));
    const entries = kind === "map" ? this.#resolveKeys(own) : own;
    if (!parsed.flow) {
      const step = (own[0]?.layout?.indent ?? 0) - parentIndent;
      return { kind, entries, flow: false, step, printed: undefined, validAs: undefined };
    }
    const [start, end] = parsed.range;
    this.#cursor = end;
    // An empty or long flow collection reads better as a block once it is edited.
    const flow = entries.length > 0 && this.#lineEnd(start + 1) > end;
    return { kind, entries, flow, step: 2, printed: undefined, validAs: undefined };
  }

  #blockEntry(item: Item, depth: number): Entry {
    const from = this.#cursor;
    const start = from + (this.#match(TRIVIA, from)?.[0].length ?? 0);
    const headEnd = this.#headEnd(item, start);
    if (headEnd === undefined) {
      const loose = this.#looseEntry(item, depth);
      this.#cursor = this.#lineEnd(Math.max(this.#cursor, start + 1));
      return loose;
    }
    const lineStart = this.#lineStart(start);
    const indent = start - lineStart;
    const key = yaml.isPair(item) ? this.#key(item.key, depth) : undefined;
    const parsed = yaml.isPair(item) ? item.value : item;
    const bare = this.#match(BARE_LINE, headEnd);
    const linksBefore = this.#links;
    this.#cursor = headEnd + (bare?.[0].length ?? 0);
    const value = this.#node(parsed, indent, depth + 1);
    this.#cursor = this.#lineEnd(this.#cursor);
    const layout: Layout = {
      line: this.#lineAt(start),
      indent,
      above: lineStart > from ? this.#source.slice(from, lineStart) : "",
      key: key?.raw,
      comment: bare?.[1]?.includes("#") ? bare[1] : this.#commentAfter(parsed),
      parsed: value,
      text: this.#links === linksBefore ? this.#source.slice(start, this.#cursor) : undefined,
    };
    return { key: key?.text ?? "", value, layout };
  }

  /** Where the entry's dash or colon ends; undefined for rare forms, such as `? key`, that are reprinted. */
  #headEnd(item: Item, start: number): number | undefined {
    if (!yaml.isPair(item)) return this.#source[start] === "-" ? start + 1 : undefined;
    if (item.key?.range[0] !== start || yaml.isAlias(item.key)) return undefined;
    const colon = this.#match(COLON, item.key.range[1]);
    return colon ? item.key.range[1] + colon[0].length : undefined;
  }

  /** An entry whose source is not reused apart from its parent's. */
  #looseEntry(item: Item, depth: number): Entry {
    const key = yaml.isPair(item) ? this.#key(item.key, depth) : undefined;
    const parsed = yaml.isPair(item) ? item.value : item;
    const start = (yaml.isPair(item) ? item.key : item)?.range[0] ?? this.#cursor;
    if (parsed && !isEmpty(parsed)) this.#cursor = parsed.range[0];
    const value = this.#node(parsed, 0, depth + 1);
    const layout: Layout = {
      line: this.#lineAt(start),
      indent: 0,
      above: "",
      key: key?.raw,
      comment: this.#commentAfter(parsed),
      parsed: undefined,
      text: undefined,
    };
    return { key: key?.text ?? "", value, layout };
  }

  #key(parsed: Parsed, depth: number): Scalar {
    const key = this.#node(parsed, 0, depth + 1);
    if (key.kind !== "scalar") {
      throw this.#fault("a key must be text; put quotes around a value that starts with {{", parsed?.range[0] ?? 0);
    }
    return /^[^|>]/.test(key.raw ?? "") ? key : { ...key, raw: undefined };
  }

  #commentAfter(parsed: Parsed): string {
    if (!parsed || (yaml.isCollection(parsed) && !parsed.flow)) return "";
    const header = this.#match(BLOCK_HEADER, parsed.range[0]);
    return this.#match(LINE_COMMENT, header ? parsed.range[0] + header[0].length : parsed.range[1])?.[1] ?? "";
  }

  /** Refuses a repeated key, and expands the merge key `<<`. */
  #resolveKeys(entries: readonly Entry[]): readonly Entry[] {
    const seen = new Set<string>();
    for (const { key, layout } of entries) {
      if (seen.has(key)) throw fault(`"${key}" is set twice; keep one`, { file: this.#place.file, line: layout?.line });
      seen.add(key);
    }
    if (!seen.has("<<")) return entries;
    return entries.flatMap((each) => {
      const maps = each.value.kind === "list" ? itemsOf(each.value) : [each.value];
      if (each.layout?.key !== "<<" || maps.some((map) => map.kind !== "map")) return each;
      return maps.flatMap(entriesOf).filter(({ key }) => !seen.has(key) && seen.add(key));
    });
  }

  #match(pattern: RegExp, at: number): RegExpExecArray | null {
    pattern.lastIndex = at;
    return pattern.exec(this.#source);
  }

  #lineStart(offset: number): number {
    return offset - this.#lines.linePos(offset).col + 1;
  }

  /** The first line start at or after `offset`. */
  #lineEnd(offset: number): number {
    const { line, col } = this.#lines.linePos(offset);
    return col === 1 ? offset : (this.#lines.lineStarts[line] ?? this.#source.length);
  }

  #fault(message: string, offset: number): Error {
    return fault(message, { file: this.#place.file, line: this.#lineAt(offset) });
  }

  #lineAt(offset: number): number {
    return this.#place.lineOf(this.#lines.linePos(offset).line);
  }
}

/** Tools that print a list of documents write `null` for a missing one. */
function isNullWord(parsed: yaml.ParsedNode): boolean {
  return yaml.isScalar(parsed) && parsed.type === "PLAIN" && plainScalar(parsed.source).value === null;
}

function isEmpty(parsed: yaml.ParsedNode): boolean {
  return yaml.isScalar(parsed) && parsed.range[0] === parsed.range[1];
}
