import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import * as z from "zod";
import { helmValues } from "../../functions/margo/helm-values.ts";
import type { Component, Deployment } from "../../functions/margo/published.ts";
import { printJson } from "../../functions/yaml/print.ts";
import type { Node } from "../../functions/yaml/tree.ts";
import { parseJson } from "../../support/http.ts";
import { fault, rethrow } from "../../support/problem.ts";
import type { ProgramCall } from "../../support/runner.ts";
import { type Install, type Installer, type Release, type Trouble, timeoutSecondsOf, waits } from "./installer.ts";
import type { Packages } from "./packages.ts";
import type { Programs } from "./programs.ts";

const LAYER_TYPE = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const PLUGIN = "topovar-keep-data";
/** Helm's timeout is for each of its steps: the hooks before, the resources, and the hooks after. */
const STEPS = 3;
const GRACE_MS = 60_000;
const REMOVAL_MS = 20 * 60_000;

const historySchema = z.array(z.object({ revision: z.number(), status: z.string() }));

/** Runs each component as a Helm release, on the cluster that the agent's kubeconfig names. */
export class Helm implements Installer {
  readonly settleMs = 0;
  readonly #plugins: string;
  readonly #programs: Programs;
  readonly #packages: Packages;
  /** The flags and variables that make Helm use the post-renderer. */
  #postRendering: { readonly flags: readonly string[]; readonly env?: ProgramCall["env"] } | undefined;

  constructor(stateFolder: string, programs: Programs, packages: Packages) {
    this.#plugins = join(stateFolder, "helm-plugins");
    this.#programs = programs;
    this.#packages = packages;
  }

  async isAvailable(): Promise<boolean> {
    if (this.#postRendering) return true;
    const version = await this.#programs.run(["helm", "version", "--template={{.Version}}"]).catch(() => undefined);
    if (version === undefined) return false;
    const script = createRequire(import.meta.url).resolve("#post-renderer");
    // Helm 3 takes a program, and Helm 4 only a plugin.
    this.#postRendering = version.startsWith("v3")
      ? { flags: [`--post-renderer=${process.execPath}`, `--post-renderer-args=${script}`] }
      : { flags: [`--post-renderer=${PLUGIN}`], env: { HELM_PLUGINS: this.#writePlugin(script) } };
    return true;
  }

  async prepare({ node }: Deployment, component: Component, release: Release): Promise<Install> {
    const values = helmValues(node, component.name);
    const chart = await this.#chartOf(component, release);
    const seconds = timeoutSecondsOf(component);
    return async () => {
      await this.#freeRelease(release);
      const args = [
        ...["--install", "--create-namespace", "--reset-values", "--values=-", `--timeout=${seconds}s`],
        ...(values ? integerFlags(values, "") : []),
        ...(waits(component) ? ["--wait"] : []),
        ...(this.#postRendering?.flags ?? []),
        ...chart,
      ];
      await this.#run("upgrade", release, args, {
        // Unlike arguments, this cannot be read by other users.
        input: values ? printJson(values) : "{}",
        env: { ...process.env, ...this.#postRendering?.env },
        timeoutMs: seconds * 1000 * STEPS + GRACE_MS,
      });
      return {};
    };
  }

  async check(release: Release): Promise<Trouble | undefined> {
    const status = (await this.#lastRevision(release))?.status ?? "missing";
    return status === "deployed" ? undefined : { message: `the release ${release.name} is ${status}` };
  }

  async remove(release: Release): Promise<void> {
    if (await this.#lastRevision(release)) await this.#run("uninstall", release, [], { timeoutMs: REMOVAL_MS });
  }

  /** Earlier formats may name a chart's URL, or a chart repository in which the chart has the component's name. */
  async #chartOf(component: Component, release: Release): Promise<string[]> {
    const { repository = "", revision = "" } = component.properties;
    if (!/^https?:\/\//.test(repository)) return ["--", await this.#packages.fetch(component, LAYER_TYPE, release)];
    if (repository.endsWith(".tgz")) return ["--", repository];
    return [`--repo=${repository}`, `--version=${revision.replace("_", "+")}`, "--", component.name];
  }

  /** A Helm that was killed leaves its release marked as being worked on, and no later one will touch it. */
  async #freeRelease(release: Release): Promise<void> {
    const { status = "", revision } = (await this.#lastRevision(release)) ?? {};
    if (status === "pending-install" || status === "uninstalling") await this.remove(release);
    // A rollback to the unfinished revision itself ends it, and brings nothing older back.
    else if (status.startsWith("pending-")) await this.#run("rollback", release, [String(revision), "--no-hooks"]);
  }

  async #lastRevision(release: Release): Promise<z.infer<typeof historySchema>[number] | undefined> {
    const history = await this.#run("history", release, ["--max=1", "--output=json"]).catch((error: Error) =>
      error.message.includes("release: not found") ? "[]" : rethrow(error),
    );
    const { data } = historySchema.safeParse(parseJson(history));
    if (!data) throw fault("cannot read Helm's history of the release");
    return data.at(-1);
  }

  async #run(
    verb: string,
    { name, namespace }: Release,
    args: readonly string[],
    call?: Partial<ProgramCall>,
  ): Promise<string> {
    if (!(await this.isAvailable())) throw fault("this device has no Helm; install it");
    return this.#programs.run(["helm", verb, name, `--namespace=${namespace}`, ...args], call);
  }

  /** Gives the folder that holds the plugin. */
  #writePlugin(script: string): string {
    const plugin = {
      apiVersion: "v1",
      type: "postrenderer/v1",
      name: PLUGIN,
      version: "1.0.0",
      runtime: "subprocess",
      runtimeConfig: { platformCommand: [{ command: process.execPath, args: [script] }] },
    };
    mkdirSync(join(this.#plugins, PLUGIN), { recursive: true });
    writeFileSync(join(this.#plugins, PLUGIN, "plugin.yaml"), JSON.stringify(plugin));
    return this.#plugins;
  }
}

/** From a values file a chart gets every number as a float. Only `--set` gives it an integer, so those are set again. */
function integerFlags(node: Node, pointer: string): string[] {
  if (node.kind === "scalar")
    return typeof node.value === "number" && /^-?(?:0|[1-9]\d*)$/.test(node.text)
      ? [`--set=${pointer}=${node.text}`]
      : [];
  return node.entries.flatMap(({ key, value }, index) => {
    const step = node.kind === "list" ? `[${index}]` : `${pointer && "."}${key.replace(/[\\.[=,]/g, "\\$&")}`;
    return integerFlags(value, pointer + step);
  });
}
