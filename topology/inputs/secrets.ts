import { isBuiltIn } from "../../functions/krm/kinds.ts";
import { MASK } from "../../functions/validation/rules.ts";
import { get, type Node } from "../../functions/yaml/tree.ts";
import { isFields, isList, toValue, type Value } from "../../functions/yaml/value.ts";

/** Shorter values would match all over a message, and are left to the messages that know not to quote them. */
const SHORTEST_MASKED = 4;

export const SECRET_FIELDS: readonly string[] = ["data", "stringData"];

/** Each text in a value, and the other spellings that templates and messages give it. */
export function spellingsOf(value: Value | undefined): string[] {
  if (isList(value) || isFields(value)) return Object.values(value).flatMap(spellingsOf);
  const text = String(value ?? "");
  if (text === "") return [];
  const forms = [
    text,
    Buffer.from(text).toString("base64"),
    JSON.stringify(text).slice(1, -1),
    text.toLowerCase(),
    text.toUpperCase(),
  ];
  return [...new Set(forms)];
}

export function isSecret(node: Node): boolean {
  return isBuiltIn(node, ["Secret"]);
}

export function secretDataOf(node: Node): string[] {
  const fields = isSecret(node) ? SECRET_FIELDS.flatMap((field) => get(node, field) ?? []) : [];
  return fields.flatMap((field) => spellingsOf(toValue(field)));
}

export function mask(text: string, secrets: readonly string[]): string {
  return secrets
    .filter((secret) => secret.length >= SHORTEST_MASKED)
    .sort((a, b) => b.length - a.length)
    .reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
}
