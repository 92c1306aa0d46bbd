import { closest, distance } from "fastest-levenshtein";

const MAX_LISTED = 8;

/** What to write instead of a name that is not known: the near one, or else the choices. */
export function suggest(name: string, known: Iterable<string>): string {
  const choices = [...known];
  if (choices.length === 0) return "there are none";
  const near = choices.find((each) => lettersOf(each) === lettersOf(name)) ?? closest(name, choices);
  return isNear(name, near) ? `did you mean "${near}"?` : `choose from ${listSome(choices.sort())}`;
}

export function isNear(name: string, other: string): boolean {
  return lettersOf(name) === lettersOf(other) || distance(name, other) <= Math.max(1, name.length / 3);
}

/** The same for names that differ only in case, or in the order of their letters. */
function lettersOf(name: string): string {
  return [...name.toLowerCase()].sort().join("");
}

export function listSome(names: readonly string[], most = MAX_LISTED): string {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${String(amount).replace(/\B(?=(\d{3})+$)/g, ",")} ${amount === 1 ? noun : plural}`;
}

export function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}
