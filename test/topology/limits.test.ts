import { join } from "node:path";
import fc from "fast-check";
import Handlebars from "handlebars";
import { describe, expect, it } from "vitest";
import { compileValue } from "../../topology/expressions/value-template.ts";
import { variablesOf } from "../../topology/expressions/variables.ts";
import { folder } from "../support/files.ts";
import {
  blueprint,
  cluster,
  configMap,
  LOCAL,
  object,
  renderFiles,
  SHOW_INPUTS,
  topology,
  workload,
} from "../support/fleet.ts";
import { sh } from "../support/programs.ts";

const range = (length) => Array.from({ length }, (_, at) => at);
const fleet = (fields, spec) => ({
  "fleet.yaml": [cluster("a", {}, { facts: { l: range(1000) } }), topology(workload(fields), spec)],
});
const computing = (computed) => ({ ...blueprint(SHOW_INPUTS, { inputs: { x: { computed } } }), ...fleet() });
const HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: s}\nspec:\n";
const templating = (body) => ({ ...blueprint({ "s.yaml.hbs": HEAD + body }), ...fleet() });
const LOOPS = "cluster.facts.l.all(a, cluster.facts.l.all(b, cluster.facts.l.all(c, a + b + c >= 0)))";
const STEPS = /passes the limit of [\d,]+ steps/;
const intoItself = {
  source: { name: "c", fieldPath: "data" },
  targets: [{ select: { name: "c" }, fieldPaths: ["data.a", "data.b"] }],
};

describe("input past a limit", () => {
  it.each([
    ["loops in an expression", computing(LOOPS), STEPS],
    ["loops whose error an expression absorbs", computing(`${LOOPS} || true`), STEPS],
    ["loops in a selector", { ...blueprint(SHOW_INPUTS), ...fleet({ clusters: { where: LOOPS } }) }, STEPS],
    ["text that doubles", computing(`['ab']${".map(a, a + a)".repeat(60)}`), STEPS],
    ["a list that doubles", computing(`[[1]]${".map(a, [a, a])".repeat(60)}`), STEPS],
    ["text that replace multiplies", computing(`'a'${`.replace('a', '${"a".repeat(200)}')`.repeat(8)}`), STEPS],
    [
      "time zones in loops",
      computing("cluster.facts.l.map(a, [1, 2, 3, 4, 5].map(b, timestamp(0).getHours('Asia/Tokyo')))"),
      STEPS,
    ],
    ["a long sum", computing(`${"1+".repeat(4000)}1`), /at most 200 operations/],
    ["deep brackets", computing(`${"[".repeat(4000)}${"]".repeat(4000)}`), /at most 200 operations/],
    [
      "loops in a template",
      templating(`${"{{#each @root.cluster.facts.l}}\n".repeat(3)}${"{{/each}}\n".repeat(3)}`),
      STEPS,
    ],
    ["helpers that double", templating(`  a: {{json ${"(json ".repeat(40)}cluster.name${")".repeat(40)}}}`), STEPS],
    ["a huge tag", templating(`  a: {{and ${"1 ".repeat(2_000_000)}}}`), /at most 100,000 tags, with/],
    ["nested blocks", templating("{{#if cluster}}".repeat(5000) + "{{/if}}".repeat(5000)), /at most 100 levels/],
    [
      "a large document",
      { ...blueprint({ "s.yaml": HEAD + "- 1\n".repeat(500_000) }), ...fleet() },
      /at most 2,000,000 parts/,
    ],
    [
      "a chain of inputs",
      {
        ...blueprint(SHOW_INPUTS, {
          inputs: Object.fromEntries(
            range(300).map((at) => [`i${at}`, { computed: at < 299 ? `inputs.i${at + 1}` : "1" }]),
          ),
        }),
        ...fleet(),
      },
      /at most 200 inputs/,
    ],
    [
      "replacements that double",
      {
        ...blueprint(
          {
            "c.yaml": configMap("c", { a: { x: "1" }, b: { x: "1" } }),
            "r.yaml": {
              ...object("ApplyReplacements", "r", {}, { annotations: LOCAL }),
              replacements: range(60).map(() => structuredClone(intoItself)),
            },
          },
          { mutators: [{ image: "apply-replacements", configPath: "r.yaml" }] },
        ),
        ...fleet(),
      },
      STEPS,
    ],
    [
      "a soak",
      {
        ...blueprint(SHOW_INPUTS),
        ...fleet({}, { rollout: { waves: [{ name: "w", clusters: { all: true }, soak: "999999999d" }] } }),
      },
      /at most 366d/,
    ],
  ])("is refused by name: %s", async (_, files, message) => {
    expect(await renderFiles(files)).toMatchObject({ exitCode: 2, messages: expect.stringMatching(message) });
  });

  it("is a named pipe, which would never end", async () => {
    const root = folder({ ...blueprint(SHOW_INPUTS), ...fleet() });
    sh("mkfifo", [join(root, "app/p.yaml")]);
    expect((await renderFiles(root)).messages).toMatch(/app\/p.yaml: this is not a regular file/);
  });
});

