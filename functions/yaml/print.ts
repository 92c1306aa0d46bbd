import type { Document } from "./parse.ts";
import { fitsBlock, isBlockScalar, quote, spellScalar, spellString } from "./spelling.ts";
import type { Collection, Entry, Node, Scalar } from "./tree.ts";

/** YAML allows a longer key only after a `?`. */
const MAX_IMPLICIT_KEY = 1000;

/** Prints a file. Whatever has not changed since it was parsed keeps its bytes. */
export function printDocuments(documents: readonly Document[]): string {
  let out = "";
  let isLineOpen = false;
  for (const { node, frame } of documents) {
    let text = frame?.parsed === node ? frame.text : printNode(node);
    if (frame && frame.parsed !== node) text = frame.before + text + afterBlockScalar(node, frame.after, 0);
    if (out === "") {
      if (frame && !frame.isFirst) text = text.replace(/^(?:---|\.\.\.)\n/, "");
    } else {
      if (isLineOpen) out += "\n";
      if (!frame || (frame.isFirst && !frame.before.startsWith("---"))) out += "---\n";
    }
    out += text;
    isLineOpen = frame?.parsed === node && !frame.text.endsWith("\n");
  }
  return out;
}

export function printNode(node: Node): string {
  return isBlock(node) ? opening(node, 0) + printBlock(node, 0) : `${printInline(node)}\n`;
}

/** A node on one line, without comments. */
export function printInline(node: Node, inFlow = false): string {
  if (node.kind === "scalar") return spellScalar(node, inFlow);
  if (node.kind === "list") return `[${node.entries.map(({ value }) => printInline(value, true)).join(", ")}]`;
  return `{${node.entries.map((each) => `${printKey(each, true)}: ${printInline(each.value, true)}`).join(", ")}}`;
}

export function printJson(node: Node, indent = ""): string {
  if (node.kind === "scalar") {
    const isJsonNumber = typeof node.value === "number" && /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(node.text);
    return isJsonNumber ? node.text : JSON.stringify(node.value);
  }
  const [open, close] = node.kind === "map" ? "{}" : "[]";
  const inner = `${indent}  `;
  const lines = node.entries.map(
    ({ key, value }) => `\n${inner}${node.kind === "map" ? `${JSON.stringify(key)}: ` : ""}${printJson(value, inner)}`,
  );
  return `${open}${lines.join(",")}${lines.length > 0 ? `\n${indent}` : ""}${close}`;
}

function isBlock(node: Node): node is Collection {
  return node.kind !== "scalar" && node.entries.length > 0 && !node.flow;
}

/** What precedes a block's first key or dash, unless that shares a line with its parent's dash. */
function opening(node: Collection, indent: number): string {
  const layout = node.entries[0]?.layout;
  return (layout?.above ? shift(layout.above, indent - layout.indent) : "") + spaces(indent);
}

function printBlock(node: Collection, indent: number): string {
  if (node.printed?.indent === indent) return node.printed.text;
  let text = "";
  let previous: Node | undefined;
  for (const each of node.entries) {
    const { layout, value } = each;
    if (previous) {
      if (layout?.above) text += afterBlockScalar(previous, shift(layout.above, indent - layout.indent), indent);
      text += spaces(indent);
    }
    if (layout?.text !== undefined && layout.parsed === value) {
      text += indent === layout.indent ? layout.text : shift(layout.text, indent - layout.indent).trimStart();
    } else {
      text += node.kind === "map" ? printField(each, indent) : printItem(each, indent);
    }
    previous = value;
  }
  node.printed = { indent, text };
  return text;
}

function printField(field: Entry, indent: number): string {
  const key = printKey(field, false);
  const head = key.startsWith("? ") ? `${key}\n${spaces(indent)}:` : `${key}:`;
  const { value, layout } = field;
  if (!isBlock(value)) return head + printLeaf(field, indent);
  const inner = indent + (value.step > 0 || (value.step === 0 && value.kind === "list") ? value.step : 2);
  return `${head}${layout?.comment ?? ""}\n${opening(value, inner)}${printBlock(value, inner)}`;
}

function printItem(item: Entry, indent: number): string {
  const { value, layout } = item;
  if (!isBlock(value)) return `-${printLeaf(item, indent)}`;
  const inner = indent + Math.max(value.step, 2);
  const needsOwnLine = layout?.comment || value.entries[0]?.layout?.above;
  const gap = needsOwnLine ? `${layout?.comment ?? ""}\n${opening(value, inner)}` : spaces(inner - indent - 1);
  return `-${gap}${printBlock(value, inner)}`;
}

function printKey({ key, layout }: Entry, inFlow: boolean): string {
  const spelled =
    layout?.key && !(inFlow && /^[^"'].*[,[\]{}:?]/.test(layout.key)) ? layout.key : spellString(key, inFlow);
  return spelled.length > MAX_IMPLICIT_KEY ? `? ${spelled}` : spelled;
}

function printLeaf({ value, layout }: Entry, indent: number): string {
  const comment = layout?.comment ?? "";
  if (value.kind !== "scalar" || typeof value.value !== "string") return ` ${printInline(value)}${comment}\n`;
  if (fitsBlock(value.text)) {
    const body = value.text.replace(/^(?!$)/gm, spaces(indent + 2));
    return value.text.endsWith("\n") ? ` |${comment}\n${body}` : ` |-${comment}\n${body}\n`;
  }
  const old = layout?.parsed;
  const keepsQuotes = value.raw === undefined && old?.kind === "scalar" && old.raw?.[0] === '"';
  return ` ${keepsQuotes ? quote(value.text) : spellScalar(value)}${comment}\n`;
}

/** Comments and blank lines, changed where a block scalar that now precedes them would swallow them. */
function afterBlockScalar(previous: Node, lines: string, indent: number): string {
  const last = lines === "" ? undefined : lastScalar(previous);
  if (!last || !(isBlockScalar(last) || last.text.includes("\n"))) return lines;
  const safe = lines.replace(
    /^[ \t]+(#?)/gm,
    (blank, hash) => hash && spaces(Math.min(blank.length - 1, indent)) + hash,
  );
  return last.raw?.includes("+") ? safe.replace(/^\n+/, "") : safe;
}

function lastScalar(node: Node | undefined): Scalar | undefined {
  return node === undefined || node.kind === "scalar" ? node : lastScalar(node.entries.at(-1)?.value);
}

function shift(lines: string, by: number): string {
  if (by === 0) return lines;
  return lines.replace(
    /(^|\n)( *)(?=[^\n]|(?<= )\n)/g,
    (_, start, old) => start + spaces(Math.max(0, old.length + by)),
  );
}

const SPACES = Array.from({ length: 32 }, (_, width) => " ".repeat(width));

function spaces(width: number): string {
  return SPACES[width] ?? " ".repeat(width);
}
