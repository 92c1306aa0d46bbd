import { copyFileSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Component, type Deployment, settingsOf } from "../../functions/margo/published.ts";
import { isNull, type Node } from "../../functions/yaml/tree.ts";
import { toValue } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import type { Environment } from "../../support/runner.ts";
import { COMPOSE_FILES, unpack } from "./archive.ts";
import { type Container, readContainers, troubleIn } from "./containers.ts";
import { type Install, type Installer, type Release, type Trouble, timeoutSecondsOf, waits } from "./installer.ts";
import type { Packages } from "./packages.ts";
import type { Programs } from "./programs.ts";
import { ProjectFolder } from "./project-folder.ts";

const LAYER_TYPE = "application/vnd.org.margo.component.compose.tar+gzip";
/** The variables that steer Compose itself. It gets these from the agent, and a parameter may not set them. */
const RESERVED =
  /^(?:PATH|HOME|TMPDIR|GODEBUG|BASH_ENV|(?:DOCKER|COMPOSE|BUILDX|BUILDKIT|LD|DYLD|XDG|GIT_CONFIG|GIT_SSH)(?:_.*)?|SSL_CERT_(?:FILE|DIR)|SSH_(?:AUTH_SOCK|ASKPASS))$/;
const PROXY = /^(?:https?|no|all)_proxy$/i;
/** Beyond the component's timeout, for Compose to say by itself which container it was waiting for. */
const GRACE_MS = 10_000;
/** Without a timeout of the component's, pulling its images may take this long. */
const PULL_MS = 3_600_000;

/** Runs each component as a Compose project. */
export class Compose implements Installer {
  /** `up --wait` succeeds as soon as a container runs, even one that is about to exit. */
  readonly settleMs = 3000;
  readonly #folder: string;
  readonly #programs: Programs;
  readonly #packages: Packages;
  #command: readonly string[] | undefined;

  constructor(stateFolder: string, programs: Programs, packages: Packages) {
    this.#folder = join(stateFolder, "compose");
    this.#programs = programs;
    this.#packages = packages;
  }

  async isAvailable(): Promise<boolean> {
    for (const command of [["docker", "compose"], ["docker-compose"]])
      this.#command ??= await this.#programs.run([...command, "version"]).then(
        () => command,
        () => undefined,
      );
    return this.#command !== undefined;
  }

  async prepare(deployment: Deployment, component: Component, release: Release): Promise<Install> {
    const variables = variablesOf(deployment, component);
    const unpacked = await this.#unpack(component, release);
    const file = COMPOSE_FILES.find((name) => existsSync(join(unpacked, name))) as string;
    return async () => {
      const project = new ProjectFolder(join(this.#folder, release.name));
      const hasNewFiles = await project.update(unpacked);
      rmSync(this.#stagingFolder(release), { recursive: true });
      const seconds = timeoutSecondsOf(component);
      const up = [
        ...["--file", join(project.path, file), "up", "--detach", "--remove-orphans"],
        // Compose does not notice that a mounted file has changed.
        ...(hasNewFiles ? ["--force-recreate"] : []),
        ...(waits(component) ? ["--wait", `--wait-timeout=${seconds}`] : []),
      ];
      await this.#run(release, up, variables, component.properties.timeout ? seconds * 1000 + GRACE_MS : PULL_MS);
      await project.markStarted();
      return { startedAt: Date.now(), services: (await this.#containers(release)).map(({ Service }) => Service) };
    };
  }

  async check(release: Release): Promise<Trouble | undefined> {
    const expectedMs = Date.now() - (release.startedAt ?? Infinity);
    return troubleIn(await this.#containers(release), release.services ?? [], expectedMs);
  }

  async remove(release: Release): Promise<void> {
    await this.#run(release, ["down", "--remove-orphans"], {}, PULL_MS);
  }

  #stagingFolder({ name }: Release): string {
    return join(this.#folder, `${name}.unpacked`);
  }

  async #unpack(component: Component, release: Release): Promise<string> {
    const [file, staging] = [await this.#packages.fetch(component, LAYER_TYPE, release), this.#stagingFolder(release)];
    rmSync(staging, { recursive: true, force: true });
    mkdirSync(staging, { recursive: true });
    // A packageLocation may name a Compose file itself, and not an archive.
    if (!/\.ya?ml(?:\?|$)/.test(component.properties.packageLocation ?? "")) return unpack(file, staging);
    copyFileSync(file, join(staging, "compose.yaml"));
    return staging;
  }

  async #containers(release: Release): Promise<Container[]> {
    return readContainers(await this.#run(release, ["ps", "--all", "--format=json"]));
  }

  /** Values go in the environment, where Compose takes `$`, `#` and quotes as they are. In a file it would not. */
  async #run(
    { name }: Release,
    args: readonly string[],
    variables: Environment = {},
    timeoutMs?: number,
  ): Promise<string> {
    if (!(await this.isAvailable()))
      throw fault("this device has no Compose; install docker compose or docker-compose");
    const inherited = Object.entries(process.env).filter(([key]) => RESERVED.test(key) || PROXY.test(key));
    const env = { ...Object.fromEntries(inherited), ...variables, COMPOSE_PROGRESS: "quiet" };
    return this.#programs.run([...(this.#command ?? []), "--ansi=never", "--project-name", name, ...args], {
      env,
      timeoutMs,
    });
  }
}

function variablesOf({ node }: Deployment, component: Component): Environment {
  const variables = settingsOf(node, component.name).map(({ parameter, pointer, value }) => {
    const [name, text] = [pointer.replace(/^ENV\./, ""), textOf(value)];
    if (!/^[A-Za-z_]\w*$/.test(name))
      throw fault(`the pointer "${pointer}" of parameter ${parameter} is not a variable's name`);
    if (RESERVED.test(name)) throw fault(`parameter ${parameter} may not set ${name}, which steers Compose itself`);
    if (text.includes("\0")) throw fault(`parameter ${parameter} has a NUL, which no variable can hold`);
    return [name, text];
  });
  return Object.fromEntries(variables);
}

function textOf(value: Node): string {
  if (value.kind !== "scalar") return JSON.stringify(toValue(value));
  return isNull(value) ? "" : value.text;
}
