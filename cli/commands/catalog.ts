import { existsSync } from "node:fs";
import { findItems, isGitUrl, itemNamed } from "../../engine/authoring/catalog.ts";
import { type CatalogEntry, entryOf, type InputEntry } from "../../engine/authoring/catalog-entry.ts";
import { Session } from "../../engine/load/session.ts";
import type { Rules } from "../../functions/validation/rules.ts";
import { printInline } from "../../functions/yaml/print.ts";
import { toNode } from "../../functions/yaml/value.ts";
import type { GitOptions } from "../../repositories/git/client.ts";
import type { Format } from "../output/format.ts";
import { printProblems } from "../output/problems.ts";
import { heading, oneLine, type Paint, painter, print, printAsJson, table } from "../output/terminal.ts";

interface Options extends GitOptions {
  readonly fleet: string;
  readonly ref?: string;
  readonly output: Format;
}

export function catalog(first: string | undefined, second: string | undefined, options: Options): Promise<void> {
  // A lone argument is a name unless it can be a place.
  const isSource =
    first !== undefined && (second !== undefined || existsSync(first) || isGitUrl(first) || first.includes("/"));
  const [source, name] = isSource ? [first, second] : [undefined, first];
  return Session.run({ ...options, fleet: [options.fleet] }, async (session) => {
    const { items, warnings } = await findItems(session, source, options.ref);
    printProblems("warning", warnings);
    const paint = painter(process.stdout);
    const entry = name === undefined ? undefined : entryOf(itemNamed(items, name));
    if (options.output === "json") printAsJson(entry ?? items.map(entryOf));
    else print(entry ? entryLines(entry, paint) : listLines(items.map(entryOf), paint));
  });
}

function listLines(entries: readonly CatalogEntry[], paint: Paint): string[] {
  if (entries.length === 0) return ["There are no blueprints or classes here."];
  const rows = entries.map(({ name, kind, version, vendors, type, profiles, source }) =>
    [name, kind, version, vendors.join(", "), type, profiles.join(", "), source].map((cell) => cell || "-"),
  );
  return table([heading("NAME", "KIND", "VERSION", "VENDOR", "TYPE", "PROFILES", "SOURCE"), ...rows], paint);
}

function entryLines(entry: CatalogEntry, paint: Paint): string[] {
  const rows = entry.inputs.map((input) => [
    input.name,
    describeRules(input) || "-",
    describeDefault(input),
    input.description ?? "",
  ]);
  return [
    ...listLines([entry], paint),
    ...(entry.description ? ["", oneLine(entry.description)] : []),
    "",
    ...(rows.length > 0
      ? table([heading("INPUT", "RULES", "DEFAULT", "DESCRIPTION"), ...rows], paint)
      : ["It has no inputs."]),
  ];
}

export function describeDefault({ computed, default: value, required }: InputEntry): string {
  return computed
    ? "(computed)"
    : value !== undefined
      ? printInline(toNode(value))
      : required
        ? "(required)"
        : "(optional)";
}

export function describeRules({ rules, immutable, sensitive }: InputEntry): string {
  return [
    ...new Set([...rules.flatMap(phrasesOf), ...(immutable ? ["immutable"] : []), ...(sensitive ? ["sensitive"] : [])]),
  ].join(", ");
}

function phrasesOf(rules: Rules): string[] {
  const range = (least: number | undefined, most: number | undefined, unit = ""): string | undefined => {
    if (least !== undefined && most !== undefined) return `${least} to ${most}${unit}`;
    return least !== undefined ? `at least ${least}${unit}` : most !== undefined ? `at most ${most}${unit}` : undefined;
  };
  return [
    rules.enum?.join(" | ") ?? rules.type,
    rules.items && `of (${phrasesOf(rules.items).join(", ")})`,
    rules.properties && `with ${Object.keys(rules.properties).join(", ")}`,
    range(rules.minimum, rules.maximum),
    rules.exclusiveMinimum === undefined ? undefined : `more than ${rules.exclusiveMinimum}`,
    rules.exclusiveMaximum === undefined ? undefined : `less than ${rules.exclusiveMaximum}`,
    range(rules.minLength === 1 ? undefined : rules.minLength, rules.maxLength, " characters"),
    range(rules.minItems, rules.maxItems, " items"),
    range(rules.minPrecision, rules.maxPrecision, " decimal places"),
    rules.pattern && `matching ${rules.pattern}`,
  ].filter((phrase) => phrase !== undefined);
}
