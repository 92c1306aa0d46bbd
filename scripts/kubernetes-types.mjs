// Writes functions/kubernetes/types.json from the OpenAPI documents of the API server that the tests use.
import { writeFileSync } from "node:fs";
import { startApiServer } from "../test/support/servers.mjs";
import { installTools } from "../test/support/tools.mjs";

const SPECIAL = { Quantity: "quantity", IntOrString: "int-or-string", Time: "string", MicroTime: "string" };
const FORMATS = { byte: "base64", int32: "int32" };

installTools();
const server = await startApiServer();
const read = async (path) => JSON.parse(await server.kubectl(["get", "--raw", path]));
const [schemas, kinds, types] = [{}, {}, {}];

/** A type as text: a word, the name of one in `types`, or one of those after `[]` for a list or `{}` for a map. */
function typeOf(schema) {
  const reference = (schema.allOf?.[0] ?? schema).$ref?.split("/").at(-1);
  if (reference) return namedType(reference);
  if (schema.items) return `[]${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `{}${typeOf(schema.additionalProperties)}`;
  return FORMATS[schema.format] ?? (schema.type && schema.type !== "object" ? schema.type : "any");
}

function namedType(reference) {
  const { properties } = schemas[reference];
  const name = reference.split(".").slice(-3).join(".");
  if (!properties) return SPECIAL[reference.split(".").at(-1)] ?? "any";
  if (!(name in types)) {
    types[name] = "";
    types[name] = Object.entries(properties)
      .map(([field, schema]) => `${field}:${field === "status" && properties.apiVersion ? "any" : typeOf(schema)}`)
      .join(" ");
  }
  return name;
}

try {
  const { paths } = await read("/openapi/v3");
  for (const path of Object.keys(paths).filter((each) => /^api\/v1$|^apis\/.+\/v/.test(each))) {
    const own = (await read(`/openapi/v3/${path}`)).components.schemas;
    Object.assign(schemas, own);
    const { groupVersion, resources } = await read(`/${path}`);
    for (const { kind, namespaced } of resources.filter(({ name }) => !name.includes("/"))) {
      const isOfKind = (each) =>
        each.kind === kind && `${each.group}/${each.version}`.replace(/^\//, "") === groupVersion;
      const [reference] = Object.entries(own).find(([, each]) =>
        each["x-kubernetes-group-version-kind"]?.some(isOfKind),
      );
      kinds[`${groupVersion} ${kind}`] = `${namedType(reference)} ${namespaced ? "namespaced" : "cluster"}`;
    }
  }
  const { major, minor } = await read("/version");
  const sorted = (fields) => Object.fromEntries(Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1)));
  const credit = "Names and types from the Kubernetes API, by The Kubernetes Authors, under the Apache License 2.0.";
  const table = { credit, version: `${major}.${minor}`, kinds: sorted(kinds), types: sorted(types) };
  writeFileSync(new URL("../functions/kubernetes/types.json", import.meta.url), `${JSON.stringify(table, null, 2)}\n`);
} finally {
  await server.stop();
}
