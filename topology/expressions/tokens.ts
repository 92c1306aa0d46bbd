import type { Value } from "../../functions/yaml/value.ts";
import { placed } from "../../support/problem.ts";
import { asText } from "./helpers.ts";

/** Text in which each value is a token, so that no value can become YAML syntax. */
export interface Tokenized {
  readonly shape: string;
  readonly values: readonly Value[];
  /** The template's line for each value. */
  readonly lines: readonly number[];
  /** The template's line for each line of the shape. */
  readonly shapeLines: () => number[];
}

const OPEN = "\uE000";
const CLOSE = "\uE001";
export const TOKEN = /\uE000(\d+)\uE001/g;

export function tokenOf(number: number): string {
  return `${OPEN}${number}${CLOSE}`;
}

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

/** Runs `work`, and places its problems at a line of a template's file. A template in a field is placed by its caller. */
export function atLine<T>(file: string | undefined, line: number | undefined, work: () => T): T {
  return file === undefined ? work() : placed({ file, line }, work);
}
