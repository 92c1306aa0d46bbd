import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folder, readTree, write } from "../support/files.ts";
import { git, pathsIn, show } from "../support/git.ts";
import { describeWith, ROOT, sh, topovar } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

describeWith(["flux", "kustomize"], "the example", () => {
  it("gives each cluster a repository with its ApplicationDeployments, whose tree Flux builds", async () => {
    const [local, fleet] = [folder(), join(ROOT, "examples/us-west")];
    expect(await topovar(["publish", fleet, "--local", local])).toMatchObject({ code: 0, stderr: "" });
    expect(readdirSync(local)).toHaveLength(12);
    for (const name of readdirSync(local)) expect(pathsIn(join(local, name))).toContain("margo/dashboard.yaml");
    expect(pathsIn(join(local, "plant-1.git")).filter((path) => path.startsWith("kubernetes"))).toEqual([]);
    const replicas = (name) =>
      readAll(show(join(local, `${name}.git`), "margo/upf.yaml"))[0].spec.parameters.replicas.value;
    expect([replicas("sfo-1"), replicas("sea-1")]).toEqual(["4", 6]);

    const clone = folder();
    git(clone, "clone", "--quiet", join(local, "sfo-1.git"), ".");
    const [, kustomization] = readAll((await topovar(["connect", "flux", fleet, "--cluster", "sfo-1"])).stdout);
    const file = join(folder({ "k.yaml": kustomization }), "k.yaml");
    const built = sh(
      "flux",
      [
        "build",
        "kustomization",
        "topovar",
        "--path",
        kustomization.spec.path,
        "--kustomization-file",
        file,
        "--dry-run",
      ],
      { cwd: clone },
    );
    expect(new Set(readAll(built).map(({ kind }) => kind))).toEqual(
      new Set(["Namespace", "Deployment", "Service", "Ingress", "HelmRelease", "OCIRepository"]),
    );
  });

  it("gets another vendor's UPF by one word", async () => {
    const copy = folder();
    for (const name of ["examples", "blueprints"]) write(join(copy, name), readTree(join(ROOT, name)));
    const file = "examples/us-west/topology.yaml";
    write(copy, { [file]: readFileSync(join(copy, file), "utf8").replace("vendor: vendorx", "vendor: vendory") });
    await topovar(["render", "examples/us-west", "--out-dir", "out"], { cwd: copy });
    expect(readAll(readFileSync(join(copy, "out/sea-1/kubernetes/upf/upf.yaml"), "utf8"))[2].spec.replicas).toBe(5);
  });
});

describe("installed outside the checkout", () => {
  it.each(["a tarball", "git"])("from %s, it starts a fleet, publishes it, and has a typed library", (source) => {
    const [checkout, project] = [folder(), folder({ "package.json": '{"type": "module"}' })];
    const files = git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
      .split("\n")
      .filter((path) => existsSync(join(ROOT, path)));
    write(checkout, Object.fromEntries(files.map((path) => [path, readFileSync(join(ROOT, path))])));
    const npm = (cwd, ...args) => sh("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd });
    if (source === "git")
      for (const args of [
        ["init", "--quiet"],
        ["add", "--all"],
        ["commit", "--quiet", "--message", "All"],
      ])
        git(checkout, ...args);
    else for (const command of ["ci", "pack"]) npm(checkout, command);
    npm(
      project,
      "install",
      source === "git"
        ? `git+file://${checkout}`
        : join(
            checkout,
            readdirSync(checkout).find((name) => name.endsWith(".tgz")),
          ),
    );

    const installed = (...args) => sh(join(project, "node_modules/.bin/topovar"), args, { cwd: project });
    installed("init", "fleet");
    installed(
      "add",
      "upf-high-bandwidth-medium-latency",
      "fleet",
      "--vendor",
      "vendorx",
      "--all",
      "--set",
      "subscribers=10000",
    );
    expect(installed("publish", "fleet")).toContain("Pushed 3 commits: 6 added.");
    expect(installed("status", "fleet", "--output", "html")).toContain("<!doctype html>");
    const shipped = readTree(join(project, "node_modules/topovar/dist"));
    expect(JSON.parse(shipped["cli.js.map"]).sources).toContain("../cli/main.ts");
    expect(shipped["THIRD-PARTY-NOTICES.txt"]).toMatch(/^handlebars .*Permission is hereby granted.*^yaml /ms);
    write(project, {
      "use.ts":
        'import { check, type Report } from "topovar";\nconst report: Report = await check({ fleet: ["fleet"] });\n// @ts-expect-error\nreport.counts.nothing;\n',
    });
    sh(
      join(ROOT, "node_modules/.bin/tsc"),
      ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "use.ts"],
      { cwd: project },
    );
  });
});
