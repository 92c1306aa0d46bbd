import { expect, it, onTestFinished } from "vitest";
import { application, certificates, device, MANIFEST, serve } from "../support/devices.ts";
import { folder } from "../support/files.ts";
import { topology, workload } from "../support/fleet.ts";
import { bareRepository, show } from "../support/git.ts";
import { managementCluster } from "../support/management.ts";
import { describeWith, eventually, sh, topovar } from "../support/programs.ts";
import { DESCRIPTION, REGISTRY_TOOLS, registryForTests } from "../support/registry.ts";
import { startRegistry } from "../support/servers.mjs";
import { readAll } from "../support/yaml.ts";

const titled = (TITLE) =>
  application("compose", { web: { repository: "oci://packages.example.com/web", revision: "1.0.0" } }, { TITLE });
/** The bcrypt hash of "password", which is the only kind that the registry takes. */
const HTPASSWD = "user:$2b$04$0gb1RbO0eRaAzZUxBv5hP.v2i99r0oW6DHnOhGfzr6D6YIP1jDi3q\n";

describeWith(["kube-apiserver", "etcd", "kubectl", ...REGISTRY_TOOLS], "Margo devices in a management cluster", () => {
  const [management, registry] = [managementCluster(), registryForTests()];
  const site = (team, name) =>
    device(name, {}, {}, { repository: { url: `file://${bareRepository(team.repo(name))}` } });

  it("are served by what manifests installs, and their reports open the controller's next wave", async () => {
    const [team, certs] = [await management.team(), certificates("a", "b")];
    const printed = (await topovar(["manifests", "--serve", team.namespace, "--allow-local-repositories"])).stdout;
    await management.kubectl(["apply", "--warnings-as-errors", "--filename", "-"], printed);
    const token = (
      await management.kubectl(["create", "token", "topovar-serve", "--namespace", "topovar-system"])
    ).trim();
    const [, ...installedFlags] = readAll(printed).at(-1).spec.template.spec.containers[0].args;
    registry.pushApplication("apps/kiosk:1", titled("one"));
    const rollout = {
      waves: [
        { name: "canary", clusters: { names: ["a"] } },
        { name: "rest", clusters: { all: true } },
      ],
    };
    await team.apply(
      site(team, "a"),
      site(team, "b"),
      topology(workload({ blueprint: { oci: { ref: `${registry.host}/apps/kiosk:1` } } }), { rollout }),
    );
    team.start();
    await team.reaches("Waiting");

    // The later flags put the test's own files and address in place of the Pod's.
    const server = await serve([...installedFlags, "--kubeconfig", management.kubeconfig(token)], certs, {
      flags: ["--cache", folder()],
    });
    const a = server.as("a");
    const [{ deploymentId }] = (await a.manifest()).deployments;
    expect([(await server.as("b").get(MANIFEST)).status, team.commits("b")]).toEqual([503, "0"]);
    await a.report(deploymentId, 1, "installed");
    await team.reaches("Published");
    expect((await server.as("b").manifest()).deployments).toHaveLength(1);
    await team.kubectl(["delete", "cluster.topovar.dev", "a"]);
    await eventually(async () => expect((await a.get(MANIFEST)).status).toBe(403));
  });

  it("get a package with the Secret that is named and never with the controller's own login, and follow its tag", async () => {
    const locked = await startRegistry({
      auth: { htpasswd: { realm: "test", path: `${folder({ htpasswd: HTPASSWD })}/htpasswd` } },
    });
    onTestFinished(locked.stop);
    const [team, ref] = [await management.team(), `${locked.host}/apps/private:1`];
    const push = (title) =>
      sh("oras", ["push", "--plain-http", "--username=user", "--password=password", ref, `margo.yaml:${DESCRIPTION}`], {
        cwd: folder({ "margo.yaml": titled(title) }),
      });
    push("one");
    const want = (secretRef) => team.apply(topology(workload({ blueprint: { oci: { ref, secretRef } } })));
    await team.apply(site(team, "a"));
    await want();
    const config = JSON.stringify({ auths: { [locked.host]: { auth: btoa("user:password") } } });
    team.start(["--interval", "1s"], { env: { DOCKER_CONFIG: folder({ "config.json": config }) } });
    expect(JSON.stringify(await team.reaches("InvalidSpec"))).toContain("does not let this user read");
    await want({ name: "pull" });
    await team.kubectl([
      "create",
      "secret",
      "docker-registry",
      "pull",
      `--docker-server=${locked.host}`,
      "--docker-username=user",
      "--docker-password=password",
    ]);
    await team.reaches("Published");
    push("two");
    await eventually(() => expect(show(team.repo("a"), "margo/app.yaml")).toContain("value: two"));
  });
});
