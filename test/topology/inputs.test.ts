import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { conform } from "../../functions/validation/rules.ts";
import { apportion } from "../../topology/fleet/split.ts";
import { narrowing } from "../../topology/inputs/compatibility.ts";
import { blueprint, cluster, renderFiles, resource, SHOW_INPUTS, topology, workload } from "../support/fleet.ts";

const CLUSTERS = [
  cluster("a", {}, { facts: { people: 1 } }),
  cluster("b", {}, { facts: { people: 1 } }),
  cluster("c", {}, { facts: { people: 4 } }),
];
const stamped = (inputs, fields, more = {}) =>
  renderFiles({
    ...blueprint(SHOW_INPUTS, { inputs }),
    "clusters.yaml": CLUSTERS,
    "topology.yaml": topology(workload(fields)),
    ...more,
  });

describe("layers", () => {
  const all = (value, names) => Object.fromEntries([...names].map((name) => [name, value]));
  const fleet = (fields) => ({
    ...blueprint(SHOW_INPUTS, { inputs: all({ default: "blueprint" }, "vwxyz") }),
    ...blueprint(SHOW_INPUTS, { at: "other", inputs: all({ default: "other" }, "vwxyz") }),
    "clusters.yaml": CLUSTERS,
    "class.yaml": resource("WorkloadClass", "fast", {
      inputs: all("class", "wxyz"),
      vendors: {
        one: { blueprint: { path: "app" }, inputs: all("vendor", "xyz") },
        two: { blueprint: { path: "other" } },
      },
    }),
    "topology.yaml": topology(workload({ class: "fast", vendor: "one", inputs: all("workload", "yz"), ...fields })),
  });

  it("takes each input from the highest layer that sets it", async () => {
    const overrides = [
      { clusters: { names: ["a", "b"] }, inputs: { z: "first" } },
      { clusters: { names: ["b"] }, inputs: { z: "second" } },
    ];
    const { inputsOn } = await renderFiles(fleet({ overrides }));
    expect(inputsOn("c")).toEqual({ v: "blueprint", w: "class", x: "vendor", y: "workload", z: "workload" });
    expect([inputsOn("a").z, inputsOn("b").z]).toEqual(["first", "second"]);
  });

  it("lets an override change the vendor, or put a blueprint in place of the class", async () => {
    const overrides = [
      { clusters: { names: ["a"] }, vendor: "two" },
      { clusters: { names: ["b"] }, blueprint: { path: "other" } },
    ];
    const { inputsOn } = await renderFiles(fleet({ overrides }));
    expect(inputsOn("a")).toMatchObject({ v: "other", x: "class" });
    expect(inputsOn("b")).toMatchObject({ v: "other", x: "other", y: "workload" });
  });

  it.each([
    [{ class: "fsat" }, /class: there is no WorkloadClass "fsat"; did you mean "fast"/],
    [{ vendor: "three" }, /vendor: class fast has no vendor "three"; choose from one, two/],
    [{ vendor: undefined }, /say which vendor of class fast: one, two/],
  ])("refuses %j", async (fields, message) => {
    expect(await renderFiles(fleet(fields))).toMatchObject({ exitCode: 2, messages: expect.stringMatching(message) });
  });

  it("evaluates only the winner, and falls through a computed null", async () => {
    const inputs = { a: { computed: "cluster.facts.missing" }, b: { default: 5 } };
    const { inputsOn } = await stamped(inputs, {
      inputs: { a: 1 },
      computed: { b: "cluster.facts.people > 1 ? 7 : null" },
    });
    expect([inputsOn("a"), inputsOn("c")]).toEqual([
      { a: 1, b: 5 },
      { a: 1, b: 7 },
    ]);
  });

  it("keeps a lone template's type, takes text that spells the type, and leaves an optional input out", async () => {
    const inputs = {
      n: {},
      s: {},
      i: { type: "integer" },
      f: { type: "boolean" },
      o: { optional: true },
      d: { computed: "inputs.i / 2 + max(1, ceil(1.2))" },
    };
    const { inputsOn } = await stamped(inputs, {
      inputs: { n: "{{cluster.facts.people}}", s: "x{{inputs.n}}", i: "7", f: "true" },
    });
    expect(inputsOn("c")).toEqual({ n: 4, s: "x4", i: 7, f: true, d: 5 });
  });

  it("checks nested values, and asks for a missing one", async () => {
    const inputs = {
      ports: { type: "array", items: { type: "object", properties: { port: { type: "integer", maximum: 10 } } } },
    };
    expect((await stamped(inputs, { inputs: { ports: [{ port: 11 }] } })).messages).toMatch(
      /"ports\[0\].port" is 11, but must be at most 10/,
    );
    expect((await stamped(inputs, { inputs: { ports: [{ prot: 1 }] } })).messages).toMatch(/did you mean "port"/);
    expect(await stamped(inputs, {})).toMatchObject({
      exitCode: 2,
      messages: expect.stringMatching(/input "ports" has no value/),
    });
  });

  it("never quotes a sensitive value, or one made from it", async () => {
    const inputs = {
      key: { type: "string", sensitive: true },
      url: { type: "string", maxLength: 3, computed: "inputs.key.reverse()" },
    };
    const { messages } = await stamped(inputs, {
      inputs: { key: "hunter2" },
      computed: { url: "inputs.key.substring(1)" },
    });
    expect(messages).toMatch(/input "url" is \*\*\*/);
    expect(messages).not.toContain("unter2");
  });
});

