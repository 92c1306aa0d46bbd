import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { mergeFiles } from "../../topology/merge/resources.ts";
import { CORPUS, describeCorpus } from "../support/corpus.ts";
import { readTree, toYaml } from "../support/files.ts";
import { configMap } from "../support/fleet.ts";
import { readAll } from "../support/yaml.ts";

const asFiles = (files) => new Map(Object.entries(typeof files === "string" ? { "a.yaml": files } : files));
function merge(base, edited, next, policy = "hold") {
  const { files, conflicts, uncommented } = mergeFiles(
    { base: asFiles(base), edited: asFiles(edited), next: asFiles(next) },
    policy,
  );
  return {
    files: Object.fromEntries(files),
    text: files.get("a.yaml"),
    conflicts: conflicts.map(({ field }) => field),
    uncommented,
  };
}

const BASE = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: web
          image: web:1
          args: [a, b]
          ports:
            - {name: http, containerPort: 80}
          volumeMounts:
            - {name: data, mountPath: /a}
            - {name: data, mountPath: /b}
`;
const change = (...pairs) => pairs.reduce((text, [from, to]) => text.replace(from, to), BASE);

describe("the merge", () => {
  it("keeps both sides' fields, list items and comments", () => {
    const mine = [
      ["  replicas: 1", "  # Busy site.\n  replicas: 5 # see the runbook"],
      ["/a}", "/a, readOnly: true}"],
      ["      containers:\n", "      containers:\n        - name: proxy\n          image: proxy:1\n"],
    ];
    const theirs = [
      ["web:1", "web:2 # pinned"],
      ["/b}", "/b, subPath: x}"],
      ["name: web\nspec", "name: web\n  namespace: shop\nspec"],
    ];
    expect(merge(BASE, change(...mine), change(...theirs))).toMatchObject({
      text: change(...mine, ...theirs),
      conflicts: [],
    });
  });

  it("keeps a comment on a field that the render changes", () => {
    expect(merge(BASE, change(["web:1", "web:1 # careful"]), change(["web:1", "web:2"])).text).toBe(
      change(["web:1", "web:2 # careful"]),
    );
    expect(
      merge(BASE, change(["replicas: 1", "replicas: 1 # careful"]), change(["  replicas: 1\n", ""])).uncommented,
    ).toEqual(["a.yaml"]);
  });

  it.each([
    [["web:1", "web:9"], ["web:1", "web:2"], "spec.template.spec.containers[name=web].image"],
    [["[a, b]", "[a, b, c]"], ["[a, b]", "[z, a, b]"], "spec.template.spec.containers[name=web].args"],
    [["replicas: 1", "replicas: 5"], ["  replicas: 1\n", ""], "spec.replicas"],
    [["  replicas: 1\n", ""], ["replicas: 1", "replicas: 5"], "spec.replicas"],
    [["Port: 80", "Port: 81"], ["Port: 80", "Port: 82"], "spec.template.spec.containers[name=web].ports"],
  ])("finds the conflict between %j and %j", (mine, theirs, field) => {
    const [edited, next] = [change(mine), change(theirs)];
    expect(merge(BASE, edited, next, "keep-edit")).toMatchObject({ conflicts: [field], text: edited });
    expect(merge(BASE, edited, next, "take-new").text).toBe(next);
  });

  it("knows a resource in whichever file it lies", () => {
    const [edited, next] = [change(["replicas: 1", "replicas: 5"]), change(["web:1", "web:2"])];
    const both = change(["replicas: 1", "replicas: 5"], ["web:1", "web:2"]);
    expect(merge(BASE, { "mine.yaml": edited }, next).files).toEqual({ "mine.yaml": both });
    expect(merge(BASE, edited, { "new.yaml": next }).files).toEqual({ "new.yaml": both });
  });

  it("follows a rename, but does not take another resource in its place for one", () => {
    const [base, next] = [{ a: "1" }, { a: "1", b: "2" }].map((data) => toYaml(configMap("old", data)));
    expect(readAll(merge(base, toYaml(configMap("mine", { a: "1" })), next).text)).toEqual([
      configMap("mine", { a: "1", b: "2" }),
    ]);
    expect(merge(base, toYaml(configMap("mine", { z: "9" })), next).conflicts).toEqual([""]);
  });

  it("leaves a deleted resource deleted, and keeps an added one", () => {
    const [one, two, own] = ["one", "two", "own"].map((name) => toYaml(configMap(name)));
    const next = change(["web:1", "web:2"]);
    expect(
      merge(
        { "a.yaml": BASE, "b.yaml": `${one}---\n${two}` },
        { "a.yaml": BASE, "b.yaml": two, "c.yaml": own },
        { "a.yaml": next, "b.yaml": `${one}---\n${two}` },
      ).files,
    ).toEqual({ "a.yaml": next, "b.yaml": two, "c.yaml": own });
    expect(merge({ "b.yaml": one }, {}, { "b.yaml": toYaml(configMap("one", { a: "b" })) }).conflicts).toEqual([""]);
  });

  // A model in which each field is one key, such as "r1 items x".
  const keys = ["r1", "r2"].flatMap((name) =>
    ["map", "items"].flatMap((part) => ["x", "y", "z"].map((key) => `${name} ${part} ${key}`)),
  );
  const model = fc.dictionary(fc.constantFrom(...keys), fc.constantFrom("1", "2", "no", "a\nb\n"));
  const edits = fc.dictionary(fc.constantFrom(...keys), fc.constantFrom("3", "4", undefined), { maxKeys: 4 });
  const filesOf = (values, isSplit) => {
    const resources = ["r1", "r2"].map((name) => {
      const pairs = (part) =>
        keys.flatMap((key) => (key.startsWith(`${name} ${part}`) && values[key] ? [[key.at(-1), values[key]]] : []));
      const spec = {
        map: Object.fromEntries(pairs("map")),
        items: pairs("items").map(([key, value]) => ({ name: key, value })),
      };
      return { apiVersion: "example.com/v1", kind: "Thing", metadata: { name }, spec };
    });
    return isSplit
      ? { "a.yaml": toYaml(resources[0]), "b.yaml": toYaml(resources[1]) }
      : { "a.yaml": toYaml(resources) };
  };
  const valuesIn = (files) =>
    Object.fromEntries(
      Object.values(files)
        .flatMap((text) => readAll(text))
        .flatMap(({ metadata: { name }, spec }) => [
          ...Object.entries(spec.map).map(([key, value]) => [`${name} map ${key}`, value]),
          ...spec.items.map((each) => [`${name} items ${each.name}`, each.value]),
        ]),
    );

  it("loses no edit without a conflict, gives the new render without edits, and is stable", () => {
    fc.assert(
      fc.property(
        model,
        edits,
        edits,
        fc.tuple(fc.boolean(), fc.boolean(), fc.boolean()),
        (old, mine, theirs, splits) => {
          const [edited, next] = [
            { ...old, ...mine },
            { ...old, ...theirs },
          ];
          const [a, b, c] = [old, edited, next].map((each, at) => filesOf(each, splits[at]));
          const merged = merge(a, b, c, "take-new");
          const clashes = keys.filter(
            (key) => edited[key] !== old[key] && next[key] !== old[key] && edited[key] !== next[key],
          );
          expect(merged.conflicts).toHaveLength(clashes.length);
          const actual = valuesIn(merged.files);
          for (const key of keys) expect(actual[key]).toBe(next[key] !== old[key] ? next[key] : edited[key]);
          expect(merge(a, a, c)).toMatchObject({ files: c, conflicts: [] });
          expect(merge(c, merged.files, c)).toMatchObject({ files: merged.files, conflicts: [] });
        },
      ),
      { seed: 6, numRuns: 500 },
    );
  });
});

describeCorpus("kpt's merge cases", () => {
  const root = join(CORPUS, "kpt/merge");
  const resources = (name, side) =>
    Object.fromEntries(Object.entries(readTree(join(root, name, side))).filter(([path]) => path.endsWith(".yaml")));
  const parsed = (files) =>
    Object.fromEntries(
      Object.entries(files).map(([path, text]) => [
        path,
        readAll(text).map(
          ({
            metadata: { annotations: { "internal.kpt.dev/upstream-identifier": _, ...annotations } = {}, ...metadata },
            ...rest
          }) => ({ ...rest, metadata, annotations }),
        ),
      ]),
    );

  it.each(readdirSync(root))("%s", (name) => {
    const { files } = merge(...["origin", "local", "updated"].map((side) => resources(name, side)), "take-new");
    const expected = parsed(resources(name, "expected"));
    if (name === "non-assoc-crd") {
      // kpt takes a custom resource's list whole, and so loses the person's order and banana, which had no conflict.
      const { spec } = expected["fruitstore.yaml"][0];
      const [pear, apple, grape] = spec.fruits;
      spec.fruits = [pear, grape, apple, { name: "banana", amount: 3 }];
    }
    expect(parsed(files)).toEqual(expected);
  });
});
