const PREFIXES = "KMGTPE";

/** The bytes in a size as Margo documents spell them: `1024Mi`, `1.5Gi`, `59 Gi`, `64.0 GB`. */
export function parseBytes(text: string): number | undefined {
  const [, amount, prefix = "", binary] = /^(\d+(?:\.\d+)?) *(?:([kKMGTPE])(i)?)?B?$/.exec(text.trim()) ?? [];
  if (amount === undefined) return undefined;
  return Number(amount) * (binary ? 1024 : 1000) ** (prefix === "" ? 0 : PREFIXES.indexOf(prefix.toUpperCase()) + 1);
}
