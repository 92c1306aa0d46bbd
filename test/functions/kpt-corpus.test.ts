import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { openPackage } from "../../functions/pipeline/render-in-place.ts";
import { Fault } from "../../support/problem.ts";
import { CORPUS, describeCorpus } from "../support/corpus.ts";
import { folder, readTree } from "../support/files.ts";
import { readAll } from "../support/yaml.ts";

function parsed(root) {
  const files = Object.entries(readTree(root)).filter(([path]) => /\.yaml$|Kptfile$/.test(path));
  const tree = Object.fromEntries(files.map(([path, text]) => [path, readAll(text)]));
  delete tree.Kptfile[0].status;
  return tree;
}

/** Where kpt's own result loses data. docs/functions.md gives the reasons. */
const DIFFERENCES = {
  "functions/ensure-name-substring/example-imperative": (actual, expected) => {
    expect(Object.keys(actual)).toEqual(["Kptfile", "app.yaml"]);
    expect(new Set(Object.values(actual).flat())).toEqual(new Set(Object.values(expected).flat()));
  },
  "render/krm-check-exclude-kustomize": (actual, expected) => {
    expect(actual).toEqual({ ...expected, "kustomization.yaml": [{ resources: ["resources.yaml"] }] });
  },
};

describeCorpus("kpt's own cases", () => {
  const root = join(CORPUS, "kpt");
  const below = (path) => readdirSync(join(root, path)).map((name) => `${path}/${name}`);

  it.each([...below("functions").flatMap(below), ...below("render")])("%s", async (name) => {
    const input = readTree(join(root, name, "input"));
    const work = folder(input);
    const render = async () => openPackage(work)();
    if (existsSync(join(root, name, "expected-error.txt"))) {
      await expect(render()).rejects.toThrow(Fault);
      expect(readTree(work)).toEqual(input);
      return;
    }
    await render();
    const compare = DIFFERENCES[name] ?? ((actual, expected) => expect(actual).toEqual(expected));
    compare(parsed(work), parsed(join(root, name, "expected")));
  });
});
