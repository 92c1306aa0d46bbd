import type { Primitive, Scalar } from "./tree.ts";

const WORDS = new Map<string, Primitive>([
  ...["", "~", "null", "Null", "NULL"].map((word) => [word, null] as const),
  ...["true", "True", "TRUE"].map((word) => [word, true] as const),
  ...["false", "False", "FALSE"].map((word) => [word, false] as const),
]);
const NUMBER = /^(?:[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?|0x[\da-fA-F]+|0o[0-7]+)$/;

/** What unquoted text means in YAML 1.2. */
export function plainScalar(text: string): Scalar {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  const value = word !== undefined ? word : NUMBER.test(text) ? Number(text) : text;
  return { kind: "scalar", value, text, raw: text };
}

const OTHER_TYPE = new RegExp(
  `^(?:${[
    "y|n|yes|no|on|off|true|false|null|~|=|<<",
    String.raw`[-+]?[\d.:]*(?:e[-+]?\d+)?`,
    String.raw`[-+]?0[xob][\da-f]*`,
    String.raw`[-+]?\.(?:inf|nan)`,
    String.raw`\d{4}-\d\d?-\d\d?(?:[t\s].*)?`,
  ].join("|")})$`,
  "i",
);

/** Whether some YAML 1.1 or 1.2 reader takes this text, unquoted, for something other than a string. */
export function isAmbiguous(text: string): boolean {
  return OTHER_TYPE.test(text.includes("_") ? text.replaceAll("_", "") : text);
}

const PLAIN = /^(?:[\w/.$(+]|--?\w)[ -~\p{L}\p{N}]*$/u;
const ENDS_PLAIN = /: | #|[ :]$/;
const ENDS_PLAIN_IN_FLOW = /[,[\]{}:?]/;
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;
const UNFIT_FOR_BLOCK = /[^\P{Cc}\n\t]|[\p{Cs}\u2028\u2029\ufeff\ufffe\uffff]|^\s|\n[ \t]*\n$|\n[ \t]+$/u;

/** A string on one line, quoted wherever a reader could take it for anything else. */
export function spellString(text: string, inFlow = false): string {
  const isPlain =
    PLAIN.test(text) &&
    !ENDS_PLAIN.test(text) &&
    !isAmbiguous(text) &&
    !text.startsWith("...") &&
    !(inFlow && ENDS_PLAIN_IN_FLOW.test(text));
  return isPlain ? text : quote(text);
}

export function quote(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function isBlockScalar({ raw }: Scalar): boolean {
  return raw !== undefined && (raw[0] === "|" || raw[0] === ">");
}

/** Whether a literal block holds this text exactly. */
export function fitsBlock(text: string): boolean {
  return text.includes("\n") && !UNFIT_FOR_BLOCK.test(text);
}

/** A scalar on one line, as it was written if it was. */
export function spellScalar(node: Scalar, inFlow = false): string {
  const { value, text, raw } = node;
  if (typeof value !== "string") return text || "null";
  if (raw === undefined || isBlockScalar(node)) return spellString(text, inFlow);
  return inFlow && raw === text && ENDS_PLAIN_IN_FLOW.test(raw) ? quote(text) : raw;
}
