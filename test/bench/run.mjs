// Usage: npm run bench [-- SECTION…]. Each section measures whole processes beside their peers, and prints a table.
import { cpus } from "node:os";
import { installTools } from "../support/tools.mjs";

const SECTIONS = ["render", "functions", "publish", "gitea", "controller", "devices", "scale", "startup", "chaos"];

const wanted = process.argv.length > 2 ? process.argv.slice(2) : ["render"];
installTools();
console.log(
  `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}. Sections: ${SECTIONS.join(", ")}, or all.`,
);
for (const name of wanted.includes("all") ? SECTIONS : wanted) {
  if (!SECTIONS.includes(name)) throw new Error(`there is no section "${name}"`);
  await (await import(`./${name}.mjs`)).default();
}