describe("split", () => {
  const seats = { seats: { type: "integer" } };
  const shares = ({ inputsOn }) => ["a", "b", "c"].map((name) => inputsOn(name).seats);

  it("divides by weight, with ties by name, among the clusters that no override sets it for", async () => {
    expect(shares(await stamped(seats, { split: { seats: { total: 10 } } }))).toEqual([4, 3, 3]);
    const split = { seats: { total: 10, weight: "cluster.facts.people" } };
    expect(shares(await stamped(seats, { split }))).toEqual([2, 2, 6]);
    expect(
      shares(await stamped(seats, { split, overrides: [{ clusters: { names: ["a"] }, inputs: { seats: 99 } }] })),
    ).toEqual([99, 2, 8]);
  });

  it("fails everywhere when one weight fails", async () => {
    const { report, messages } = await stamped(
      seats,
      { split: { seats: { total: 9, weight: "cluster.facts.people" } } },
      { "d.yaml": cluster("d") },
    );
    expect(report.counts).toMatchObject({ failed: 4, rendered: 0 });
    expect(messages).toMatch(/weight: for cluster d, cluster.facts.people is not set/);
  });

  it("always adds up, and is never a whole unit from the exact share", () => {
    const weights = fc
      .array(
        fc.oneof(
          fc.nat(1e9),
          fc.nat(1e4).map((each) => each / 100),
        ),
        { minLength: 1 },
      )
      .filter((each) => each.some(Boolean));
    fc.assert(
      fc.property(fc.nat(1e9), weights, (total, each) => {
        const result = apportion(total, new Map(each.map((weight, at) => [`c${at}`, weight])));
        const sum = each.reduce((a, b) => a + b);
        expect([...result.values()].reduce((a, b) => a + b)).toBe(total);
        for (const [at, weight] of each.entries())
          expect(Math.abs(result.get(`c${at}`) - (total * weight) / sum)).toBeLessThan(1.001);
      }),
      { seed: 3 },
    );
  });
});

