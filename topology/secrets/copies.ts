/** A shorter text is too likely to stand in a field by chance. */
const SHORTEST_COPY = 4;

/** A test for whether a text holds any of these. Its cost grows with the number of their lengths, and not with their number. */
export function searchFor(texts: readonly string[]): (haystack: string) => boolean {
  const wanted = new Set(texts.filter(({ length }) => length >= SHORTEST_COPY));
  const lengths = [...new Set(Array.from(wanted, ({ length }) => length))];
  return (haystack) =>
    lengths.some((length) => {
      for (let at = 0; at + length <= haystack.length; at++)
        if (wanted.has(haystack.slice(at, at + length))) return true;
      return false;
    });
}
