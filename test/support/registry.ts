import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { folder } from "./files.ts";
import { sh } from "./programs.ts";
import { startRegistry } from "./servers.mjs";

export const REGISTRY_TOOLS = ["docker-registry", "oras"];
export const DESCRIPTION = "application/vnd.margo.app.description.v1+yaml";
const COMPOSE = "application/vnd.org.margo.component.compose";

/** A gzipped tar of these files. */
export function archiveOf(files) {
  const file = join(folder(), "package.tgz");
  sh("tar", ["-C", folder(files), "-czf", file, "."]);
  return file;
}

/** A real registry for the file's tests, and the ways in which vendors push to it. */
export function registryForTests() {
  const registry = {
    /** `layers` are `FILE:MEDIA-TYPE`, from the folder `cwd`. It gives the manifest's digest. */
    push: (name, type, cwd, ...layers) =>
      /Digest: (\S+)/.exec(
        sh(
          "oras",
          [
            "push",
            "--plain-http",
            "--disable-path-validation",
            `${registry.host}/${name}`,
            "--artifact-type",
            type,
            ...layers,
          ],
          { cwd },
        ),
      )[1],
    pushApplication: (name, description) =>
      registry.push(
        name,
        "application/vnd.margo.app.v1+json",
        folder({ "margo.yaml": description }),
        `margo.yaml:${DESCRIPTION}`,
      ),
    /** It gives the component's properties. */
    pushCompose: (name, revision, files) => {
      const inFolder = Object.fromEntries(Object.entries(files).map(([path, content]) => [`top/${path}`, content]));
      registry.push(`${name}:${revision}`, `${COMPOSE}+json`, folder(), `${archiveOf(inFolder)}:${COMPOSE}.tar+gzip`);
      return { repository: `oci://${registry.host}/${name}`, revision };
    },
    pushChart: (name, version, templates) => {
      const files = Object.fromEntries(Object.entries(templates).map(([path, text]) => [`templates/${path}`, text]));
      const cwd = folder({ "Chart.yaml": { apiVersion: "v2", name, version }, ...files });
      sh("helm", ["package", "."], { cwd });
      sh("helm", ["push", "--plain-http", `${name}-${version}.tgz`, `oci://${registry.host}/charts`], { cwd });
      return { repository: `oci://${registry.host}/charts/${name}`, revision: version.replace("+", "_") };
    },
  };
  beforeAll(async () => void Object.assign(registry, await startRegistry()));
  afterAll(() => registry.stop?.());
  return registry;
}
