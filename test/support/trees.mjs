import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import * as YAML from "yaml";

/** Writes text as it is, a value as a YAML document, and a list as several. */
export function write(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(
      join(root, path),
      typeof content === "string" || Buffer.isBuffer(content) ? content : toYaml(content),
    );
  }
  return root;
}

export function toYaml(content) {
  return [content]
    .flat()
    .map((each) => YAML.stringify(each, { compat: "yaml-1.1", aliasDuplicateObjects: false }))
    .join("---\n");
}

export function readTree(root) {
  const paths = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((each) => each.isFile())
    .map((each) => relative(root, join(each.parentPath, each.name)));
  return Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(root, path), "utf8")]));
}
