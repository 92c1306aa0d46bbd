import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The licence and notice files of every package that one of these bundled files belongs to. */
export function noticesFor(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const notices = [...folders].sort().map(noticeOf);
  return ["Topovar's bundle holds these libraries.\n", ...notices].join(`\n${"-".repeat(80)}\n`);
}

function noticeOf(folder) {
  const read = (name) => readFileSync(join(folder, name), "utf8");
  const { name, version, license } = JSON.parse(read("package.json"));
  const texts = readdirSync(folder)
    .filter((file) => /^(?:licen[cs]e|notice|copying)/i.test(file))
    .map(read);
  if (texts.length === 0 && !license.includes("Apache-2.0")) throw new Error(`${name} has no licence file to ship`);
  const body = texts.length > 0 ? texts.join("\n") : "The text of Apache-2.0 is in Topovar's LICENSE.\n";
  return `${name} ${version} (${license})\n\n${body}`;
}
