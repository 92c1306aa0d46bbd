import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv/dist/2020.js";
import { expect } from "vitest";
import { CORPUS } from "./setup.ts";
import { readAll } from "./yaml.ts";

const FILE = join(CORPUS, "margo/api/openapi/workload-management-api-1.0.0-rc.3.yaml");
/** Margo's prose has these, for every call. Its OpenAPI lists none of them. */
const OF_HTTP = [405, 413, 429, 503];

const api = existsSync(FILE) ? mended(readAll(readFileSync(FILE, "utf8"))[0]) : undefined;
const ajv = api && new Ajv({ strict: false, validateFormats: false }).addSchema(api, "margo");

/** The OpenAPI demands keys such as `bundle.digest` and `annotations`, and so rejects Margo's own examples. */
function mended(document) {
  const {
    UnsignedAppStateManifest: manifest,
    DeploymentBundleRef: bundle,
    appDeploymentMetadata: metadata,
  } = document.components.schemas;
  bundle.required = manifest.required.flatMap((key) => /^bundle\.(.*)/.exec(key)?.[1] ?? []);
  manifest.required = manifest.required.filter((key) => !key.includes("."));
  metadata.required = metadata.required.filter((key) => key !== "annotations");
  return document;
}

/** Without the public corpus it checks nothing, and the global setup says so. */
export function expectSchema(name, value) {
  if (!api) return;
  ajv.validate(`margo#/components/schemas/${name}`, value);
  expect(ajv.errors, name).toBeNull();
}

/** Checks an answer's status, headers, type and body against what the OpenAPI has for that call. */
export function expectAsSpecified(method, path, { status, headers, body }) {
  if (!api) return;
  const patternOf = (template) => new RegExp(`^${template.replace("{deviceId}", ".+").replace(/\{\w+\}/g, "[^/]+")}$`);
  const [, calls] =
    Object.entries(api.paths).find(
      ([template, each]) => patternOf(template).test(path) && each[method.toLowerCase()],
    ) ?? [];
  if (status >= 400) {
    expect(headers["content-type"]).toBe("application/problem+json");
    expectSchema("ProblemDetail", JSON.parse(body));
  }
  // The prose also lets a deployment be answered with 304.
  if (!calls || OF_HTTP.includes(status) || (status === 304 && path.includes("sha256"))) return;
  const specified = calls[method.toLowerCase()].responses[status];
  expect(specified, `${method} ${path} ${status}`).toBeDefined();
  for (const name of Object.keys(specified.headers ?? {})) expect(headers).toHaveProperty(name.toLowerCase());
  if (!specified.content) return expect(body).toHaveLength(0);
  expect(Object.keys(specified.content)).toContain(headers["content-type"]);
  const name = specified.content[headers["content-type"]].schema.$ref?.split("/").at(-1);
  if (name) expectSchema(name, JSON.parse(body));
  if (headers["content-type"] === "application/yaml") expectSchema("appDeploymentManifest", readAll(String(body))[0]);
}
