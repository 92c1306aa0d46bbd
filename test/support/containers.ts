import { spawn } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { folder, write } from "./files.ts";
import { eventually, run, sh } from "./programs.ts";
import { stop } from "./servers.mjs";
import { findTool } from "./tools.mjs";

export const CONTAINER_TOOLS = ["podman", "runc", "busybox", "pgrep"];

/** A podman of the test's own, with an image of busybox and these files. It skips the test where containers cannot run. */
export async function podmanWith(image, files, skip, importFlags = []) {
  const [home, content] = [folder(), folder(files)];
  write(home, {
    "containers.conf": `[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
events_logger = "file"
events_logfile_path = "${home}/events"
`,
    "storage.conf": `[storage]\ndriver = "vfs"\ngraphroot = "${home}/graph"\nrunroot = "${home}/run"\n`,
  });
  const env = {
    DOCKER_HOST: `unix://${home}/socket`,
    CONTAINERS_CONF: join(home, "containers.conf"),
    CONTAINERS_STORAGE_CONF: join(home, "storage.conf"),
  };
  const podman = (...args) => run("podman", args, { env });
  onTestFinished(async () => {
    await podman("rm", "--all", "--force", "--time=0");
    // A test that ends while a container is starting leaves one that podman does not know. Its monitor names this folder.
    const idsOf = async (...flags) => (await run("pgrep", flags)).stdout.split("\n").filter(Boolean);
    for (const monitor of await idsOf("--full", `conmon .*${home}/`))
      for (const id of await idsOf("--parent", monitor, "--full", "runc init|sleep"))
        await run("sh", ["-c", `kill -KILL ${id}`]);
    // Each container's exit starts a podman that tidies up, and that may write here a moment later.
    await eventually(async () => expect((await run("pgrep", ["--full", home])).stdout).toBe(""));
  });
  mkdirSync(join(content, "bin"), { recursive: true });
  copyFileSync(findTool("busybox"), join(content, "bin/busybox"));
  for (const name of ["sh", "cat", "date", "sleep", "touch"]) symlinkSync("busybox", join(content, "bin", name));
  sh("chmod", ["755", content]);
  sh("tar", ["-C", content, "-cf", join(home, "image.tar"), "."]);
  await podman("import", ...importFlags, join(home, "image.tar"), image);
  const trial = await podman("run", "--rm", "--network=none", "--entrypoint=/bin/busybox", image, "true");
  if (trial.code !== 0) {
    console.warn(`Skipped a test, since containers cannot run here: ${trial.stderr}`);
    skip("containers cannot run here");
  }
  return { env, podman };
}

/** The same with Docker's API on a socket, for Compose. The image is `busybox`. */
export async function containerEngine(skip) {
  const { env, podman } = await podmanWith("docker.io/library/busybox:latest", {}, skip);
  let service;
  const start = async () => {
    service = spawn("podman", ["system", "service", "--time=0", env.DOCKER_HOST], {
      env: { ...process.env, ...env },
      stdio: "ignore",
    });
    await eventually(() => expect(existsSync(env.DOCKER_HOST.slice("unix://".length))).toBe(true));
  };
  await start();
  onTestFinished(() => stop(service));
  const containers = async (...flags) => JSON.parse((await podman("ps", "--format=json", ...flags)).stdout);
  const serviceOf = ({ Labels }) => Labels?.["com.docker.compose.service"];
  const idOf = async (name) => (await containers()).find((each) => serviceOf(each) === name)?.Id;
  return {
    env,
    podman,
    idOf,
    /** The Compose services that have a container, with `--all` stopped ones too. */
    services: async (...flags) => (await containers(...flags)).map(serviceOf).sort(),
    exec: async (name, script) => (await podman("exec", await idOf(name), "/bin/sh", "-c", script)).stdout,
    whileDown: async (work) => {
      await stop(service, "SIGTERM");
      await work().finally(start);
    },
  };
}
