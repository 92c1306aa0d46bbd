import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { folder, readTree, write } from "../support/files.ts";
import { blueprint, cluster, configMap, kptfile, object, resource, topology, workload } from "../support/fleet.ts";
import { APP, APP_FILES, bareRepository, commitTo, git, pathsIn, show, tipOf } from "../support/git.ts";
import { managementCluster } from "../support/management.ts";
import { describeWith, eventually, ROOT, sh, topovar } from "../support/programs.ts";
import { startGitea, startSshd } from "../support/servers.mjs";
import { readAll } from "../support/yaml.ts";

describeWith(["kube-apiserver", "etcd", "kubectl", "gitea", "sshd", "flux"], "the controller", () => {
  const management = managementCluster();
  const secret = (name, stringData) => object("Secret", name, { stringData });

  it("publishes the example as the CLI does, and neither then commits after the other", async () => {
    const team = await management.team();
    const source = bareRepository(join(folder(), "fleet.git"));
    commitTo(
      source,
      Object.fromEntries(
        Object.entries(readTree(join(ROOT, "blueprints"))).map(([path, text]) => [`blueprints/${path}`, text]),
      ),
    );
    const example = join(ROOT, "examples/us-west");
    const documents = Object.values(readTree(example)).flatMap((text) => readAll(text));
    const names = documents.flatMap(({ kind, metadata }) => (kind === "Cluster" ? metadata.name : []));
    const byCli = folder();
    await topovar(["publish", example, "--local", byCli]);
    const applyFor = (urlOf) =>
      team.apply(
        documents.map((each) => {
          const extra = { Cluster: { repository: { url: urlOf(each.metadata.name) } }, WorkloadType: {} }[
            each.kind
          ] ?? { source: { git: { repo: source, directory: "examples/us-west" } } };
          return { ...each, spec: { ...each.spec, ...extra } };
        }),
      );
    for (const name of names) bareRepository(team.repo(name));
    await applyFor(team.repo);
    const controller = team.start();
    await team.kubectl(["wait", "--for=condition=Ready", "topology", "--all", "--timeout=60s"]);
    const trees = (root) =>
      names.map((name) => git(join(root, `${name}.git`), "ls-tree", "main", "kubernetes", "margo"));
    expect(trees(team.local)).toEqual(trees(byCli));
    expect(await topovar(["publish", example, "--local", team.local])).toMatchObject({
      code: 0,
      stdout: "No commits: 22 unchanged.\n",
    });
    expect((await team.get("clusters.topovar.dev/sfo-1")).status.workloads).toContainEqual({
      name: "upf",
      topology: `${team.namespace}/us-west`,
      state: "Published",
      commit: tipOf(team.repo("sfo-1")),
    });
    expect(await team.kubectl(["get", "topo", "us-west"])).toMatch(
      /READY +CLUSTERS +PUBLISHED.*\nus-west +True +4 +4 /,
    );
    expect(await (await controller.get("/metrics")).text()).toMatch(/topovar_commits_total 12\n/);

    await applyFor((name) => join(byCli, `${name}.git`));
    await eventually(async () =>
      expect((await team.get("clusters.topovar.dev/sfo-1")).status.workloads[0].commit).toBe(
        tipOf(join(byCli, "sfo-1.git")),
      ),
    );
    expect(controller.logs.filter(({ msg }) => msg === "pushed")).toHaveLength(12);
    expect(await management.kubectl(["explain", "topology.spec.workloads.clusters.where"])).toContain(
      "A CEL expression",
    );
  });

  it("brings each change to exactly the repositories that it concerns", async () => {
    const team = await management.team();
    const point = configMap("site", {}, { annotations: { "kpt.dev/config-injection": "optional" } });
    commitTo(team.source, { "app/site.yaml": point });
    const workloadClass = (image) =>
      resource("WorkloadClass", "web", { inputs: { image }, vendors: { one: { blueprint: team.app().blueprint } } });
    const web = workload({
      class: "web",
      clusters: { matchLabels: { tier: "web" } },
      inject: [{ kind: "ConfigMap", name: "{{cluster.name}}" }],
    });
    await team.apply(
      team.site("a", { tier: "web" }),
      team.site("b"),
      team.site("z"),
      workloadClass("web:1"),
      topology(web),
    );
    team.start(["--interval", "1s"]);
    const settlesAt = async (commits) => {
      await eventually(() => expect(team.commits("a", "b", "c", "z")).toBe(commits));
      await team.reaches("Published");
    };
    const c = team.site("c", { tier: "web" });
    await settlesAt("1 0 0 0");
    await team.apply(c);
    await settlesAt("1 0 1 0");
    await team.kubectl(["label", "clusters.topovar.dev/b", "tier=web"]);
    await settlesAt("1 1 1 0");
    await team.apply(workloadClass("web:2"));
    await settlesAt("2 2 2 0");
    await team.apply(configMap("b", { zone: "north" }));
    await settlesAt("2 3 2 0");
    commitTo(team.source, { "README.md": "unrelated" });
    commitTo(team.source, { "app/app.yaml.hbs": APP_FILES["app.yaml.hbs"].replace("ClusterIP", "NodePort") });
    await settlesAt("3 4 3 0");
    git(team.repo("a"), "update-ref", "refs/heads/main", "main~");
    await team.has("a", "NodePort");
    expect(team.commits("a", "b", "c", "z")).toBe("3 4 3 0");
  });

  it("writes nothing at rest or after a restart, and stops cleanly", async () => {
    const team = await management.team();
    await team.apply(team.site("a"), team.site("b"));
    await team.want({ overrides: [{ clusters: { names: ["b"] }, inputs: { replicas: "many" } }] });
    const first = team.start(["--interval", "0.5s"]);
    expect((await team.reaches("VariantsFailed")).conditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
      "Ready=False",
      "Stalled=True",
    ]);
    await eventually(async () => expect(await team.kubectl(["get", "events"])).toMatch(/Warning +VariantsFailed/));
    const writes = () => management.writes().filter((each) => !each.endsWith("leases"));
    await sleep(500);
    const before = writes();
    await sleep(2000);
    first.child.kill("SIGTERM");
    expect(await once(first.child, "exit")).toEqual([0, null]);
    const second = team.start(["--interval", "0.5s"]);
    await eventually(
      async () => expect(await (await second.get("/metrics")).text()).toMatch(/topovar_variants\{.*state="failed"\} 1/),
      10_000,
    );
    await sleep(2000);
    expect([writes(), team.commits("a", "b"), (await second.get("/readyz")).status]).toEqual([before, "1 0", 200]);
  });

  it("holds removals for an annotation, waits out a flicker, and obeys suspend and deletionPolicy", async () => {
    const team = await management.team();
    const fields = { clusters: { matchLabels: { on: "yes" } } };
    const label = (name, value) =>
      team.kubectl(["label", "--overwrite", `clusters.topovar.dev/${name}`, `on=${value}`]);
    const approve = async () =>
      team.kubectl([
        "annotate",
        "--overwrite",
        "topology/main",
        `topovar.dev/approve-removals=${(await team.reaches("RemovalsHeld")).heldRemovals.digest}`,
      ]);
    await team.apply(["a", "b"].map((name) => team.site(name, { on: "yes" })));
    await team.want(fields, { removal: { maxVariants: 1 } });
    team.start(["--removal-grace", "4s"]);
    await team.reaches("Published");
    await label("a", "no");
    await team.reaches("Waiting");
    await label("a", "yes");
    await team.reaches("Published");

    await team.want({ ...fields, inputs: { image: "web:2" } }, { suspend: true });
    await team.reaches("Suspended");
    expect(team.commits("a", "b")).toBe("1 1");
    await team.want(fields, { deletionPolicy: "Delete" });
    await label("a", "no");
    await approve();
    await eventually(() => expect(pathsIn(team.repo("a"))).not.toContain(APP));

    await team.kubectl(["delete", "topology/main", "--wait=false"]);
    await team.reaches("RemovalsHeld");
    await team.kubectl(["patch", "topology/main", "--type=merge", '--patch={"spec":{"deletionPolicy":"Orphan"}}']);
    await team.kubectl(["wait", "--for=delete", "topology/main"]);
    await team.want(fields, { deletionPolicy: "Delete" });
    await team.reaches("Published");
    expect(team.commits("b")).toBe("1");
    await team.kubectl(["delete", "topology/main", "--wait=false"]);
    await approve();
    await team.kubectl(["wait", "--for=delete", "topology/main"]);
    expect(pathsIn(team.repo("b"))).not.toContain(APP);
  });

  it.each([
    { names: ["a"], matchLabel: { tier: "edge" } },
    { matchLabel: { tier: "edge" } },
    { names: ["a"], matchLabels: { tier: null } },
  ])("never widens the selector %j", async (clusters) => {
    const team = await management.team();
    await team.apply(team.site("a"));
    await team.kubectl(["create", "--validate=false", "--filename", "-"], topology(team.app({ clusters })));
    team.start();
    expect([(await team.reaches("InvalidSpec")).conditions[0].message, team.commits("a")]).toEqual([
      expect.stringContaining("clusters.matchLabel"),
      "0",
    ]);
  });

  it("keeps a Topology to its own namespace, and away from the controller's files, credentials and programs", async () => {
    const [team, other] = [await management.team(), await management.team()];
    const marker = join(folder(), "ran");
    const point = object("Secret", "s", {}, { annotations: { "kpt.dev/config-injection": "required" } });
    commitTo(team.source, {
      "exec/Kptfile": kptfile([{ exec: `touch ${marker}` }]),
      ...blueprint({ "s.yaml": point }, { at: "secret" }),
    });
    const from = (directory) => ({ git: { repo: team.source, directory } });
    await other.apply(other.site("theirs"));
    await team.apply(team.site("a"), secret("s", { password: "hush" }), topology(team.app()));
    await team.apply(
      topology(team.app({ name: "exec", blueprint: from("exec") }), {}, "exec"),
      topology(team.app({ name: "secret", blueprint: from("secret"), inject: [{ name: "s" }] }), {}, "secret"),
    );
    await team.apply(
      topology(team.app({ name: "path", blueprint: { path: join(ROOT, "blueprints/web-service") } }), {}, "path"),
    );
    const messageOf = async (reason, name) => (await team.reaches(reason, name)).conditions[0].message;

    const strict = management.controller(["--namespace", team.namespace]);
    for (const name of ["main", "path"])
      expect(await messageOf("InvalidSpec", name)).toContain("--allow-local-repositories");
    strict.child.kill();
    management.controller(["--allow-local-repositories", "--namespace", team.namespace]);
    expect((await team.reaches("Published")).counts.clusters).toBe(1);
    expect(await messageOf("VariantsFailed", "exec")).toContain("runs only built-in functions");
    expect(await messageOf("VariantsFailed", "secret")).toContain("does not inject Secrets");
    expect(() => readFileSync(marker)).toThrow();
  });

  it("reads Gitea and SSH credentials from Secrets, follows a rotation, and shares an inventory without them", async () => {
    const [gitea, sshd] = await Promise.all([startGitea(), startSshd()]);
    onTestFinished(() => Promise.all([gitea.stop(), sshd.stop()]));
    const [inventory, team] = [await management.team(), await management.team()];
    const [basic, bearer, own, blueprints] = await Promise.all(
      ["basic", "bearer", "own", "blueprints"].map(gitea.create),
    );
    git(inventory.source, "push", "--quiet", blueprints.authorized, "main");
    const at = (name, url, secretName) =>
      cluster(name, {}, { repository: { url, secretRef: secretName && { name: secretName } } });
    const vendors = {
      one: { blueprint: { git: { repo: blueprints.url, directory: "app", secretRef: { name: "bearer" } } } },
    };
    await inventory.apply(
      [
        at("basic", basic.url, "basic"),
        at("bearer", bearer.url, "bearer"),
        at("ssh", sshd.urlOf(bareRepository(inventory.repo("ssh"))), "ssh"),
      ],
      secret("basic", { username: "fleet", password: "expired" }),
      secret("bearer", { bearerToken: gitea.token }),
      secret("ssh", {
        identity: readFileSync(sshd.identity, "utf8"),
        known_hosts: readFileSync(sshd.knownHosts, "utf8"),
      }),
      resource("WorkloadClass", "web", { vendors }),
    );
    await team.apply(
      at("borrowing", own.url, "bearer"),
      at("ambient", own.url.replace(/own/, "blueprints")),
      topology(workload({ class: "web" })),
    );
    const home = folder({
      ".gitconfig": `[credential]\nhelper = "!f() { echo username=fleet; echo password=${gitea.token}; }; f"\n`,
    });
    const controller = management.controller(
      ["--namespace", team.namespace, "--inventory-namespace", inventory.namespace],
      { env: { HOME: home, GIT_CONFIG_GLOBAL: join(home, ".gitconfig") } },
    );
    const failing = (...clusters) =>
      eventually(async () => {
        const { status } = await team.get("topology/main");
        expect([status.counts.published, status.problems.flatMap((each) => each.clusters).sort()]).toEqual([
          5 - clusters.length,
          clusters,
        ]);
        return status;
      });
    expect(JSON.stringify(await failing("ambient", "basic", "borrowing"))).toContain(
      `there is no Secret ${team.namespace}/bearer`,
    );
    await inventory.apply(secret("basic", { username: "fleet", password: gitea.token }));
    const status = await failing("ambient", "borrowing");
    expect([git(".", "ls-remote", basic.authorized), show(inventory.repo("ssh"), APP)]).toEqual([
      expect.stringContaining("main"),
      expect.stringContaining("web:1"),
    ]);
    expect(JSON.stringify([status, controller.logs])).not.toContain(gitea.token);
  });

  it("lets two teams publish to one shared Cluster, and neither touch the other's output", async () => {
    const [inventory, one, two] = [await management.team(), await management.team(), await management.team()];
    for (const namespace of (await management.kubectl(["get", "namespaces", "--output=name"])).match(/team-\d+/g))
      await management.kubectl(["delete", "topologies", "--all", "--namespace", namespace]);
    commitTo(two.source, { "app/app.yaml.hbs": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: two}\n" });
    await inventory.apply(inventory.site("a"));
    await one.want({});
    management.controller(["--inventory-namespace", inventory.namespace, "--allow-local-repositories"]);
    await one.reaches("Published");
    await two.want({}, { formerNames: ["main"] });
    expect((await two.reaches("VariantsFailed")).conditions[0].message).toContain(
      `belongs to Topology ${one.namespace}/main`,
    );
    await two.want({ name: "two" });
    await two.reaches("Published");
    await eventually(async () =>
      expect((await inventory.get("clusters.topovar.dev/a")).status.workloads.map(({ name }) => name)).toEqual([
        "app",
        "two",
      ]),
    );
  });

  it("rolls out by Flux's real resources: in order, halting at a bad canary, and back on a revert", async () => {
    const team = await management.team();
    await management.kubectl(
      ["apply", "--server-side", "--filename", "-"],
      readAll(sh("flux", ["install", "--export"])).filter(({ kind }) => kind === "CustomResourceDefinition"),
    );
    await management.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
    const names = ["canary", "west", "east"];
    const health = (name) => ({
      agent: "flux",
      name,
      namespace: team.namespace,
      kubeconfig: { context: "test", secretRef: { name: "reach" } },
    });
    const sites = names.map((name) => team.site(name, { ring: name }, { health: health(name) }));
    await team.apply(sites, secret("reach", { value: readFileSync(management.admin, "utf8") }));
    const fleet = folder({
      "clusters.yaml": sites.map((each) => ({
        ...each,
        spec: { ...each.spec, repository: { url: "git@git.example.com:fleet/site.git" } },
      })),
    });
    for (const name of names)
      await team.kubectl(
        ["apply", "--filename", "-"],
        (await topovar(["connect", "flux", fleet, "--cluster", name])).stdout,
      );
    const playFlux = (name, isHealthy) => {
      const revision = `main@sha1:${tipOf(team.repo(name))}`;
      const ready = {
        type: "Ready",
        status: isHealthy ? "True" : "False",
        reason: isHealthy ? "ReconciliationSucceeded" : "HealthCheckFailed",
        message: "",
        lastTransitionTime: "2026-01-01T00:00:00Z",
      };
      const status = {
        observedGeneration: 1,
        lastAttemptedRevision: revision,
        ...(isHealthy && { lastAppliedRevision: revision }),
        conditions: [ready],
      };
      return team.kubectl([
        "patch",
        `kustomization/${name}`,
        "--subresource=status",
        "--type=merge",
        "--patch",
        JSON.stringify({ status }),
      ]);
    };
    const rollout = { waves: ["canary", "west"].map((name) => ({ name, clusters: { matchLabels: { ring: name } } })) };
    const restsAt = async (commits, reason) => {
      await eventually(() => expect(team.commits(...names)).toBe(commits));
      await team.reaches(reason);
      await sleep(1200);
      expect(team.commits(...names)).toBe(commits);
    };
    await team.want({}, { rollout });
    const controller = team.start();
    await restsAt("1 0 0", "Waiting");
    await playFlux("canary", true);
    await restsAt("1 1 0", "Waiting");
    await playFlux("west", true);
    await restsAt("1 1 1", "Published");

    await team.want({ inputs: { image: "web:bad" } }, { rollout });
    await restsAt("2 1 1", "Waiting");
    await playFlux("canary", false);
    await restsAt("2 1 1", "RolloutHalted");
    expect((await team.get("topology/main")).status.waves[0]).toMatchObject({
      name: "canary",
      state: "halted",
      published: 1,
      failed: 1,
    });
    expect(await (await controller.get("/metrics")).text()).toMatch(
      /topovar_wave_clusters\{.*wave="canary",state="failed"\} 1/,
    );
    write(fleet, {
      "clusters.yaml": sites,
      "topology.yaml": topology(team.app({ inputs: { image: "web:bad" } }), { rollout }),
    });
    expect((await topovar(["status", fleet], { env: { KUBECONFIG: management.admin } })).stdout).toMatch(
      /canary +halted +0 +1 +0 +1 /,
    );

    await team.want({}, { rollout });
    await restsAt("3 1 1", "Published");
    expect(show(team.repo("canary"), APP)).toContain("web:1");
  });

  it("takes a site's own report, from an account that can write nothing else, and a wave's approval", async () => {
    const team = await management.team();
    await team.apply(team.site("first", { ring: "first" }), team.site("second", { ring: "second" }));
    await team.kubectl(
      ["apply", "--filename", "-"],
      (await topovar(["manifests", "--site", `${team.namespace}/first`])).stdout,
    );
    const site = management.kubeconfig((await team.kubectl(["create", "token", "topovar-site-first"])).trim());
    const patch = (name, body, ...flags) =>
      management.kubectl(
        [
          "patch",
          `clusters.topovar.dev/${name}`,
          "--namespace",
          team.namespace,
          "--type=merge",
          "--patch",
          JSON.stringify(body),
          ...flags,
        ],
        "",
        site,
      );
    await team.want(
      {},
      {
        rollout: {
          waves: [
            { name: "first", clusters: { names: ["first"] } },
            { name: "second", clusters: { names: ["second"] }, approval: "manual" },
          ],
        },
      },
    );
    team.start();
    await team.reaches("Waiting");
    const status = { report: { commit: tipOf(team.repo("first")), healthy: true, time: "2026-01-01T00:00:00Z" } };
    await expect(patch("second", { status }, "--subresource=status")).rejects.toThrow(/forbidden/i);
    await expect(patch("first", { spec: { facts: { a: 1 } } })).rejects.toThrow(/forbidden/i);
    await patch("first", { status }, "--subresource=status");
    const { approval } = (await team.reaches("ApprovalRequired")).waves[1];
    await team.kubectl(["annotate", "topology/main", `topovar.dev/approve-wave=${approval}`]);
    await team.reaches("Published");
    expect([team.commits("first", "second"), (await team.get("clusters.topovar.dev/first")).status.report]).toEqual([
      "1 1",
      status.report,
    ]);
  });
});
