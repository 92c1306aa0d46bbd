import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { program } from "../../cli/program.ts";
import { explain } from "../../engine/index.ts";
import { folder, readTree } from "../support/files.ts";
import { blueprint, cluster, configMap, object, renderFiles, resource, topology, workload } from "../support/fleet.ts";
import { APP, APP_FILES, APP_INPUTS, bareRepository, commitTo, git, trial } from "../support/git.ts";
import { sh, topovar } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

describe("the command line", () => {
  const pathsOf = (command, path = []) => [
    path,
    ...command.commands.flatMap((each) => pathsOf(each, [...path, each.name()])),
  ];

  it.each(pathsOf(program()).map((path) => [path]))("has help with an example for %j", async (path) => {
    expect(await topovar([...path, "--help"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Examples?:\n {2}topovar /),
    });
  });

  it.each([
    [[]],
    [["pubish"]],
    [["render", "."]],
    [["check", "nowhere"]],
    [["plan", ".", "--output", "xml"]],
    [["publish", ".", "--timeout", "soon"]],
    [["fn", "render", "."]],
  ])("exits 2 without a stack trace for %j", async (args) => {
    const { code, stderr } = await topovar(args, { cwd: folder() });
    expect([code, stderr]).toEqual([2, expect.not.stringMatching(/^$|\n +at /)]);
  });

  it("prints one problem once, for people, for GitHub and as JSON, in colour only when asked", async () => {
    const { root } = trial(["a", "b"], {
      "topology.yaml": topology(workload({ inputs: { image: "{{cluster.facts.x}}" } })),
    });
    const check = (env, ...flags) => topovar(["check", ".", ...flags], { cwd: root, env });
    const cause = "cluster.facts.x is not set; add it to the Cluster's facts, or test for it with {{#if}}";
    expect((await check({ NO_COLOR: "" })).stderr).toBe(
      `error: topology.yaml:13: spec.workloads[0].inputs.image: ${cause}\n  app on a, b\n`,
    );
    expect((await check({}, "--output", "github")).stdout).toContain(
      `::error file=topology.yaml,line=13,title=spec.workloads[0].inputs.image::${cause}%0Aapp on a, b\n`,
    );
    expect(JSON.parse((await check({}, "--output", "json")).stdout)).toMatchObject({
      exitCode: 2,
      problems: [{ at: { line: 13 }, clusters: ["a", "b"] }],
    });
    expect([
      (await check({ NO_COLOR: "", FORCE_COLOR: "1" })).stderr.includes("\x1b["),
      (await check({ FORCE_COLOR: "1" })).stderr.includes("\x1b["),
    ]).toEqual([true, false]);
  });

  it("completes commands, flags and choices in bash", async () => {
    const { stdout } = await topovar(["completion", "bash"]);
    const complete = (...words) =>
      sh("bash", [
        "-c",
        `${stdout}\nCOMP_WORDS=(topovar "$@"); COMP_CWORD=$#; _topovar; echo "\${COMPREPLY[*]}"`,
        "bash",
        ...words,
      ]).trim();
    expect([
      complete("p"),
      complete("fn", "r"),
      complete("plan", ".", "--ag"),
      complete("publish", "--on-conflict", "k"),
      complete("connect", "f"),
    ]).toEqual(["plan publish", "render run", "--against", "keep-edit", "flux"]);
  });

  it.each([
    [
      "config-sync",
      {
        kind: "RootSync",
        spec: { sourceFormat: "unstructured", git: { branch: "edge", dir: "sites/a/kubernetes", auth: "token" } },
      },
    ],
    [
      "argocd",
      {
        kind: "Application",
        spec: {
          source: { path: "sites/a/kubernetes", directory: { recurse: true } },
          syncPolicy: { automated: { prune: true, allowEmpty: true } },
        },
      },
    ],
  ])("connect %s prints the agent's settings, without credentials", async (agent, expected) => {
    const repository = { url: "https://ci:hush@git.example.com/all.git", branch: "edge", directory: "sites/a" };
    const { stdout } = await topovar(["connect", agent, "--cluster", "a", "--secret", "git"], {
      cwd: folder({ "c.yaml": cluster("a", {}, { repository }) }),
    });
    expect([readAll(stdout)[0], stdout.includes("hush")]).toMatchObject([expected, false]);
  });

  it("connect gives Flux the time that the shipped UPF needs, and Argo CD its Secret and a server-side apply", async () => {
    const cwd = folder({ "c.yaml": cluster("a", {}, { repository: { url: "git@git.example.com:all.git" } }) });
    const [flux, argo] = await Promise.all(
      [["flux"], ["argocd", "--secret", "git"]].map((args) => topovar(["connect", ...args, "--cluster", "a"], { cwd })),
    );
    expect([readAll(flux.stdout)[1].spec.timeout, flux.stderr]).toEqual([
      "20m",
      expect.stringContaining("pass --secret"),
    ]);
    expect(readAll(argo.stdout)).toMatchObject([
      { spec: { syncPolicy: { syncOptions: ["ServerSideApply=true"] } } },
      { metadata: { name: "git", labels: { "argocd.argoproj.io/secret-type": "repository" } } },
    ]);
  });
});