describe("input below the limits", () => {
  it("may map a long list", async () => {
    const { inputsOn } = await renderFiles(
      computing(
        `'${"a".repeat(7000)}'.split('').map(a, a + 'b').filter(a, a != '').join('').replace('ab', 'c', 6999).size()`,
      ),
    );
    expect(inputsOn("a").x).toBe(7001);
  });

  it("may fill 20,000 values", async () => {
    const { read } = await renderFiles(
      templating(
        range(20_000)
          .map((at) => `  k${at}: {{cluster.name}}\n`)
          .join(""),
      ),
    );
    expect(read("a/kubernetes/app/s.yaml")[0].spec.k19999).toBe("a");
  });
});

describe("a template", () => {
  it("gives what Handlebars' own compiler gives, wherever it has every name", () => {
    const facts = {
      list: [
        { name: "p", list: ["q"] },
        { name: "r", list: [] },
      ],
      map: { x: "1", y: "2" },
      none: [],
      zero: 0,
      name: "facts",
    };
    const variables = () =>
      variablesOf(
        { name: "a", labels: {}, annotations: {}, spec: { facts } },
        { workload: { name: "w" }, topology: { name: "t" } },
      );
    const names = fc.constantFrom(
      "this",
      "name",
      "this.name",
      "../name",
      "../../name",
      "@index",
      "@../index",
      "@key",
      "@first",
      "@last",
      "item",
      "item.name",
      "at",
      "list.length",
      "@root.cluster.name",
      "list.[0].name",
    );
    const holders = fc.constantFrom(
      "list",
      "map",
      "none",
      "zero",
      "../list",
      "@root.cluster.facts.list",
      "this",
      "item",
    );
    const { body } = fc.letrec((tie) => ({
      part: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom("a", " ", "\n", "\n  ", "{{! note }}", "\\{{x}}"),
        fc.tuple(names, fc.constantFrom("", "~")).map(([name, trim]) => `{{${trim}${name}${trim}}}|`),
        fc
          .tuple(fc.constantFrom("each", "with", "if", "unless"), holders, fc.boolean(), tie("body"), tie("body"))
          .map(
            ([block, holder, hasNames, inner, otherwise]) =>
              `{{#${block} ${holder}${hasNames && block === "each" ? " as |item at|" : ""}}}${inner}{{else}}${otherwise}{{/${block}}}`,
          ),
      ),
      body: fc.array(tie("part"), { maxLength: 3 }).map((parts) => parts.join("")),
    }));
    let compared = 0;
    const agrees = (inner) => {
      const source = `{{#with cluster.facts}}${inner}{{/with}}`;
      let ours;
      try {
        ours = compileValue(source, true).evaluate(variables());
      } catch (error) {
        expect(error.message).toMatch(/has no value|there is no|cannot be part of a string|invalid template/);
        return;
      }
      compared++;
      expect(ours).toBe(Handlebars.compile(source, { noEscape: true })(variables()));
    };
    fc.assert(fc.property(body, agrees), { seed: 3, numRuns: 4000 });
    expect(compared).toBeGreaterThan(1500);
  });
});