describe("implements", () => {
  const type = resource("WorkloadType", "t", {
    inputs: {
      n: { type: "integer", minimum: 1 },
      mode: { type: "string", enum: ["a", "b"], default: "a" },
      tag: { type: "string", pattern: "^v", optional: true },
    },
  });
  const implementing = (inputs) =>
    renderFiles({
      ...blueprint(SHOW_INPUTS, { implements: "t", inputs }),
      "fleet.yaml": [type, cluster("a"), topology(workload({ inputs: { n: 3 } }))],
    });

  it("takes on the type's inputs, and may add or widen", async () => {
    const { inputsOn } = await implementing({
      extra: { default: 1 },
      n: { type: "number", minimum: 0 },
      mode: { enum: ["a", "b", "c"], default: "b" },
      tag: { pattern: "^v" },
    });
    expect(inputsOn("a")).toEqual({ extra: 1, n: 3, mode: "b" });
  });

  it.each([
    [{ extra: { type: "string" } }, /"extra" is newly required/],
    [{ n: { maximum: 100 } }, /"n" must be at most 100/],
    [{ n: { type: "string" } }, /"n" must be text/],
    [{ mode: { enum: ["a"] } }, /"mode" refuses "b"/],
    [{ tag: { pattern: "^v.*" } }, /"tag" must match/],
    [{ tag: { optional: false } }, /"tag" is newly required/],
  ])("refuses %j", async (inputs, message) => {
    const { exitCode, messages } = await implementing(inputs);
    expect(messages).toMatch(/app\/blueprint.yaml:\d+: .*does not implement t/);
    expect([exitCode, messages]).toEqual([2, expect.stringMatching(message)]);
  });

  it("finds a narrower range exactly when some number is refused", () => {
    const bound = fc.option(fc.integer({ min: -3, max: 3 }), { nil: undefined });
    const rules = fc.record({
      type: fc.constantFrom("integer", "number"),
      minimum: bound,
      maximum: bound,
      exclusiveMinimum: bound,
      exclusiveMaximum: bound,
    });
    const samples = Array.from({ length: 41 }, (_, at) => at / 4 - 5);
    const accepted = (each) =>
      samples.filter((value) => {
        try {
          return conform(value, each, { name: "n" }) === value;
        } catch {
          return false;
        }
      });
    fc.assert(
      fc.property(rules, rules, (promised, next) => {
        fc.pre(accepted(promised).length > 1);
        expect(narrowing(promised, next) !== undefined).toBe(
          accepted(promised).some((value) => !accepted(next).includes(value)),
        );
      }),
      { seed: 4, numRuns: 500 },
    );
  });
});

describe("values as people type them", () => {
  const rendered = (fields) =>
    renderFiles({
      ...blueprint(SHOW_INPUTS, { inputs: { value: { optional: true } } }),
      "clusters.yaml": cluster("a"),
      "other.yaml": "steps: !reference [build]\n",
      "topology.yaml": `apiVersion: topovar.dev/v1alpha1\nkind: Topology\nmetadata: {name: t}\nspec:\n  workloads:\n  - name: app\n    blueprint: {path: app}\n    ${fields}\n`,
    });

  it("keep a file mode a number, and other leading zeros text", async () => {
    const { files } = await rendered("clusters: {all: true}\n    inputs: {value: {defaultMode: 0644, mnc: 01}}");
    expect(files["a/kubernetes/app/inputs.yaml"]).toMatch(/defaultMode: 0644\n +mnc: "01"/);
  });

  it.each(["!Xy9pass", "!vault secret/db", "!Ref {a: 1}"])("refuse %s, which YAML reads as a tag", async (value) => {
    const { messages } = await rendered(`clusters: {all: true}\n    inputs:\n      value: ${value}`);
    expect(messages).toMatch(
      /^error: topology.yaml:10: YAML reads a value that starts with ! as a tag.*quote it \[\]$/,
    );
  });

  it("warn of a name that no Cluster has", async () => {
    expect((await rendered("clusters: {names: [a, bb]}")).messages).toMatch(
      /warning: .*names\[1\]: the fleet has no Cluster "bb"/,
    );
  });
});
