/** Remembers results by key. It starts afresh when full, so one-off keys cannot pile up. */
export function memoize<K, V>(compute: (key: K) => V, capacity = 1024): (key: K) => V {
  let known = new Map<K, V>();
  return (key) => {
    const found = known.get(key);
    if (found !== undefined || known.has(key)) return found as V;
    const value = compute(key);
    // A cleared Map points to its successor, and that chain would keep every old value from the young collector.
    if (known.size >= capacity) known = new Map();
    known.set(key, value);
    return value;
  };
}

export function once<V>(compute: () => V): () => V {
  let result: { value: V } | undefined;
  return () => {
    result ??= { value: compute() };
    return result.value;
  };
}

/** The map's value for `key`, made and stored if there is none. */
export function ensure<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  let value = map.get(key);
  if (value === undefined) {
    value = make();
    map.set(key, value);
  }
  return value;
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) ensure(groups, keyOf(item), () => []).push(item);
  return groups;
}

/** The items that pass the test, and those that do not. */
export function partition<T>(items: readonly T[], test: (item: T) => boolean): [T[], T[]] {
  const parts: [T[], T[]] = [[], []];
  for (const item of items) parts[test(item) ? 0 : 1].push(item);
  return parts;
}

export function distinctSorted(texts: Iterable<string>): string[] {
  return [...new Set(texts)].sort();
}

/** Orders by code unit: a locale must not change the output. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
