import { readdirSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, expect, it } from "vitest";
import { customKindsOf } from "../../functions/kubernetes/custom-kinds.ts";
import { flawsOf } from "../../functions/kubernetes/validate.ts";
import { parseDocuments } from "../../functions/yaml/parse.ts";
import { toNode, toValue } from "../../functions/yaml/value.ts";
import { CORPUS, describeCorpus } from "../support/corpus.ts";
import { folder, readTree } from "../support/files.ts";
import { renderFiles } from "../support/fleet.ts";
import { describeWith, eventually, ROOT, sh } from "../support/programs.ts";
import { startApiServer } from "../support/servers.mjs";

function objectsIn(files) {
  const parsed = (text, file) => {
    try {
      return Array.from(parseDocuments(text, file), ({ node }) => JSON.parse(JSON.stringify(toValue(node))));
    } catch {
      return [];
    }
  };
  const all = Object.entries(files).flatMap(([file, text]) => (/\.ya?ml$/.test(file) ? parsed(text, file) : []));
  const objects = all.flatMap((each) => each?.items ?? each).filter((each) => each?.apiVersion && each.metadata?.name);
  return [...new Map(objects.map((each) => [JSON.stringify(each), each])).values()];
}

function pathsIn(value, path = []) {
  const inner = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return [path, ...inner.flatMap(([key, each]) => pathsIn(each, [...path, key]))];
}

describeWith(["kube-apiserver", "etcd", "kubectl", "flux"], "validation beside a real API server", () => {
  let server;
  beforeAll(async () => {
    server = await startApiServer();
  });
  afterAll(() => server?.stop());

  const call = (path, method = "GET", body = undefined) =>
    new Promise((resolve, reject) => {
      const headers = { Authorization: "Bearer admin-token", "Content-Type": "application/json" };
      request(
        { host: "127.0.0.1", port: server.port, path, method, headers, rejectUnauthorized: false },
        async (answer) => resolve({ code: answer.statusCode, body: await json(answer).catch(() => ({})) }),
      )
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
  const installed = [];
  const discovered = new Map();
  /** The server's answer to a dry run, or undefined for a kind that it does not serve. */
  async function answerTo(object) {
    const api = `/${object.apiVersion.includes("/") ? "apis" : "api"}/${object.apiVersion}`;
    if (!discovered.has(api)) discovered.set(api, (await call(api)).body.resources ?? []);
    const resource = discovered.get(api).find(({ kind, name }) => kind === object.kind && !name.includes("/"));
    if (!resource) return undefined;
    const namespace = resource.namespaced ? "default" : undefined;
    const path = `${api}${namespace ? "/namespaces/default" : ""}/${resource.name}?dryRun=All`;
    return call(path, "POST", { ...object, metadata: { ...object.metadata, namespace, resourceVersion: undefined } });
  }

  /** Compares the verdicts on each object, and on copies in which one field has a value of another type. */
  async function compare(objects, mutations) {
    const definitions = objects.filter(
      ({ kind, spec }) => kind === "CustomResourceDefinition" && spec?.versions?.[0]?.schema,
    );
    for (const each of definitions)
      if ((await call("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "POST", each)).code === 201)
        installed.push(toNode(each));
    await eventually(() => server.kubectl(["wait", "--for=condition=Established", "crd", "--all"]));
    discovered.clear();
    const customKinds = customKindsOf(() => installed);
    const errorsOf = (object) =>
      flawsOf(toNode(object), customKinds).flaws.filter(({ severity }) => severity === "error");

    const [valid, disagreements] = [[], []];
    for (const object of objects) {
      if ((await answerTo(object))?.code !== 201) continue;
      disagreements.push(...errorsOf(object));
      if (object.kind !== "CustomResourceDefinition") valid.push(object);
    }
    let caught = 0;
    for (const [object, rank, value] of fc.sample(
      fc.tuple(fc.constantFrom(...valid), fc.nat(), fc.constantFrom(7, 1.5, "text", true, ["x"], { a: "b" })),
      { seed: 5, numRuns: mutations, unbiased: true },
    )) {
      const paths = pathsIn(object).filter(
        ([first, second]) =>
          first &&
          !["apiVersion", "kind", "status"].includes(first) &&
          (first !== "metadata" || /labels|annotations/.test(second)),
      );
      const path = paths[rank % paths.length];
      if (!path) continue;
      const changed = structuredClone(object);
      path.slice(0, -1).reduce((holder, key) => holder[key], changed)[path.at(-1)] = value;
      const [{ code, body }, isRefused] = [await answerTo(changed), errorsOf(changed).length > 0];
      const isWrongType = /cannot unmarshal|must be of type|quantities must match/.test(body.message);
      if (isRefused) caught++;
      if (isRefused ? code === 201 : isWrongType)
        disagreements.push({ kind: object.kind, path: path.join("."), value, code, message: body.message });
    }
    console.log(`${valid.length} valid objects; ${caught} of ${mutations} changed copies refused`);
    expect(disagreements).toEqual([]);
    expect(caught).toBeGreaterThan(mutations / 2);
  }

  it("agrees on Flux's manifests and the example fleet", async () => {
    const { files } = await renderFiles(join(ROOT, "examples/us-west"));
    await compare(objectsIn({ ...files, "flux.yaml": sh("flux", ["install", "--export"]) }), 400);
  });

  describeCorpus("on public manifests", () => {
    it("refuses no valid object, and misses no wrong type", async () => {
      const unpacked = folder();
      const archive = readdirSync(join(CORPUS, "estate")).findLast((name) => name.endsWith(".tar.gz"));
      sh("tar", ["-xf", join(CORPUS, "estate", archive), "-C", unpacked]);
      await compare(objectsIn({ ...readTree(CORPUS), ...readTree(unpacked) }), 2000);
    }, 600_000);
  });
});
