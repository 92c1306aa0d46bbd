import { isMap, parseDocument } from "yaml";

/**
 * One document's text with an annotation added, if it is of one of these kinds. Unlike the rest of Topovar it takes a key
 * that is set twice, as Helm does. Other documents keep their bytes.
 */
export function annotated(
  text: string,
  kinds: readonly string[],
  annotation: Readonly<Record<string, string>>,
): string {
  if (!kinds.some((kind) => text.includes(kind))) return text;
  const document = parseDocument(text, { uniqueKeys: false });
  const metadata = document.get("metadata");
  if (!kinds.includes(String(document.get("kind"))) || !isMap(metadata)) return text;
  const annotations = { ...document.toJS().metadata.annotations, ...annotation };
  metadata.items = metadata.items.filter(({ key }) => String(key) !== "annotations");
  metadata.set("annotations", annotations);
  // To Helm, a bare yes or no is no text.
  return document.toString({ defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN", lineWidth: 0 });
}