describe("explain", () => {
  it("gives the deciding term, each layer of a value, what set a field, and hand edits", async () => {
    const app = workload({
      inputs: { replicas: 3 },
      functions: { after: [{ image: "set-image", configMap: { name: "web", newTag: "7" } }] },
      overrides: [
        { clusters: { all: true }, computed: { replicas: "cluster.facts.cores / 2" } },
        { clusters: { all: true }, computed: { replicas: "null" } },
      ],
    });
    const elsewhere = workload({ name: "elsewhere", clusters: { matchLabels: { region: "west", tier: "core" } } });
    const fleet = trial([], {
      "clusters.yaml": cluster("a", { region: "west" }, { facts: { cores: 8 } }),
      "topology.yaml": topology([app, elsewhere]),
      "app/c.yaml": configMap("c", { k: "v" }),
    });
    await fleet.publish();
    commitTo(fleet.repo("a"), { [APP]: (text) => text.replace("ClusterIP", "NodePort") });
    const ask = async (options) =>
      (await explain({ fleet: [fleet.root], local: fleet.local, cluster: "a", ...options })).workloads;
    const [here, there] = await ask({ input: "replicas" });
    expect(there).toMatchObject({ isSelected: false, terms: [{ holds: true }, { term: "tier=core", holds: false }] });
    expect(here.inputs).toMatchObject([{ value: "4", reads: [{ name: "cluster.facts.cores", value: "8" }] }]);
    expect(here.inputs[0].layers.map(({ outcome, layer, at }) => `${outcome} ${layer} ${at.line}`)).toEqual([
      "passed override 2 28",
      "wins override 1 24",
      "overridden workload 13",
      "overridden blueprint default 14",
    ]);
    expect(here.handEdits).toEqual([
      { resource: "Service/shop/web", field: "spec.type", before: "ClusterIP", after: "NodePort" },
    ]);
    const setter = async (field) => (await ask({ field }))[0].fields.map(({ setBy, value }) => `${value} by ${setBy}`);
    expect([
      await setter("Deployment/web:spec.template.spec.containers[name=web].image"),
      await setter("spec.replicas"),
      await setter("data.k"),
    ]).toEqual([["web:7 by set-image"], ["4 by a template"], ["v by the blueprint"]]);
    await expect(ask({ input: "replica" })).rejects.toThrow(/did you mean "replicas"/);
  });
});

