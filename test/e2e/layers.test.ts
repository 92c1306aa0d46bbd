import { dirname, join, normalize } from "node:path";
import { describe, expect, it } from "vitest";
import { readTree } from "../support/files.ts";
import { ROOT } from "../support/programs.ts";

/** Each layer with its subfolders, lowest first. The files that lie directly in a layer come after its subfolders. */
const LAYERS = {
  support: [],
  functions: ["yaml", "cel", "validation", "kubernetes", "krm", "margo", "builtin", "pipeline"],
  topology: ["schema", "expressions", "fleet", "inputs", "stamping", "merge", "secrets", "records", "survey", "decide"],
  repositories: ["git", "oci", "destinations"],
  engine: ["kubernetes", "report", "load", "health", "run", "commands", "authoring", "import"],
  devices: ["margo", "server", "installers", "agent"],
  controllers: ["api", "reconcile", "status", "install"],
  cli: ["output", "page", "commands"],
};
const FOLDERS = Object.entries(LAYERS).flatMap(([layer, inner]) => [...inner.map((each) => join(layer, each)), layer]);

const sources = Object.keys(LAYERS).flatMap((layer) =>
  Object.entries(readTree(join(ROOT, layer))).map(([path, text]) => ({ file: join(layer, path), text })),
);
const imports = sources.flatMap(({ file, text }) =>
  Array.from(text.matchAll(/(?:from |import\()"([^"]+)"/g), ([, name]) => ({ file, name })),
);
const rankOf = (file) => FOLDERS.indexOf(dirname(file));

describe("the source", () => {
  it("lies in the known folders, none of which is a flat list of twenty", () => {
    expect(sources.filter(({ file }) => rankOf(file) < 0).map(({ file }) => file)).toEqual([]);
    expect(FOLDERS.filter((each) => sources.filter(({ file }) => dirname(file) === each).length >= 20)).toEqual([]);
  });

  it("imports only from its own folder and those before it", () => {
    const upward = imports.filter(
      ({ file, name }) => name.startsWith(".") && rankOf(normalize(join(dirname(file), name))) > rankOf(file),
    );
    expect(upward).toEqual([]);
  });

  it("of the agent reaches neither the controller nor the renderer", () => {
    const reached = new Set(["cli/commands/agent.ts", "devices/agent/run.ts"]);
    for (const file of reached) {
      const { text } = sources.find((each) => each.file === file);
      for (const [, name] of text.matchAll(/^import (?!type )[^;]*?"(\.[^"]+)";/gm))
        reached.add(normalize(join(dirname(file), name)));
    }
    expect(reached).toContain("devices/installers/helm.ts");
    const heavy =
      /^(?:controllers|engine(?!\/report)|functions\/(?:builtin|pipeline|cel)|topology\/(?:stamping|expressions|survey|decide))\//;
    expect([...reached].filter((file) => heavy.test(file))).toEqual([]);
  });

  it("keeps the yaml library in one folder", () => {
    const folders = imports.filter(({ name }) => name === "yaml").map(({ file }) => dirname(file));
    expect(new Set(folders)).toEqual(new Set(["functions/yaml"]));
  });

  it("keeps files and the network out of the rules", () => {
    expect(imports.filter(({ file, name }) => /^topology/.test(file) && /^node:(?!path|crypto)/.test(name))).toEqual(
      [],
    );
  });
});
