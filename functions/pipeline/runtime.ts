import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { fault } from "../../support/problem.ts";
import { suggest } from "../../support/wording.ts";
import { BUILT_IN_FUNCTIONS } from "../builtin/index.ts";
import type { KrmFunction } from "../krm/function.ts";
import { namesImage, shortName, splitImage } from "../krm/image.ts";
import { type Command, externalStep } from "./external.ts";
import type { FunctionEntry } from "./kptfile.ts";

/** Which functions may run outside the process. By default, none. */
export interface FunctionOptions {
  /** Run `exec` functions. */
  readonly allowExec?: boolean | undefined;
  /** Run images with docker, podman or nerdctl. */
  readonly allowContainers?: boolean | undefined;
  /** Commands to run in place of images, by image. */
  readonly functions?: Readonly<Record<string, string>> | undefined;
  /** The seconds that one call may take; 60 by default. */
  readonly functionTimeout?: number | undefined;
}

/** Finds the function for an entry of the package in `directory`. Throws if it may not run. */
export type Runtime = (entry: FunctionEntry, directory: string) => KrmFunction;

const HARMLESS_VARIABLES = ["PATH", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/** For the engine's client to find its daemon and pull images. The container gets none of them. */
const ENGINE_VARIABLES = [
  "HOME",
  "XDG_RUNTIME_DIR",
  "DOCKER_HOST",
  "DOCKER_CONFIG",
  "DOCKER_CONTEXT",
  "DOCKER_CERT_PATH",
  "DOCKER_TLS_VERIFY",
  "CONTAINER_HOST",
  "CONTAINERS_CONF",
  "CONTAINERS_STORAGE_CONF",
  "CONTAINERS_REGISTRIES_CONF",
  "REGISTRY_AUTH_FILE",
  "CONTAINERD_ADDRESS",
  "CONTAINERD_NAMESPACE",
];
const ENGINES = ["docker", "podman", "nerdctl"];
const CONFINEMENT = [
  "--network=none",
  "--user=65534:65534",
  "--cap-drop=ALL",
  "--security-opt=no-new-privileges",
  "--read-only",
  "--tmpfs=/tmp",
];
const DEFAULT_REGISTRY = "ghcr.io/kptdev/krm-functions-catalog";

export function createRuntime(options: FunctionOptions): Runtime {
  const external =
    (command: () => Pick<Command, "argv" | "cwd" | "cleanUp">, variables = HARMLESS_VARIABLES): KrmFunction =>
    ({ node }) =>
      externalStep(() => ({ ...command(), variables, timeoutSeconds: options.functionTimeout ?? 60 }), node);

  return ({ exec, image: name = "", tag }, directory) => {
    if (exec) {
      if (!options.allowExec) throw fault(`this runs the command "${exec}"; pass --allow-exec if you trust it`);
      const argv = splitCommand(exec);
      const isInPackage = argv.some(
        (word) => /[./]/.test(word) && !isAbsolute(word) && existsSync(join(directory, word)),
      );
      return external(() => ({ argv, cwd: isInPackage ? directory : undefined }));
    }
    const image = tag ? `${splitImage(name).name}:${tag}` : name;
    const mapped = Object.entries(options.functions ?? {}).find(([wanted]) => namesImage(wanted, image));
    if (mapped) return external(() => ({ argv: splitCommand(mapped[1]) }));
    const builtIn = BUILT_IN_FUNCTIONS.get(shortName(image));
    if (builtIn) return (config) => builtIn({ ...config, version: splitImage(image).version.slice(1) });
    const engine = options.allowContainers ? containerEngine() : undefined;
    if (!engine) throw cannotRun(image, options);
    if (!/^\w[\w./:@-]*$/.test(image)) throw fault(`"${image}" is not one image; give an exact name and tag`);
    const reference = image.includes("/") ? image : `${DEFAULT_REGISTRY}/${image}`;
    const command = (): Pick<Command, "argv" | "cleanUp"> => {
      const name = `topovar-${randomUUID()}`;
      return {
        argv: [engine, "run", "--rm", "--interactive", `--name=${name}`, ...CONFINEMENT, reference],
        // A container outlives the client that started it.
        cleanUp: [engine, "kill", name],
      };
    };
    return external(command, [...HARMLESS_VARIABLES, ...ENGINE_VARIABLES]);
  };
}

/** The one that `KRM_FN_RUNTIME` names, as for kpt, or else the first that is installed. */
function containerEngine(): string | undefined {
  const chosen = process.env.KRM_FN_RUNTIME?.toLowerCase();
  if (!chosen) return ENGINES.find(isOnPath);
  if (!ENGINES.includes(chosen)) throw fault(`KRM_FN_RUNTIME is "${chosen}"; ${suggest(chosen, ENGINES)}`);
  if (!isOnPath(chosen)) throw fault(`KRM_FN_RUNTIME is "${chosen}", which is not on the PATH; install it`);
  return chosen;
}

function cannotRun(image: string, { allowContainers }: FunctionOptions): Error {
  const containers = allowContainers ? "install docker or podman for --allow-containers" : "pass --allow-containers";
  return fault(
    `the function ${image} is not built in. To run it, ${containers}, map it to a program with ` +
      `--function ${shortName(image)}=COMMAND, or make it an exec function and pass --allow-exec`,
  );
}

/** Splits at spaces outside quotes. No shell is involved. */
function splitCommand(command: string): string[] {
  return (command.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function isOnPath(program: string): boolean {
  return (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, program)));
}
