import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as YAML from "yaml";
import { put, setIn, setText, withComment, withEntries } from "../../functions/yaml/edit.ts";
import { equal } from "../../functions/yaml/equal.ts";
import { decodeText, parseDocuments, parseNode } from "../../functions/yaml/parse.ts";
import { printDocuments, printNode } from "../../functions/yaml/print.ts";
import { get, scalar } from "../../functions/yaml/tree.ts";
import { toNode, toValue } from "../../functions/yaml/value.ts";
import { AWKWARD_STRINGS, readBothWays } from "../support/yaml.ts";

const documents = (text) => [...parseDocuments(text, "f.yaml")];
const edit = (text, change) => printDocuments(documents(text).map((each) => ({ ...each, node: change(each.node) })));

const SAMPLE = `# licence
apiVersion: v1   # odd spacing
metadata:
    name: 'web'

    # about labels
    labels: {app: web, tier: "1"}  # flow
    empty: {}
    nothing:
spec:
  mode: 0644
  version: 1.10
  script: |  # header
    echo one

      echo two
  # between
  kept: |+
    text

  folded: >-
    a
    b
  wrapped: one
    two
  items:
  - name: a # first
    # inside
    ports: [1, 2]
  -   wide: true
      other: "x"
  - # own line
    name: b
  - - nested
    - |-
      list
  -
  long: [
    a, # why a
    {b: c},
  ]
  ? explicit
  : key
  tagged: !!str 12
  base: &base
    x: 1
  copy: *base
  merged:
    <<: *base
    z: 2
      # deep comment
  last: end
# trailing
`;

