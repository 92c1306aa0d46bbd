import { chmodSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, it } from "vitest";
import { openPackage } from "../../engine/index.ts";
import { folder, readTree } from "../support/files.ts";
import { blueprint, cluster, configMap, kptfile, LOCAL, object, topology, workload } from "../support/fleet.ts";
import { CLI, describeWith, ROOT, sh, topovar } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

const FILE =
  "# header\napiVersion: v1\nkind: ConfigMap\nmetadata:\n    name: c # kept\ndata:\n    mode: 0644\n    word: old\n";

function withScript(script, entry = {}, more = {}) {
  const root = folder({
    Kptfile: kptfile([{ exec: "./fn.sh", ...entry }]),
    "fn.sh": `#!/bin/sh\n${script}\n`,
    "c.yaml": FILE,
    ...more,
  });
  chmodSync(join(root, "fn.sh"), 0o755);
  return { root, render: (options) => openPackage(root, { allowExec: true, ...options })() };
}

describe("a function outside the process", () => {
  it("changes only what it changes", async () => {
    const { root, render } = withScript("sed 's/word: old/word: new/'");
    expect((await render()).written).toEqual(["c.yaml"]);
    expect(readTree(root)["c.yaml"]).toBe(FILE.replace("old", "new"));
  });

  it("gets only what is selected, and moves a resource through either path annotation", async () => {
    const entry = { selectors: [{ annotations: { "config.kubernetes.io/path": "c.yaml" } }] };
    const { root, render } = withScript(
      "tee seen.txt | sed 's| config.kubernetes.io/path: c.yaml| config.kubernetes.io/path: sub/d.yaml|'",
      entry,
      { "e.yaml": configMap("e") },
    );
    await render();
    const files = readTree(root);
    expect([files["sub/d.yaml"], files["c.yaml"], readAll(files["seen.txt"])[0].items.length]).toEqual([
      FILE,
      undefined,
      1,
    ]);
  });

  it("gets no credentials from the environment", async () => {
    const { root } = withScript("env > seen.txt; cat");
    expect((await topovar(["fn", "render", root, "--allow-exec"], { env: { GITHUB_TOKEN: "t0ken" } })).code).toBe(0);
    expect(readTree(root)["seen.txt"]).not.toMatch(/t0ken|HOME=/);
  });

  it.each([
    ["echo broken >&2; exit 3", /failed with exit code 3: broken/],
    ["echo '{kind: ResourceList, results: [{severity: error, message: too big}]}'; exit 1", /too big/],
    ["echo nonsense", /not a ResourceList/],
    ["sleep 100 & wait", /ran for more than 1 s/],
    ["yes", /wrote more than 64 MiB|ran for more/],
    ["sed 's|path: c.yaml|path: ../c.yaml|'", /inside the package/],
    ["sed 's|path: c.yaml|path: .git/config|'", /inside the package/],
    ["sed 's|path: c.yaml|path: fn.sh|'", /would overwrite this file/],
    ["sed 's|path: c.yaml|path: link/c.yaml|'", /leads out of the package/],
  ])("fails on `%s`, and nothing is written", async (script, message) => {
    const { root, render } = withScript(script, {}, { ".krmignore": "link" });
    symlinkSync(folder(), join(root, "link"));
    const before = readTree(root);
    await expect(render({ functionTimeout: 1 })).rejects.toThrow(message);
    expect(readTree(root)).toEqual(before);
  });

  it("can be written with the kpt-functions SDK, and stand in for an image", async () => {
    const root = folder(readTree(join(ROOT, "examples/sdk-function/package")));
    const { code, stdout } = await topovar([
      "fn",
      "render",
      root,
      "--function",
      `require-owner=node ${join(ROOT, "examples/sdk-function/require-owner.mjs")}`,
    ]);
    expect([code, stdout]).toEqual([0, expect.stringContaining("now owned by platform")]);
    expect(readTree(root)["settings.yaml"]).toMatch(
      /name: settings # the SDK drops.*\n {2}labels:\n {4}owner: platform\n/,
    );
  });

  it("asks a container engine for no network and no privileges", async () => {
    const bin = folder({ docker: '#!/bin/sh\necho "$@" > "$0.args"; cat' });
    chmodSync(join(bin, "docker"), 0o755);
    const root = folder({ Kptfile: kptfile([{ image: "images.example.com/fn:v1" }]) });
    expect(
      (
        await topovar(["fn", "render", root, "--allow-containers"], {
          env: { PATH: bin + delimiter + process.env.PATH },
        })
      ).code,
    ).toBe(0);
    expect(readFileSync(join(bin, "docker.args"), "utf8")).toMatch(
      /^run --rm --interactive --name=\S+ --network=none --user=65534:65534 --cap-drop=ALL --security-opt=no-new-privileges .* images.example.com\/fn:v1\n$/,
    );
  });
});

