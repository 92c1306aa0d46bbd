import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { decode } from "../../functions/validation/decode.ts";
import { originOf } from "../../functions/yaml/origin.ts";
import { SCHEMAS, toJsonSchema } from "../../topology/schema/json-schema.ts";
import { CONTAINER_TOOLS, containerEngine } from "../support/containers.ts";
import { folder } from "../support/files.ts";
import { cluster, topology, workload } from "../support/fleet.ts";
import { CLI, describeWith, freePort, ROOT, run, sh } from "../support/programs.ts";
import { REGISTRY_TOOLS, registryForTests } from "../support/registry.ts";
import { replay } from "../support/transcripts.mjs";
import { readAll } from "../support/yaml.ts";

const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const textOf = (page) => readFileSync(join(ROOT, page), "utf8");
const blocks = (page, language) =>
  Array.from(textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms")), ([, body]) => body);

describe.each(PAGES)("%s", (page) => {
  it("has links that lead somewhere, and YAML that the schemas take", () => {
    for (const [, path, anchor] of textOf(page).matchAll(/\]\(([^):#]*)(?:#([^)]*))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      expect(existsSync(join(ROOT, target)), target).toBe(true);
      if (anchor) expect(textOf(target).toLowerCase()).toContain(`# ${anchor.replaceAll("-", " ")}\n`);
    }
    for (const document of blocks(page, "yaml").flatMap((text) => readAll(text))) {
      if (document.kind === "Variant") continue;
      // A fragment must fit where its one key belongs.
      const wholes = document.kind
        ? [document]
        : [
            topology(workload(document)),
            topology([], document),
            cluster("c", {}, document),
            { ...cluster("c"), ...document },
          ];
      const whole = wholes.find((each) => SCHEMAS[each.kind].safeParse(each).success) ?? wholes[0];
      expect(decode(SCHEMAS[whole.kind], whole, originOf(page, undefined)).kind).toBe(whole.kind);
    }
  });
});

describeWith(["kpt"], "the manual's commands", () => {
  it.each(PAGES.filter((page) => blocks(page, "(?:sh|js)").length > 0))("in %s run as they are", async (page) => {
    const [cwd, bin] = [folder(), folder({ npx: '#!/bin/sh\nexec "$@"\n' })];
    for (const name of ["examples", "blueprints"]) symlinkSync(join(ROOT, name), join(cwd, name));
    symlinkSync(CLI, join(bin, "topovar"));
    sh("chmod", ["+x", join(bin, "npx")]);
    // Installing and testing are the business of the install test and of CI.
    const script = blocks(page, "sh")
      .join("")
      .replace(/^npm ci && (npm test)?/gm, "");
    const { code, stdout, stderr } = await run("bash", ["-ec", script], {
      cwd,
      env: { PATH: bin + delimiter + process.env.PATH },
    });
    expect([code, code === 0 ? "" : stderr]).toEqual([0, ""]);
    const anyCommit = (text) => text.replace(/\b[0-9a-f]{7}\b/g, "commit");
    for (const [, shown] of textOf(page).matchAll(/```sh\n[^`]*```\n\n```text\n([^`]*)```/g)) {
      for (const line of shown.split("\n").filter((each) => each !== "…"))
        expect(anyCommit(stdout)).toContain(anyCommit(line));
    }
    for (const program of blocks(page, "js"))
      expect(sh(process.execPath, ["--input-type=module"], { cwd: ROOT, input: program })).toContain("sfo-1 upf");
  });
});

/** The page with what its commands print now. */
function replayed(text, variables = {}) {
  const [cwd, bin] = [folder(), folder()];
  symlinkSync(join(ROOT, "examples"), join(cwd, "examples"));
  symlinkSync(CLI, join(bin, "topovar"));
  return replay(text, { cwd, env: { ...process.env, ...variables, PATH: bin + delimiter + process.env.PATH } });
}

const FIRST_TRY = "docs/margo.md";

it.each(PAGES.filter((page) => page !== FIRST_TRY && blocks(page, "console").length > 0))(
  "%s shows what its commands print",
  (page) => expect(replayed(textOf(page))).toMatchFileSnapshot(join(ROOT, page)),
);

describeWith([...CONTAINER_TOOLS, ...REGISTRY_TOOLS, "docker-compose"], FIRST_TRY, () => {
  const registry = registryForTests();

  it("shows what its commands print, from add to a running container", async ({ skip }) => {
    const { env } = await containerEngine(skip);
    const server = `127.0.0.1:${await freePort()}`;
    const page = textOf(FIRST_TRY).replaceAll("127.0.0.1:5000", registry.host).replaceAll("127.0.0.1:8443", server);
    const printed = replayed(page, env)
      .replaceAll(registry.host, "127.0.0.1:5000")
      .replaceAll(server, "127.0.0.1:8443");
    await expect(printed).toMatchFileSnapshot(join(ROOT, FIRST_TRY));
  });
});

describeWith(["actionlint"], "the CI recipes", () => {
  it("pass actionlint, and use only flags that exist", () => {
    sh("actionlint", ["docs/ci/github.yaml"], { cwd: ROOT });
    const calls = ["github", "gitlab"].flatMap((name) => [
      ...JSON.stringify(readAll(textOf(`docs/ci/${name}.yaml`))).matchAll(/npx topovar (\w+) fleet (.*?[^\\])"/g),
    ]);
    expect(calls).toHaveLength(6);
    for (const [, command, rest] of calls)
      for (const flag of rest.match(/--[a-z-]+/g)) expect(sh(CLI, [command, "--help"])).toContain(`${flag} `);
  });
});

it("docs/fields.md says what the schemas say", async () => {
  const typeOf = (schema) => {
    if (schema.enum) return schema.enum.map((each) => `\`${each}\``).join(", ");
    if (schema.type === "array") return `list of ${typeOf(schema.items)}`;
    if (schema.additionalProperties?.type) return `map of ${typeOf(schema.additionalProperties)}`;
    return schema.type ?? "any";
  };
  const firsts = new Map();
  const rowsOf = (schema, path, kind) => {
    if (schema.items) return rowsOf(schema.items, `${path}[]`, kind);
    if (schema.additionalProperties?.type) return rowsOf(schema.additionalProperties, `${path}.*`, kind);
    return Object.entries(schema.properties ?? {}).flatMap(([key, field]) => {
      const name = `${path}.${key}`;
      const { description, ...shape } = field;
      const inner =
        JSON.stringify(shape).includes('"properties"') && !name.endsWith("secretRef")
          ? JSON.stringify(shape)
          : undefined;
      const first = firsts.get(inner);
      if (inner && !first) firsts.set(inner, { kind, name });
      const same = first
        ? ` Its fields are those of ${first.kind === kind ? "" : `${first.kind}'s `}\`${first.name}\`.`
        : "";
      expect(description, `${kind} ${name}`).toBeTruthy();
      const row = `| \`${name}\` | ${typeOf(field)}${schema.required?.includes(key) ? ", required" : ""} | ${description.replaceAll("<", "\\<")}${same} |`;
      return first || key === "capabilities" ? row : [row, ...rowsOf(field, name, kind)];
    });
  };
  const sections = Object.entries(SCHEMAS).map(([kind, zod]) => {
    const { description, properties } = toJsonSchema(zod);
    return `## ${kind}\n\n${description}\n\n| Field | Type | Meaning |\n|---|---|---|\n${rowsOf(properties.spec, "spec", kind).join("\n")}\n`;
  });
  await expect(
    `# Fields\n\nEvery kind has \`apiVersion: topovar.dev/v1alpha1\`. This page is generated from the schemas.\n\n${sections.join("\n")}`,
  ).toMatchFileSnapshot("../../docs/fields.md");
});
