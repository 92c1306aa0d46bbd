import { chmodSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { check, explain } from "../../engine/index.ts";
import { blueprint, cluster, configMap, LOCAL, messagesOf, object, topology, workload } from "../support/fleet.ts";
import { APP_INPUTS, commitTo, show, trial } from "../support/git.ts";

const map = (body, name = "c") =>
  `apiVersion: example.com/v1\nkind: Sample\nmetadata:\n  name: ${name}\n  namespace: ns\ndata:\n  open: {{inputs.open}}\n${body}\n`;
const replacing = (source) => ({
  files: {
    "r.yaml": {
      ...object("ApplyReplacements", "r", {}, { annotations: LOCAL }),
      replacements: [{ source, targets: [{ select: { name: "c" }, fieldPaths: ["data.part"] }] }],
    },
  },
  mutators: [{ image: "apply-replacements", configPath: "r.yaml" }],
});
const script = (text) => ({ files: { "fn.sh": `#!/bin/sh\n${text}\n` }, mutators: [{ exec: "./fn.sh" }] });
const SECOND_PIECE = { delimiter: ":", index: 1 };

/** Ways in which the secret `user:word` reaches the output, or a message. */
const ROUTES = {
  "a part of a string": { template: map("  url: db://{{inputs.dsn}}@host") },
  "nested helpers": { template: map("  all: {{base64 (upper (json inputs))}}") },
  "a computed input": {
    template: map("  part: {{inputs.part}}"),
    inputs: { part: { computed: "inputs.dsn.split(':')[1] + '!'" } },
  },
  "a key": { template: map('  "{{base64 inputs.dsn}}": x') },
  "a key that starts like another": { template: map('  user: x\n  "user.{{inputs.dsn}}": x') },
  "the keys of a map": {
    template: map("  {{#each inputs.users}}\n  {{@key}}: x\n  {{/each}}"),
    inputs: { users: { computed: "{inputs.dsn.split(':')[1]: 1}" } },
  },
  "a name": {
    template: `${map("")}---\n${map("", "x-{{inputs.part}}")}`,
    inputs: { part: { computed: "inputs.dsn.split(':')[1]" } },
  },
  "a choice": {
    template: map("  size: {{#if inputs.isLong}}long{{else}}short{{/if}}-{{inputs.dsn}}"),
    inputs: { isLong: { computed: "size(inputs.dsn) > 13" } },
  },
  "the fact that it came from": { template: map("  fact: {{upper cluster.facts.dsn}}") },
  "a piece that a replacement cuts out": {
    template: map("  part: x"),
    ...replacing({ kind: "Variant", fieldPath: "spec.inputs.dsn", options: SECOND_PIECE }),
  },
  "a Secret's data": {
    template: `${map("  part: x")}---\napiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: ns}\nstringData:\n  dsn: {{inputs.dsn}}\n`,
    ...replacing({ kind: "Secret", fieldPath: "stringData.dsn", options: SECOND_PIECE }),
  },
  "a setter": {
    template: map("  set: x # kpt-set: ${dsn}"),
    after: [{ image: "apply-setters", configMap: { dsn: "{{inputs.dsn}}" } }],
  },
  "a program": {
    template: map("  part: old"),
    ...script(`all=$(cat); echo "$all" | sed "s/part: old/part: x$(echo "$all" | grep -m1 dsn: | cksum | cut -c1-8)/"`),
  },
  "a program's error": { template: map(""), ...script("grep dsn: | rev >&2; exit 1") },
  "an expression's error": { template: map(""), inputs: { port: { computed: "int(inputs.dsn.split(':')[1])" } } },
  "a template's error": { template: map("  {{inputs.dsn}}: a\n  {{lower inputs.dsn}}: b") },
  "a function's error": {
    template: map(""),
    after: [{ image: "search-replace", configMap: { "by-value-regex": "({{inputs.dsn}}" } }],
  },
  "two objects of one name": { template: `${map("", "{{inputs.dsn}}")}---\n${map("", "{{inputs.dsn}}")}` },
  "a key of the wrong type": {
    template: map('  "{{inputs.dsn}}": 1').replace("example.com/v1\nkind: Sample", "v1\nkind: ConfigMap"),
  },
};

/** Everything that is printed or recorded while the secret goes from one word to another. */
async function saidWith({ template, inputs, files, mutators, after }, [oldWord, newWord]) {
  const declared = { dsn: { sensitive: true }, open: { type: "string" }, ...inputs };
  const fleet = trial([], blueprint({ "c.yaml.hbs": template, ...files }, { inputs: declared, mutators, at: "s" }));
  if (files?.["fn.sh"]) chmodSync(join(fleet.root, "s/fn.sh"), 0o755);
  const want = (word, open) => {
    fleet.set({ "clusters.yaml": cluster("a", {}, { facts: { dsn: `user:${word}` } }) });
    fleet.want({ blueprint: { path: "s" }, inputs: { dsn: "{{cluster.facts.dsn}}", open }, functions: { after } });
  };
  const options = { fleet: [fleet.root], local: fleet.local, cache: fleet.cache, allowExec: true };
  want(oldWord, "before");
  const said = [await check(options), await fleet.publish(options)];
  const isPublished = said[1].commits === 1;
  if (isPublished) {
    const { objects, sensitiveFields } = JSON.parse(show(fleet.repo("a"), ".topovar/app/record"));
    said.push(objects, sensitiveFields);
  }
  want(newWord, "after");
  said.push(await fleet.plan(options), await fleet.retire({ workload: ["app"] }));
  for (const field of isPublished ? [undefined, "data"] : [])
    said.push(await explain({ ...options, cluster: "a", field }));
  // Commit ids and approvals are hashes of the repository, and differ with the time too.
  return {
    isPublished,
    text: JSON.stringify(said, null, 1)
      .replaceAll(fleet.root, "")
      .replace(/[0-9a-f]{12,}/g, ""),
  };
}

describe("two runs that differ only in a sensitive value", () => {
  const word = fc.stringMatching(/^[g-z]{3,12}$/);

  it.each(Object.entries(ROUTES))("print the same, where it goes into %s", async (_, route) => {
    const compare = async ([a, b, c, d]) => {
      const [one, other] = [await saidWith(route, [a, b]), await saidWith(route, [c, d])];
      expect(one.text).toBe(other.text);
      if (one.isPublished)
        expect(one.text).toMatch(/"field": "data.open",\s+"before": "(before|\*+)",\s+"after": "after"/);
    };
    await fc.assert(fc.asyncProperty(fc.uniqueArray(word, { minLength: 4, maxLength: 4 }), compare), {
      seed: 11,
      numRuns: 2,
      endOnFailure: true,
    });
  });
});

describe("an old value", () => {
  const declare = (fleet, key, marks) =>
    fleet.set(
      blueprint(
        { "c.yaml.hbs": map(`  ${key}: {{inputs.word}}`) },
        { inputs: { word: marks, open: { default: "x" } }, at: "s" },
      ),
    );

  it("is hidden when its input is marked, moved and changed in one commit", async () => {
    const fleet = trial(["a"]);
    declare(fleet, "old", {});
    fleet.want({ blueprint: { path: "s" }, inputs: { word: "hush-1" } });
    await fleet.publish();
    declare(fleet, "new", { sensitive: true });
    fleet.want({ blueprint: { path: "s" }, inputs: { word: "hush-2" } });
    const { changes } = await fleet.plan();
    expect(changes[0].changes).toMatchObject([
      { field: "data.new", after: "***" },
      { field: "data.old", before: "***" },
    ]);
  });

  it("is hidden when it moves out of a plain text into a new sensitive input", async () => {
    const fleet = trial(
      ["a"],
      blueprint({ "c.yaml.hbs": map("  url: db://hush-1@host") }, { inputs: { open: { default: "x" } }, at: "s" }),
    );
    fleet.want({ blueprint: { path: "s" } });
    await fleet.publish();
    declare(fleet, "word", { sensitive: true, default: "hush-1" });
    expect(JSON.stringify(await fleet.plan())).not.toContain("hush");
  });

  it("is hidden where a person has pasted it into another text", async () => {
    const fleet = trial(["a"]);
    declare(fleet, "word", { sensitive: true });
    fleet.want({ blueprint: { path: "s" }, inputs: { word: "hush-1" } });
    await fleet.publish();
    commitTo(fleet.repo("a"), { "kubernetes/app/c.yaml": (text) => `${text}  url: db://hush-1@host\n  note: plain\n` });
    const { workloads } = await explain({ fleet: [fleet.root], local: fleet.local, cluster: "a" });
    expect(workloads[0].handEdits.map(({ after }) => after)).toEqual(["***", "plain"]);
  });
});

describe("a message", () => {
  it("that owes nothing to the secret is shown", async () => {
    const fleet = trial(
      ["a"],
      blueprint(
        { "c.yaml.hbs": map("  x: {{cluster.facts.missing}}") },
        { inputs: { open: { sensitive: true, default: "hush" } }, at: "s" },
      ),
    );
    fleet.want({ blueprint: { path: "s" } });
    expect(messagesOf(await check({ fleet: [fleet.root] }))).toMatch(/c.yaml.hbs:8: cluster.facts.missing is not set/);
  });

  it("keeps its other words where some differ from run to run", async () => {
    const { files, mutators } = script('echo "time=$$ owner is missing" >&2; exit 1');
    const fleet = trial(
      ["a"],
      blueprint(
        { ...files, "s.yaml": object("Secret", "s", { stringData: { a: "hush" } }) },
        { mutators, inputs: APP_INPUTS },
      ),
    );
    chmodSync(join(fleet.root, "app/fn.sh"), 0o755);
    expect(messagesOf(await check({ fleet: [fleet.root], allowExec: true }))).toContain(
      "failed with exit code 1: *** owner is missing",
    );
  });

  it("does not quote a password that looks like a template", async () => {
    const fleet = trial(["a"], {
      ...blueprint({ "c.yaml": configMap("c") }, { inputs: { word: { sensitive: true } }, at: "s" }),
      "topology.yaml": topology(workload({ blueprint: { path: "s" }, inputs: { word: "a{{hush x}}" } })),
    });
    const report = await check({ fleet: [fleet.root] });
    expect([report.exitCode, messagesOf(report)]).toEqual([2, expect.not.stringContaining("hush")]);
  });
});
