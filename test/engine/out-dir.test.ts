import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { render } from "../../engine/index.ts";
import { folder, readTree, write } from "../support/files.ts";
import { blueprint, cluster, configMap } from "../support/fleet.ts";
import { APP_FILES, APP_INPUTS, trial } from "../support/git.ts";

describe("render --out-dir", () => {
  it("drops its own stale output, keeps what failed, and leaves other files alone", async () => {
    const fleet = trial(
      ["a", "b", "c"],
      blueprint({ ...APP_FILES, "old/x.yaml": configMap("x") }, { inputs: APP_INPUTS }),
    );
    const outDir = join(fleet.root, "out");
    await render({ fleet: [fleet.root], outDir });
    write(outDir, { "a/kubernetes/app/notes.txt": "mine" });
    fleet.set({ "app/.krmignore": "old/", "clusters.yaml": [cluster("a"), cluster("b")] });
    fleet.want({ overrides: [{ clusters: { names: ["b"] }, inputs: { replicas: "many" } }] });
    await render({ fleet: [fleet.root], outDir, cluster: ["a"] });
    expect(existsSync(join(outDir, "c"))).toBe(true);
    expect((await render({ fleet: [fleet.root], outDir })).exitCode).toBe(1);
    expect(readdirSync(outDir).sort()).toEqual([".topovar-render", "a", "b"]);
    expect([
      readdirSync(join(outDir, "a/kubernetes/app")).sort(),
      existsSync(join(outDir, "b/kubernetes/app/old/x.yaml")),
    ]).toEqual([["Kptfile", "app.yaml", "notes.txt"], true]);
  });

  it("never overwrites a file that it did not write, and names a damaged list", async () => {
    const [fleet, outDir] = [trial(["a"]), folder()];
    const again = async () => (await render({ fleet: [fleet.root], outDir })).problems.map(({ message }) => message);
    await again();
    write(outDir, { "a/kubernetes/app/new.yaml": "mine" });
    fleet.set({ "app/new.yaml": configMap("new") });
    for (const problems of [await again(), await again()])
      expect(problems).toEqual([expect.stringMatching(/not overwritten/)]);
    write(outDir, { ".topovar-render": "{]}\n" });
    expect([await again(), readTree(outDir)["a/kubernetes/app/new.yaml"]]).toEqual([
      [expect.stringMatching(/damaged/)],
      "mine",
    ]);
  });

  it("refuses a folder that it did not make", async () => {
    const outDir = folder({ "thesis.txt": "words" });
    expect([(await render({ fleet: [trial().root], outDir })).exitCode, readTree(outDir)]).toEqual([
      2,
      { "thesis.txt": "words" },
    ]);
  });

  it("writes a large fleet whole, and reports a write that fails", async () => {
    const { root } = trial(Array.from({ length: 300 }, (_, at) => `c${at}`));
    const outDir = folder();
    await render({ fleet: [root], outDir });
    expect(Object.keys(readTree(outDir))).toHaveLength(601);
    const blocked = folder({ ".topovar-render": "", c7: "a file" });
    expect(await render({ fleet: [root], outDir: blocked })).toMatchObject({
      exitCode: 1,
      problems: [{ message: expect.stringContaining("c7") }],
    });
  });
});
