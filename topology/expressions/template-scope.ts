import type { Value } from "../../functions/yaml/value.ts";
import type { Variables } from "./variables.ts";

/** What a part of a template can name. Each block makes a scope inside its own. */
export interface TemplateScope {
  /** `this`, then `..`, `../..` and so on. */
  readonly contexts: readonly unknown[];
  /** `@index`, `@key`, `@first` and `@last` of each enclosing `#each`, the innermost first. */
  readonly rounds: readonly object[];
  /** The names that blocks have given with `as |name|`. */
  readonly params: Readonly<Record<string, unknown>>;
}

export function rootScope(variables: Variables): TemplateScope {
  return { contexts: [variables], rounds: [], params: {} };
}

/** The scope inside `#with`, or with `round`, inside one round of `#each`. `given` are the values for its names. */
export function innerScope(
  { contexts, rounds, params }: TemplateScope,
  names: readonly string[] = [],
  given: readonly unknown[],
  round?: object,
): TemplateScope {
  const [context] = given;
  return {
    contexts: context === contexts[0] ? contexts : [context, ...contexts],
    rounds: round ? [round, ...rounds] : rounds,
    params:
      names.length > 0 ? { ...params, ...Object.fromEntries(names.map((name, at) => [name, given[at]])) } : params,
  };
}

/** Finds a name by Handlebars' rules. Nothing that an object inherits can be named. */
export function compilePath({
  parts,
  data,
  depth,
  original,
}: hbs.AST.PathExpression): (scope: TemplateScope) => Value | undefined {
  const [first = ""] = parts;
  const mayBeParam = depth === 0 && !/^\.|this\b/.test(original);
  const startIn = ({ contexts, rounds, params }: TemplateScope): unknown => {
    if (data) return first === "root" ? { root: contexts.at(-1) } : rounds[depth];
    return mayBeParam && Object.hasOwn(params, first) ? params : contexts[depth];
  };
  return (scope) => parts.reduce(partOf, startIn(scope)) as Value | undefined;
}

function partOf(holder: unknown, key: string): unknown {
  if (holder === null || holder === undefined) return holder;
  return Object.hasOwn(holder, key) ? Reflect.get(Object(holder), key) : undefined;
}
