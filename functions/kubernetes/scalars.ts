import type { Scalar } from "../yaml/tree.ts";
import type { ScalarTypeName } from "./types.ts";

interface ScalarType {
  /** As it follows "must be". */
  readonly title: string;
  readonly accepts: (scalar: Scalar) => boolean;
}

const QUANTITY = /^\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?\s*$/;
const LABEL = /^(?:[a-z\d](?:[\w.-]{0,61}[a-z\d])?)?$/i;
/** Kubernetes reads YAML 1.1, which has more ways to write a boolean and a number. */
const OLD_BOOLEAN = /^(?:[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$/;
const OLD_INTEGER = /^[-+]?(?:\d[\d_]*|0b[01_]+|0x[\da-fA-F_]+)$/;

/** Whether it is text here, and a boolean to kubectl. */
export function isOldBoolean({ raw, text }: Scalar): boolean {
  return raw === text && text.length <= 3 && OLD_BOOLEAN.test(text);
}

export function isOldInteger({ raw, text }: Scalar): boolean {
  return raw === text && OLD_INTEGER.test(text);
}

function isText(scalar: Scalar): boolean {
  return typeof scalar.value === "string" && !isOldInteger(scalar);
}

function isInteger(scalar: Scalar): boolean {
  return Number.isInteger(scalar.value) || isOldInteger(scalar);
}

function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(joined);
}

export const SCALAR_TYPES: Readonly<Record<ScalarTypeName, ScalarType>> = {
  string: { title: "text", accepts: isText },
  base64: { title: "text in base64", accepts: (each) => isText(each) && isBase64(each.text) },
  label: {
    title: "text of at most 63 letters, digits and -_. with a letter or digit at each end",
    accepts: (each) => isText(each) && LABEL.test(each.text),
  },
  boolean: { title: "true or false", accepts: (each) => typeof each.value === "boolean" || isOldBoolean(each) },
  integer: { title: "a whole number", accepts: isInteger },
  int32: {
    title: "a whole number of 32 bits",
    accepts: (each) => isInteger(each) && !(Number(each.value) >= 2 ** 31 || Number(each.value) < -(2 ** 31)),
  },
  number: { title: "a number", accepts: (each) => typeof each.value === "number" || isOldInteger(each) },
  "int-or-string": { title: "text or a whole number", accepts: (each) => isText(each) || isInteger(each) },
  quantity: {
    title: "a quantity such as 500m or 2Gi",
    accepts: (each) => typeof each.value === "number" || isOldInteger(each) || QUANTITY.test(each.text),
  },
};

/** Flux can put a value of any type in place of `${name}` before it applies. */
export function isSubstituted(text: string): boolean {
  return text.includes("${");
}