describe("printing", () => {
  it("changes only the edited text", () => {
    const source = SAMPLE.replace(/ {2}\? explicit.*deep comment\n/s, "");
    expect(edit(source, (node) => setIn(node, ["spec", "items", 0, "name"], scalar("z")))).toBe(
      source.replace("name: a # first", "name: z # first"),
    );
    expect(edit(source, (node) => setText(node, ["metadata", "labels", "new"], "on"))).toBe(
      source.replace('tier: "1"}', 'tier: "1", new: "on"}'),
    );
    expect(edit(source, (node) => setText(node, ["metadata", "empty", "a"], "b"))).toBe(
      source.replace("empty: {}", "empty:\n      a: b"),
    );
  });

  it.each([
    "a: 1",
    "---\na: 1\n---\n# nothing\n---\nb: 2 \n...\n---\nc: 3\n---\n",
    "# top\n--- # marker\n# key\na: 1\n# end\n--- {b: 2}\n",
    "%YAML 1.2\n---\na: &x [1]\nb: *x\n",
    "  a: 1\n  b: 2\n",
  ])("keeps every byte of %j, and can edit it", (text) => {
    expect(edit(text, (node) => node)).toBe(text);
    const expected = documents(text).map(({ node }) => ({ ...toValue(node), z: 1 }));
    expect(documents(edit(text, (node) => put(node, "z", scalar(1)))).map(({ node }) => toValue(node))).toEqual(
      expected,
    );
  });

  it("returns the same node when an edit changes nothing", () => {
    const node = parseNode(SAMPLE, "f.yaml");
    expect(setText(node, ["metadata", "name"], "web")).toBe(node);
  });

  it("does not let an edit of an anchor reach its aliases", () => {
    const { spec } = YAML.parse(edit(SAMPLE, (node) => setIn(node, ["spec", "base", "x"], scalar(9))));
    expect([spec.base, spec.copy, spec.merged]).toEqual([{ x: 9 }, { x: 1 }, { x: 1, z: 2 }]);
  });

  const text = fc.oneof(
    fc.constantFrom(...AWKWARD_STRINGS),
    fc.string({ unit: fc.constantFrom(..."ab01.:-+_ \n\t#'\"\\,[]{}&*!|>%@`?~=<e\u0085\u2028é") }),
    fc.string({ unit: "binary" }),
  );
  const key = text.filter((each) => each !== "__proto__");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(text, fc.integer(), fc.boolean(), fc.constantFrom(null, 1e-7, 0.5)),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3, noNullPrototype: true }),
    ),
  }));

  it("writes any value so that YAML 1.1 and 1.2 read it back", () => {
    fc.assert(
      fc.property(value, (each) => {
        expect(readBothWays(printNode(toNode({ each })))).toEqual([{ each }]);
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  it("gives the edit back when the print is parsed", () => {
    const paths = (node, path = []) =>
      node.kind === "scalar"
        ? []
        : [
            path,
            ...node.entries.flatMap((each, at) => paths(each.value, [...path, node.kind === "map" ? each.key : at])),
          ];
    const pick = (items, number) => items[number % items.length];
    const change = fc.record({ kind: fc.nat(5), where: fc.nat(), which: fc.nat(), from: fc.nat(), key, value });
    const apply = (root, { kind, where, which, from, key, value }) => {
      const path = pick(paths(root), where);
      const node = get(root, ...path);
      const old = pick(node.entries, which);
      const step = node.kind === "list" ? which % (node.entries.length + 1) : kind % 2 && old ? old.key : key;
      const next = [
        () => put(node, step, toNode(value)),
        () => put(node, step, toNode(value)),
        () =>
          withEntries(
            node,
            node.entries.filter((each) => each !== old),
          ),
        () => put(node, step, get(root, ...pick(paths(root), from))),
        () => withEntries(node, node.entries.toReversed()),
        () =>
          withEntries(
            node,
            node.entries.map((each) => (each === old ? withComment(each, key) : each)),
          ),
      ][kind]();
      return path.length === 0 ? next : setIn(root, path, next);
    };
    const source = fc.oneof(
      fc.constant(SAMPLE),
      fc.tuple(value, fc.integer({ min: 2, max: 4 }), fc.boolean()).map(([each, indent, indentSeq]) =>
        YAML.stringify(
          { each, plain: [{ a: 1 }] },
          {
            indent,
            indentSeq,
            defaultKeyType: "QUOTE_DOUBLE",
            defaultStringType: "QUOTE_DOUBLE",
            doubleQuotedAsJSON: true,
          },
        ),
      ),
    );
    fc.assert(
      fc.property(source, fc.array(change, { minLength: 1, maxLength: 5 }), (each, changes) => {
        const [document] = documents(each);
        const node = changes.reduce(apply, document.node);
        const reread = parseNode(printDocuments([{ ...document, node }]), "f.yaml");
        expect(toValue(reread)).toEqual(toValue(node));
        expect(equal(reread, node)).toBe(true);
      }),
      { seed: 2, numRuns: 3000 },
    );
  });
});

describe("parsing", () => {
  it("reads a file with a byte order mark and CRLF as the clean one", () => {
    expect(decodeText(Buffer.from(`\ufeff${SAMPLE.replaceAll("\n", "\r\n")}`), "f.yaml")).toBe(SAMPLE);
  });

  it("keeps the spelling of numbers that may be text", () => {
    const { a, b, c, d } = toValue(parseNode("{a: 1.10, b: 0755, c: 310150123456789012, d: 7}", "f.yaml"));
    expect([String(a), a.value, b, c, d]).toEqual(["1.10", 1.1, "0755", "310150123456789012", 7]);
  });

  const bomb = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${Array(9).fill(`*k${n}`)}]`);
  it.each([
    ["a: 1\nb: 2\na: 3\n", /f.yaml:3: "a" is set twice/],
    ["a:\n\tb: 1\n", /f.yaml:2: invalid YAML: Tabs/],
    ["a: 1\nb: {{x}}\n", /f.yaml:2: .*put quotes/],
    ["a: 1\nb: {{x}}.example.com\n", /f.yaml:2: .*put quotes/],
    ["a: *.example.com\n", /f.yaml:1: .*no anchor/],
    [`k0: &k0 text\n${bomb.join("\n")}`, /aliases expand/],
    ["[".repeat(1_000_000), /nested more than 200/],
    [`${"- ".repeat(100_000)}x`, /nested more than 200/],
  ])("refuses bad input %#", (text, message) => {
    expect(() => documents(text)).toThrow(message);
  });
});

it.each([
  ["```yaml\na: 1\n```\n", /:1: .*remove the Markdown fence/],
  ["a:\u00a01\nb: 2\n", /:1: .*no-break space/],
])("names the cause in pasted text %#", (text, message) => {
  expect(() => [...parseDocuments(text, "a.yaml")]).toThrow(message);
});
