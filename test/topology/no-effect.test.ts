import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { check, render } from "../../engine/index.ts";
import { folder } from "../support/files.ts";
import {
  blueprint,
  cluster,
  configMap,
  messagesOf,
  object,
  renderFiles,
  topology,
  workload,
} from "../support/fleet.ts";
import { tipOf, trial } from "../support/git.ts";

const MAP = configMap("settings", { a: "b" }, { namespace: "ns" });
const POINT = {
  ...object("Site", "site", { spec: {} }, { annotations: { "kpt.dev/config-injection": "optional" } }),
  apiVersion: "example.com/v1",
};
const MARGO = {
  id: "x",
  metadata: {},
  deploymentProfiles: [{ type: "helm", components: [{ name: "x", properties: {} }] }],
};
const fleet = (fields, files = {}, spec = {}) => ({
  ...blueprint(
    { "c.yaml": MAP, "site.yaml": POINT },
    { mutators: [{ image: "set-annotations", configMap: { a: "b" } }] },
  ),
  "fleet.yaml": [cluster("north", {}, spec), cluster("south"), topology(workload(fields))],
  ...files,
});
const annotating = (selector) => ({
  functions: { after: [{ image: "set-annotations", configMap: { c: "d" }, selectors: [selector] }] },
});
const byCluster = { inject: [{ kind: "Site", name: "{{cluster.name}}" }] };
const withFacts = (facts) =>
  fleet(
    {},
    {
      "more.yaml": `apiVersion: topovar.dev/v1alpha1\nkind: Cluster\nmetadata: {name: c}\nspec:\n  facts: {${facts}}\n`,
    },
  );

describe("input that has no effect", () => {
  it.each([
    [fleet({ functions: { skip: ["set-anotations"] } }), /skip\[0\]: .*did you mean "set-annotations"/],
    [fleet({ clusters: { names: ["north", "suoth"] } }), /names\[1\]: .*did you mean "south"/],
    [fleet({ clusters: { names: ["suoth"] } }), /matches no cluster: .*did you mean "south"/],
    [
      fleet({ overrides: [{ clusters: { names: ["north", "suoth"] }, functions: {} }] }),
      /overrides\[0\].clusters.names\[1\]: .*"south"/,
    ],
    [
      fleet(annotating({ kind: "Configmap" })),
      /selectors\[0\]: set-annotations: this matches no resource on any cluster.*did you mean "ConfigMap"/,
    ],
    [fleet({ inject: [{ kind: "Sites", name: "x" }] }), /inject\[0\]: .*did you mean "Site"/],
    [fleet(byCluster), /inject\[0\]: the fleet has no Site of this name for any cluster/],
    [fleet({}, { "app/x.YAML": configMap("x") }), /app\/x.YAML: this file is left out/],
    [
      fleet({}, { "app/cloudbuild.yaml": { ...MAP, metadata: { name: "x", namespace: "ns" } } }),
      /Flux passes over a file named cloudbuild.yaml/,
    ],
    [
      fleet({}, { "app/margo.yaml": { ...MARGO, configuration: { schema: [{ name: "s", maxLenght: 3 }] } } }),
      /schema\[0\].maxLenght: .*did you mean "maxLength"/,
    ],
    [
      fleet(
        {},
        {
          "app/margo.yaml": {
            ...MARGO,
            deploymentProfiles: [{ ...MARGO.deploymentProfiles[0], type: "quadlet" }, ...MARGO.deploymentProfiles],
          },
        },
      ),
      /no device runs the type "quadlet"/,
    ],
    [
      fleet(
        { blueprint: { path: "m" } },
        { "m/margo.yaml": MARGO },
        { health: { agent: "flux", kubeconfig: { context: "c" } } },
      ),
      /only to margo\/, which flux does not read.*\[north\]$/,
    ],
    [fleet({}, { "export.yaml": "" }), /export.yaml: this file is empty/],
    [fleet({}, { "app/export.yaml": "\n" }), /app\/export.yaml: this file is empty/],
    [withFacts("country: NO"), /more.yaml:5: spec.facts.country: kubectl reads this value as a boolean; put quotes/],
    [withFacts("y: 1"), /spec.facts.y: kubectl reads this key as a boolean/],
    [withFacts("store: 0100"), /spec.facts.store: kubectl reads this value as a number/],
    [withFacts("id: 123456789012345678"), /spec.facts.id: .*last digits/],
  ])("is a warning, which --strict makes a failure %#", async (files, message) => {
    expect(await renderFiles(files)).toMatchObject({ exitCode: 0, messages: expect.stringMatching(message) });
    expect((await renderFiles(files, { strict: true })).exitCode).toBe(1);
  });

  it.each([
    [
      "an injection that one cluster has an object for",
      fleet(byCluster, { "site.yaml": { ...POINT, metadata: { name: "north" } } }),
    ],
    [
      "a selector that matches on one cluster",
      fleet(annotating({ name: "{{#if (eq cluster.name 'north')}}settings{{else}}none{{/if}}" })),
    ],
    ["values that every reader agrees on", withFacts('country: "NO", mode: 0644, share: 0.5, size: 100')],
  ])("is not %s", async (_, files) => {
    expect(await renderFiles(files, { strict: true })).toMatchObject({ exitCode: 0, messages: "" });
  });

  it("is not told from some of the clusters", async () => {
    expect((await renderFiles(fleet(byCluster), { cluster: ["south"] })).messages).toBe("");
  });

  it("is a file that was named and holds nothing for Topovar", async () => {
    const root = folder(fleet({}, { "values.yaml": { replicas: 3 } }));
    const report = await check({ fleet: [join(root, "fleet.yaml"), join(root, "values.yaml")] });
    expect(messagesOf(report)).toMatch(/^warning: \S+values.yaml: this file is ignored[^\n]*$/);
  });

  it("keeps a strict publish from writing anything", async () => {
    const sites = trial(
      [],
      fleet({ functions: { skip: ["nothing"] } }, { "topology.yaml": "", "app/app.yaml.hbs": "" }),
    );
    expect(await sites.publish({ strict: true })).toMatchObject({ exitCode: 1, commits: 0 });
    expect(tipOf(sites.repo("north"))).toBeUndefined();
  });
});

describe("a bad path", () => {
  it.each(["outDir", "local", "cache"])("is named, as %s", async (option) => {
    const sites = trial(["a"]);
    const file = join(sites.root, "clusters.yaml");
    for (const path of [file, join(file, "below")]) {
      const report = await (option === "outDir" ? render : sites.publish)({ fleet: [sites.root], [option]: path });
      expect([report.exitCode, messagesOf(report)]).toEqual([
        2,
        expect.stringMatching(/clusters.yaml: --[a-z-]+ needs a folder/),
      ]);
    }
  });

  it.each(["gone.yaml", "app/gone.yaml"])("is named, as the link %s that leads nowhere", async (path) => {
    const root = folder(fleet());
    symlinkSync("nowhere", join(root, path));
    expect(await renderFiles(root)).toMatchObject({
      exitCode: 2,
      messages: expect.stringContaining(`${path}: this link leads nowhere`),
    });
  });

  it("is named, as a repository that does not exist", async () => {
    const sites = trial([], { "clusters.yaml": cluster("a", {}, { repository: { url: "gone.git" } }) });
    expect((await sites.publish({ local: undefined })).messages).toContain("cannot read the repository gone.git");
  });
});
