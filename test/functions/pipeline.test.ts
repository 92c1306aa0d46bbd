import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { CONTAINER_TOOLS, podmanWith } from "../support/containers.ts";
import { folder, readTree } from "../support/files.ts";
import { blueprint, cluster, configMap, kptfile, LOCAL, renderFiles, topology, workload } from "../support/fleet.ts";
import { CLI, describeWith, eventually, topovar } from "../support/programs.ts";

const fleet = (fields) => ({ "fleet.yaml": [cluster("a"), cluster("b"), topology(workload(fields))] });
const context = (data) => configMap("kptfile.kpt.dev", data, { annotations: LOCAL });
const BY_CONTEXT = [{ image: "set-namespace", configPath: "package-context.yaml" }];

describe("a package context", () => {
  it("is made anew, in subpackages too", async () => {
    const { read } = await renderFiles({
      ...blueprint(
        { "c.yaml": configMap("c"), "package-context.yaml": context({ name: "sample", namespace: "sample" }) },
        { mutators: BY_CONTEXT },
      ),
      ...blueprint(
        {
          "c.yaml": configMap("c"),
          "sub/c.yaml": configMap("d"),
          "sub/Kptfile": kptfile(BY_CONTEXT, { metadata: { name: "store" } }),
          "sub/package-context.yaml": context({ name: "example" }),
        },
        { at: "nested" },
      ),
      "fleet.yaml": [cluster("a"), topology([workload(), workload({ name: "nested", blueprint: { path: "nested" } })])],
    });
    expect(["app", "nested/sub"].map((path) => read(`a/kubernetes/${path}/c.yaml`)[0].metadata.namespace)).toEqual([
      "app",
      "store",
    ]);
  });
});

describe("a function", () => {
  const ON_B = "resources.exists(r, r.kind == 'Variant' && r.metadata.namespace == '' && r.spec.cluster.name == 'b')";

  it("runs only where its condition holds", async () => {
    const { read } = await renderFiles({
      ...blueprint(
        { "c.yaml": configMap("c") },
        { mutators: [{ image: "set-namespace", configMap: { namespace: "b" }, when: ON_B }] },
      ),
      ...fleet(),
    });
    expect(["a", "b"].map((name) => read(`${name}/kubernetes/app/c.yaml`)[0].metadata.namespace)).toEqual([
      undefined,
      "b",
    ]);
  });

  it.each([
    ["its condition", [{ image: "unknown-fn", when: ON_B }], {}],
    [
      "an override",
      undefined,
      { overrides: [{ clusters: { names: ["b"] }, functions: { after: [{ image: "unknown-fn" }] } }] },
    ],
    [
      "a skip",
      [{ image: "unknown-fn" }],
      { overrides: [{ clusters: { names: ["a"] }, functions: { skip: ["unknown-fn"] } }] },
    ],
  ])("that cannot be run fails only the variant that needs it, by %s", async (_, mutators, fields) => {
    const { report, messages } = await renderFiles({
      ...blueprint({ "c.yaml": configMap("c") }, { mutators }),
      ...fleet(fields),
    });
    expect([report.variants.map(({ state }) => state), messages]).toEqual([
      ["rendered", "failed"],
      expect.stringContaining("is not built in"),
    ]);
  });

  it("leaves a setter's number as text where Kubernetes wants text, and takes a list among its setters", async () => {
    const { read } = await renderFiles({
      ...blueprint(
        {
          "c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  id: unset # kpt-set: ${id}\n",
          "s.yaml": configMap("s", { id: "42", zones: ["north"] }, { annotations: LOCAL }),
        },
        { mutators: [{ image: "apply-setters", configPath: "s.yaml" }] },
      ),
      ...fleet(),
    });
    expect(read("a/kubernetes/app/c.yaml")[0].data).toEqual({ id: "42" });
  });

  it.each(["SIGINT", "SIGTERM"])("ends when Topovar gets %s", async (signal) => {
    const root = folder({
      Kptfile: kptfile([{ exec: "./fn.sh" }]),
      "fn.sh": "#!/bin/sh\nsleep 100 &\necho $! > pid.tmp; mv pid.tmp pid; wait\n",
    });
    chmodSync(join(root, "fn.sh"), 0o755);
    const child = spawn(process.execPath, [CLI, "fn", "render", root, "--allow-exec"], { stdio: "ignore" });
    const pid = await eventually(() => readFileSync(join(root, "pid"), "utf8").trim());
    child.kill(signal);
    expect((await once(child, "exit"))[1]).toBe(signal);
    const isRunning = () => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
    await eventually(() => expect(isRunning()).toBe(false), 10_000);
  });
});

describeWith(CONTAINER_TOOLS, "a container function", () => {
  /** A podman of the test's own, with an image that runs this script. It skips the test where containers cannot run. */
  async function withImage(script, skip) {
    const { env, podman } = await podmanWith("localhost/fn:v1", { "bin/fn": script }, skip, [
      "--change",
      'ENTRYPOINT ["/bin/busybox", "sh", "/bin/fn"]',
    ]);
    const root = folder({
      Kptfile: kptfile([{ image: "localhost/fn:v1" }]),
      "c.yaml": configMap("c", { seen: "nothing" }),
    });
    return {
      root,
      podman,
      render: (...flags) =>
        topovar(["fn", "render", root, "--allow-containers", ...flags], { env: { ...env, KRM_FN_RUNTIME: "podman" } }),
    };
  }

  it("runs as nobody, with no network and a read-only root", async ({ skip }) => {
    const script =
      'busybox sed "s/nothing/user-$(busybox id -u)-$(busybox ls /sys/class/net | busybox grep -c eth)-$(busybox touch /x 2>&1 | busybox grep -c Read-only)/"';
    const { root, render } = await withImage(script, skip);
    expect([(await render()).stderr, readTree(root)["c.yaml"]]).toEqual([
      "",
      expect.stringContaining("seen: user-65534-0-1"),
    ]);
  }, 180_000);

  it("is stopped at its timeout", async ({ skip }) => {
    const { podman, render } = await withImage("busybox sleep 300", skip);
    expect((await render("--function-timeout", "5s")).stderr).toContain("ran for more than 5 s");
    await eventually(async () => expect((await podman("ps", "--quiet")).stdout).toBe(""), 30_000);
  }, 180_000);
});