describe("import", () => {
  const foreign = (group) => (kind, name, spec, labels) => ({
    ...resource(kind, name, spec, { labels }),
    apiVersion: `${group}/v1alpha1`,
  });
  const [porch, nephio, infra] = ["config.porch.kpt.dev", "topology.nephio.org", "infra.nephio.org"].map(foreign);

  async function imported(files, ...flags) {
    const outDir = join(folder(), "fleet");
    const { code, stderr } = await topovar(["import", ".", "--out-dir", outDir, ...flags], { cwd: folder(files) });
    expect(code, stderr).toBe(0);
    return { ...(await renderFiles(outDir)), notes: stderr, written: readTree(outDir) };
  }

  function repositories() {
    const source = bareRepository(join(folder(), "catalog.git"));
    const point = infra("WorkloadCluster", "point", {});
    point.metadata.annotations = { "kpt.dev/config-injection": "required" };
    const mutators = [
      { image: "set-namespace", configPath: "package-context.yaml" },
      { image: "nephio.example.com/nad-fn:latest" },
    ];
    git(
      source,
      "tag",
      "upf/v1",
      commitTo(source, {
        ...blueprint(
          { "p.yaml": [point, object("Capacity", "c", { spec: {} }), configMap("c")] },
          { at: "upf", mutators },
        ),
        ...blueprint(APP_FILES, { inputs: APP_INPUTS }),
      }),
    );
    commitTo(source, { upf: null });
    const edge = (name, region) => [
      porch(
        "Repository",
        name,
        {
          type: "git",
          deployment: true,
          git: { repo: `https://ci:hush@git.example.com/${name}.git`, branch: "main", directory: "/" },
        },
        { region },
      ),
      infra("WorkloadCluster", name, { clusterName: name }, { site: "edge" }),
    ];
    return [
      porch("Repository", "catalog", { type: "git", git: { repo: source } }),
      ...edge("edge-01", "west"),
      ...edge("edge-02", "east"),
    ];
  }

  it("converts Porch's variants, and lists what it cannot", async () => {
    const template = {
      downstream: { packageExpr: "packageDefault + '-' + target.name" },
      injectors: [{ nameExpr: "target.name" }],
      annotations: { approval: "initial" },
      packageContext: { removeKeys: ["old"] },
      pipeline: {
        mutators: [
          {
            image: "set-annotations",
            configMap: { text: "{{kept}}" },
            configMapExprs: [
              { key: "region", valueExpr: "repository.labels['region']" },
              { key: "n", valueExpr: "string(size(target.name))" },
            ],
          },
        ],
      },
    };
    const set = porch("PackageVariantSet", "upfs", {
      upstream: { repo: "catalog", package: "upf", revision: "v1" },
      targets: [{ objectSelector: { kind: "WorkloadCluster", matchLabels: { site: "edge" } }, template }],
    });
    const variant = porch("PackageVariant", "web", {
      upstream: { repo: "catalog", package: "app", workspaceName: "main" },
      downstream: { repo: "edge-02", package: "web" },
    });
    const { report, read, notes, written } = await imported({
      "all.yaml": [...repositories(), set, variant, object("Secret", "edge-01", { stringData: { a: "hush" } })],
    });
    expect([report.exitCode, report.variants.map((each) => `${each.cluster}/${each.workload}`)]).toEqual([
      0,
      ["edge-01/upf", "edge-02/upf", "edge-02/web"],
    ]);
    const [point, , map] = read("edge-01/kubernetes/upf/p.yaml");
    expect([point.spec, map.metadata]).toEqual([
      { clusterName: "edge-01" },
      { name: "c", namespace: "upf-edge-01", annotations: { region: "west", text: "{{kept}}" } },
    ]);
    for (const field of [
      "template.annotations",
      "packageContext.removeKeys",
      "configMapExprs[1].valueExpr",
      "git.repo",
    ])
      expect(notes).toContain(`${field}: not carried over`);
    expect(JSON.stringify(written)).not.toContain("hush");
  });

  it("converts Nephio's topologies and classes", async () => {
    const nfTemplate = {
      nfType: "upf",
      className: "open",
      capacity: { maxSubscribers: 10000, maxUplinkThroughput: "5G" },
      nfInterfaces: [{ name: "n3" }],
    };
    const { report, read, notes } = await imported({
      "all.yaml": [
        ...repositories(),
        nephio("NFClass", "open", {
          vendor: "free5gc",
          packageRef: { repository: "catalog", packageName: "upf", revision: "v1" },
        }),
        nephio("NFTopology", "west", {
          nfInstances: [{ name: "upf", clusterSelector: { matchLabels: { region: "west" } }, nfTemplate }],
        }),
      ],
    });
    expect([report.counts.rendered, read("edge-01/kubernetes/upf/p.yaml")[1].spec]).toEqual([1, nfTemplate.capacity]);
    expect(notes).toMatch(/nfInterfaces: not carried over: Topovar does not allocate/);
  });

  it("keeps contexts apart whose names differ only at the end, and refuses two that would be one", async () => {
    const withContexts = (...names) => ({
      config: { apiVersion: "v1", kind: "Config", contexts: names.map((name) => ({ name })) },
    });
    const { written } = await imported(withContexts(`${"a".repeat(70)}-1`, `${"a".repeat(70)}-2`));
    expect(readAll(written["clusters.yaml"])).toHaveLength(2);
    const refused = await topovar(["import", folder(withContexts("site_1", "Site-1")), "--out-dir", folder()]);
    expect([refused.code, refused.stderr]).toEqual([
      2,
      expect.stringContaining("would both become the Cluster site-1"),
    ]);
  });

  it("makes Clusters from a kubeconfig and from Cluster API", async () => {
    const kubeconfig = {
      apiVersion: "v1",
      kind: "Config",
      contexts: [{ name: "admin@Site_1" }],
      users: [{ name: "admin", user: { token: "hush" } }],
    };
    const list = {
      apiVersion: "v1",
      kind: "List",
      items: [foreign("cluster.x-k8s.io")("Cluster", "capi", {}, { region: "west" })],
    };
    const { exitCode, written } = await imported(
      { config: kubeconfig, "capi.yaml": list },
      "--repository-url",
      "https://git.example.com/{name}.git",
      "--agent",
      "flux",
    );
    expect([exitCode, JSON.stringify(written).includes("hush")]).toEqual([0, false]);
    expect(readAll(written["clusters.yaml"])).toMatchObject([
      cluster("capi", { region: "west" }, { repository: { url: "https://git.example.com/capi.git" } }),
      {
        metadata: { name: "admin-site-1" },
        spec: { health: { agent: "flux", kubeconfig: { context: "admin@Site_1" } } },
      },
    ]);
  });
});
