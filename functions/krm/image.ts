/** The name, and what follows it: `:tag`, `@digest` or both. A registry's port is part of the name. */
export function splitImage(image: string): { name: string; version: string } {
  const lastPart = image.lastIndexOf("/") + 1;
  const end = image.slice(lastPart).search(/[:@]|$/) + lastPart;
  return { name: image.slice(0, end), version: image.slice(end) };
}

/** The last part of an image's name, which is the same under every registry. */
export function shortName(image: string): string {
  return splitImage(image).name.replace(/^.*\//, "");
}

/** Whether `wanted` names this image: with its tag, without it, or by its last part alone. */
export function namesImage(wanted: string, image: string): boolean {
  const { name, version } = splitImage(image);
  return [image, name, shortName(image), shortName(image) + version].includes(wanted);
}