describeWith(["kpt"], "beside the real kpt", () => {
  const fn = (name) => `${process.execPath} ${CLI} fn run ${name}`;

  it("runs subpackages and validators in kpt's order", async () => {
    const step = (name) => ({
      exec: fn("ensure-name-substring"),
      configMap: { append: `-${name}` },
      selectors: [{ kind: "ConfigMap" }],
    });
    const pack = (path, name) => ({
      [join(path, "Kptfile")]: {
        ...kptfile(),
        metadata: { name },
        pipeline: { mutators: [step(name)], validators: [step("dropped")] },
      },
      [join(path, "c.yaml")]: configMap(`in${name.length}`),
    });
    const files = {
      ...pack("", "root"),
      ...pack("x", "outer"),
      ...pack("x/y", "deepest"),
      ".krmignore": "skip.yaml",
      "skip.yaml": "not: krm",
    };
    const [ours, theirs] = [folder(files), folder(files)];
    await openPackage(ours, { allowExec: true })();
    sh("kpt", ["fn", "render", "--allow-exec", theirs]);
    const names = (root) =>
      ["", "x", "x/y"].map((path) => readAll(readFileSync(join(root, path, "c.yaml"), "utf8"))[0].metadata.name);
    expect(names(theirs)).toEqual(["in4-root", "in5-outer-root", "in7-deepest-outer-root"]);
    expect(names(ours)).toEqual(names(theirs));
  });

  it("serves kpt fn eval, keeping comments and reporting failure", () => {
    const root = folder({ "c.yaml": FILE });
    sh("kpt", ["fn", "eval", root, "--exec", fn("set-labels"), "--", "tier=no"]);
    expect(readTree(root)["c.yaml"]).toMatch(/^# header\n.*name: c # kept\n {2}labels:\n {4}tier: "no"\n.*mode: 0644/s);
    expect(() => sh("kpt", ["fn", "eval", root, "--exec", fn("set-image"), "--", "name=x"])).toThrow(
      /give newName, newTag or digest/,
    );
  });

  it("serves margo-deployment and margo-to-flux", () => {
    const application = {
      ...readAll(readFileSync(join(ROOT, "blueprints/edge-dashboard/margo.yaml"), "utf8"))[0],
      kind: "ApplicationDescription",
    };
    const mutators = [
      { exec: fn("margo-deployment"), configMap: { deviceId: "d", name: "dash", "values.siteName": "Here" } },
      { exec: fn("margo-to-flux") },
    ];
    const root = folder({ "margo.yaml": application, Kptfile: kptfile(mutators) });
    for (const _ of ["once", "again"]) sh("kpt", ["fn", "render", "--allow-exec", root]);
    const files = readTree(root);
    expect(readAll(files["dash.deployment.yaml"]).map(({ spec }) => spec.parameters.siteName.value)).toEqual(["Here"]);
    expect(readAll(files["flux-dash-web.yaml"]).map(({ kind }) => kind)).toEqual(["OCIRepository", "HelmRelease"]);
  });

  it("serves topology, which adds the variants and keeps the fleet", () => {
    const cwd = folder({
      ...blueprint({ "c.yaml": [configMap("z"), configMap("y")] }),
      "fleet/all.yaml": [cluster("a"), cluster("b"), topology(workload({ blueprint: { path: "../app" } }))],
    });
    for (const _ of ["once", "again"])
      sh("kpt", ["fn", "eval", "fleet", "--exec", fn("topology"), "--", "root=fleet"], { cwd });
    const files = readTree(join(cwd, "fleet"));
    expect(Object.keys(files)).toEqual(["a/kubernetes/app/c.yaml", "all.yaml", "b/kubernetes/app/c.yaml"]);
    expect(readAll(files["b/kubernetes/app/c.yaml"])).toEqual([configMap("z"), configMap("y")]);
  });
});

describeWith(["kustomize"], "as a kustomize plugin", () => {
  it("is the function that its config's kind names", () => {
    const annotations = { ...LOCAL, "config.kubernetes.io/function": `exec: {path: ${CLI}, args: [fn, run]}` };
    const root = folder({
      "c.yaml": FILE.replace("0644", '"0644"'),
      "fn.yaml": {
        ...object("SetNamespace", "fn", { namespace: "moved" }, { annotations }),
        apiVersion: "fn.kpt.dev/v1alpha1",
      },
      "kustomization.yaml": { resources: ["c.yaml"], transformers: ["fn.yaml"] },
    });
    expect(readAll(sh("kustomize", ["build", "--enable-alpha-plugins", "--enable-exec", root]))).toEqual([
      configMap("c", { mode: "0644", word: "old" }, { namespace: "moved" }),
    ]);
  });
});
