import { readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { describe, expect, it, onTestFinished } from "vitest";
import { folder, readTree, write } from "../support/files.ts";
import { blueprint, configMap, topology } from "../support/fleet.ts";
import { APP, bareRepository, commitTo, pathsIn, trial } from "../support/git.ts";
import { CLI, describeWith, eventually, ROOT, sh, topovar } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

async function initialized() {
  const cwd = folder();
  const here = (...args) => topovar(args, { cwd });
  await here("init");
  return { cwd, here, workloads: () => readAll(readFileSync(join(cwd, "topology.yaml"), "utf8"))[0].spec.workloads };
}

describe("init", () => {
  it("writes a fleet that publishes and that its editor schema takes, and overwrites nothing", async () => {
    const { cwd, here } = await initialized();
    expect(await here("publish", ".")).toMatchObject({
      code: 0,
      stderr: "",
      stdout: expect.stringContaining("Pushed 3 commits"),
    });
    const text = readFileSync(join(cwd, "topology.yaml"), "utf8");
    const isValid = new Ajv({ strict: false }).compile(
      JSON.parse(readFileSync(join(cwd, /\$schema=(.*)/.exec(text)[1]), "utf8")),
    );
    const documents = [text, ...Object.values(readTree(join(ROOT, "examples/us-west")))].flatMap((each) =>
      readAll(each),
    );
    expect([
      documents.filter((each) => !isValid(each)),
      isValid(readAll(text.replace("clusters:", "cluster:"))[0]),
    ]).toEqual([[], false]);
    expect(await here("init")).toMatchObject({ code: 2, stderr: expect.stringContaining("overwrites nothing") });
  });
});

describe("catalog and add", () => {
  it("list and show what the fleet has, what ships, and what a git repository has", async () => {
    const { here, workloads } = await initialized();
    expect((await here("catalog")).stdout).toMatch(
      /web-service .* blueprints\/web-service\n.*vendorx-upf +blueprint +4.2.0 +VendorX +upf-v1 +helm, kpt +shipped/s,
    );
    expect((await here("catalog", "edge-dashboard")).stdout).toMatch(/pollSeconds +integer, 5 to 600 +30 /);
    const source = bareRepository(join(folder(), "catalog.git"));
    commitTo(source, blueprint({ "c.yaml": configMap("c") }, { at: "apps/one", version: "3" }));
    expect(JSON.parse((await here("catalog", `file://${source}`, "--output", "json")).stdout)).toMatchObject([
      { name: "app", version: "3", source: "apps/one" },
    ]);
    expect((await here("add", "app", "--from", `file://${source}`, "--cluster", "edge-1")).code).toBe(0);
    expect(workloads()[1]).toEqual({
      name: "app",
      blueprint: { git: { repo: `file://${source}`, directory: "apps/one" } },
      clusters: { names: ["edge-1"] },
    });
  });

  it("adds by flags, and keeps the file's comments and line ends", async () => {
    const { cwd, here, workloads } = await initialized();
    const before =
      `${readFileSync(join(cwd, "topology.yaml"), "utf8")}  # Careful.\n  removal: {maxVariants: 1}\n`.replaceAll(
        "\n",
        "\r\n",
      );
    write(cwd, { "topology.yaml": before });
    await here(
      "add",
      "web-service",
      "--name",
      "shop",
      "--selector",
      "region=west,tier notin (core)",
      "--set",
      "replicas=3",
      "--set",
      "image=1.10",
      "--set",
      "env={A: no}",
    );
    expect(workloads()[1]).toMatchObject({
      clusters: { matchLabels: { region: "west" }, matchExpressions: [{ operator: "NotIn" }] },
      inputs: { replicas: 3, image: "1.10", env: { A: "no" } },
    });
    expect(readFileSync(join(cwd, "topology.yaml"), "utf8").replace(/ {4}- name: shop.*?(?= {2}# Careful)/s, "")).toBe(
      before,
    );
  });

  it.each([
    [["edge-dashbord"], /did you mean "edge-dashboard"/],
    [["edge-dashboard"], /--selector, --cluster or --all/],
    [["edge-dashboard", "--all"], /pass --set siteName=/],
    [["edge-dashboard", "--all", "--set", "siteName=a", "--set", "pollSeconds=1"], /at least 5/],
    [["edge-dashboard", "--all", "--set", "siteName={{cluster.facts.city}}"], /cluster.facts.city is not set/],
    [["web-service", "--all", "--name", "hello"], /already has a workload "hello"/],
  ])("refuses add %j, and changes nothing", async (args, message) => {
    const { cwd, here } = await initialized();
    const before = readTree(cwd);
    expect(await here("add", ...args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    expect(readTree(cwd)).toEqual(before);
  });
});

describeWith(["tmux"], "at a real terminal", () => {
  function terminal(cwd, command) {
    const socket = join(folder(), "socket");
    const tmux = (...args) => sh("tmux", ["-S", socket, "-f", "/dev/null", ...args]);
    tmux("new-session", "-d", "-x", "140", "-y", "80", "-c", cwd, `${CLI} ${command}; echo "exit $?"; sleep 600`);
    onTestFinished(() => tmux("kill-server"));
    const screen = () => tmux("capture-pane", "-p").trimEnd();
    const shows = (pattern) => eventually(() => expect(screen()).toMatch(pattern));
    return {
      screen,
      shows,
      answer: (pattern, text) => shows(pattern).then(() => tmux("send-keys", ...(text ? [text] : []), "Enter")),
    };
  }

  it("add asks for clusters and inputs, section by section, until each answer is valid", async () => {
    const { cwd, workloads } = await initialized();
    const { answer, shows } = terminal(cwd, "add edge-dashboard");
    await answer(/Which clusters.*:$/, "region=north");
    await answer(/0 clusters match.*\n.*:$/, "region=west");
    await answer(/2 clusters match: edge-1, edge-2\n\nSite\n.*\nSite name \[required\]:$/, "");
    await answer(/needs a value\n.*:$/, "Pier 9: north");
    await answer(/Contact \[optional\]:$/, "");
    await answer(/Performance\n.*\nPoll interval \[30\]:$/, "2");
    await answer(/must be at least 5\n.*:$/, "60");
    await answer(/CPU limit \[0.5\]:$/, "");
    await shows(/Added edge-dashboard to topology.yaml, for 2 clusters.*\nexit 0$/);
    expect(workloads()[1].inputs).toEqual({ siteName: "Pier 9: north", pollSeconds: 60 });
  });

  it.each([
    ["n", 3],
    ["y", 0],
  ])("publish shows held removals and asks (%s)", async (reply, code) => {
    const fleet = trial(["a"]);
    await fleet.publish();
    fleet.set({ "topology.yaml": topology([]) });
    const { answer, shows } = terminal(fleet.root, `publish . --local ${fleet.local}`);
    await answer(/- Service\/shop\/web\nRemove these\? \[y\/N\]:$/, reply);
    await shows(new RegExp(`exit ${code}$`));
    expect(pathsIn(fleet.repo("a")).includes(APP)).toBe(code !== 0);
  });
});
