import { isFields, isList, type Value } from "../../functions/yaml/value.ts";
import { memoize } from "../../support/collections.ts";
import { compileTemplate } from "./handlebars.ts";
import { fillText, loneToken } from "./tokens.ts";
import type { Evaluator } from "./variables.ts";

export interface ValueTemplate extends Evaluator {
  /** It holds no template, so it is the same for every cluster. */
  readonly isConstant: boolean;
}

/** A value whose strings, at any depth, are templates. A lone `{{x}}` keeps its type unless `asText`. */
export function compileValue(value: Value, asText = false): ValueTemplate {
  if (typeof value === "string" && value.includes("{{")) return (asText ? compileText : compileTyped)(value);
  const keys = isFields(value) ? Object.keys(value) : [];
  const parts = (isList(value) ? value : isFields(value) ? Object.values(value) : []).map((each) =>
    compileValue(each, asText),
  );
  if (parts.every(({ isConstant }) => isConstant)) return { isConstant: true, reads: [], evaluate: () => value };
  return {
    isConstant: false,
    reads: parts.flatMap(({ reads }) => reads),
    evaluate: (variables) => {
      const filled = parts.map((part) => part.evaluate(variables));
      return isList(value) ? filled : Object.fromEntries(keys.map((key, at) => [key, filled[at] as Value]));
    },
  };
}

const compileText = memoize((source: string) => compileString(source, true));
const compileTyped = memoize((source: string) => compileString(source, false));

function compileString(source: string, asText: boolean): ValueTemplate {
  const { reads, evaluate } = compileTemplate(source);
  return {
    isConstant: false,
    reads,
    evaluate: (variables) => {
      const tokenized = evaluate(variables);
      const lone = asText ? undefined : loneToken(tokenized.shape);
      return lone === undefined ? fillText(tokenized.shape, tokenized) : (tokenized.values[lone] as Value);
    },
  };
}
