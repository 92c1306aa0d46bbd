import { closest, distance } from "fastest-levenshtein";

const MOST_LISTED = 8;

/** What to write instead of a name that is not known: the near one, or else the choices. */
export function suggest(name: string, known: Iterable<string>): string {
  const choices = [...known];
  if (choices.length === 0) return "there are none";
  const near = choices.find((each) => each.toLowerCase() === name.toLowerCase()) ?? closest(name, choices);
  return isNear(name, near) ? `did you mean "${near}"?` : `choose from ${listSome(choices.sort())}`;
}

export function isNear(name: string, other: string): boolean {
  return distance(name.toLowerCase(), other.toLowerCase()) <= Math.max(2, name.length / 4);
}

export function listSome(names: readonly string[], most = MOST_LISTED): string {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${String(amount).replace(/\B(?=(\d{3})+$)/g, ",")} ${amount === 1 ? noun : plural}`;
}
