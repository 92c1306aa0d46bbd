import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The licence and notice files of every package that one of these bundled files belongs to. */
export function noticesFor(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const notices = [...folders].sort().map((folder) => noticeOf(folder, files));
  return ["Topovar's bundle holds these libraries.\n", ...notices].join(`\n${"-".repeat(80)}\n`);
}

function noticeOf(folder, bundled) {
  const read = (name) => readFileSync(join(folder, name), "utf8");
  const { name, version, license } = JSON.parse(read("package.json"));
  const texts = readdirSync(folder)
    .filter((file) => /^(?:licen[cs]e|notice|copying)/i.test(file))
    .map(read);
  const terms = texts.length > 0 ? texts : headersOf(bundled.filter((file) => file.startsWith(`${folder}/`)));
  return [`${name} ${version} (${license})\n`, ...terms].join("\n");
}

/** Some packages have no licence file, and state their terms at the top of each source file. */
function headersOf(files) {
  const headers = files.flatMap((file) => /^\/\/ Copyright.*\n(?:\/\/.*\n)*/m.exec(readFileSync(file, "utf8")) ?? []);
  return [...new Set(headers)];
}
