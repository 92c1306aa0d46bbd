import fc from "fast-check";
import { expect, it } from "vitest";
import { folder } from "../support/files.ts";
import { blueprint, cluster, object, renderFiles, topology, workload } from "../support/fleet.ts";
import { describeWith, run } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

/** Undefined if kustomize refuses. */
async function built(files, fields = {}) {
  const root = folder({ ...files, "kustomization.yaml": { resources: Object.keys(files), ...fields } });
  const { code, stdout } = await run("kustomize", ["build", root]);
  return code === 0
    ? readAll(stdout).sort((a, b) => (a.kind + a.metadata.name).localeCompare(b.kind + b.metadata.name))
    : undefined;
}

async function published(files, mutators) {
  const rendered = await renderFiles({
    ...blueprint(files, { mutators }),
    "fleet.yaml": [cluster("a"), topology(workload())],
  });
  expect(rendered.messages).not.toMatch(/^error/);
  return Object.fromEntries(
    Object.entries(rendered.files).flatMap(([path, text]) =>
      path.endsWith("Kptfile") ? [] : [[path.split("/").at(-1), text]],
    ),
  );
}

describeWith(["kustomize"], "beside kustomize", () => {
  // In a value, "¶" is a line break with any indentation, and "→" one that is indented past the key.
  const VALUES = [
    `'{¶"type": "bridge",¶"a": [1, 2]¶}'`,
    `"one¶two¶¶three"`,
    `"one \\¶two"`,
    "{¶a: 1,¶b: [¶x¶]¶}",
    "[¶a, # why¶'b¶c'¶]",
    "[one¶two, three]",
    `"🚀 \\\\ud83d"`,
    `"it\\'s"`,
    `"a\\/b \\x41 \\u00e9 \\_"`,
    `"a"# touching`,
    "[a]# touching",
    "[a, b,]",
    `{"a":"b"}`,
    "{a: , b}",
    "one→two",
    "|→text→  more",
    ">-→one→two",
    "|+→kept\n",
    "!!str 12",
    "!!binary aGk=",
    "~",
    "''",
    "a\tb",
    "\tafter-tab",
    "é✓",
    "'it''s'",
    "a#b",
    "-dash",
    "http://x:80/y",
  ];
  const document = fc
    .tuple(
      fc.array(fc.constantFrom(...VALUES), { minLength: 1, maxLength: 4 }),
      fc.integer({ min: 1, max: 4 }),
      fc.array(fc.nat(8), { minLength: 8, maxLength: 8 }),
      fc.constantFrom("", "  base: &base {a: 1}\n  one:\n    <<: *base\n  two:\n    !!merge <<: *base\n    b: 2\n"),
    )
    .map(([values, step, indents, merges]) => {
      let breaks = 0;
      const indent = " ".repeat(2 + step);
      const lines = values.map(
        (value, at) =>
          `${indent}k${at}: ${value.replace(/¶/g, () => `\n${" ".repeat(indents[breaks++ % 8])}`).replace(/→/g, `\n${indent}  `)}\n`,
      );
      return `spec:\n${merges}  inner:\n${lines.join("")}`;
    });
  const file = fc.array(
    fc.tuple(document, fc.constantFrom("", "---\n", "--- # next\n", "null\n---\n", "---\n---\n", "# note\n---\n")),
    { minLength: 1, maxLength: 3 },
  );

  it("reads every generated layout that it reads, and writes what it reads alike", async () => {
    const texts = fc
      .sample(file, { seed: 9, numRuns: 150 })
      .map((documents, number) =>
        documents
          .map(
            ([body, before], at) =>
              `${before}apiVersion: example.com/v1\nkind: Sample\nmetadata:\n  name: s${number}-${at}\n${body}`,
          )
          .join("---\n"),
      );
    let read = 0;
    for (const text of texts) {
      const expected = await built({ "s.yaml": text }, { commonAnnotations: { a: "b" } });
      if (!expected) continue;
      read++;
      const files = await published({ "s.yaml": text }, [{ image: "set-annotations", configMap: { a: "b" } }]).catch(
        (error) => expect.fail(`${error.message}\n${text}`),
      );
      expect(await built(files), text).toEqual(expected);
    }
    expect(read).toBeGreaterThan(100);
  }, 300_000);

  it("reads JSON's escapes once they are published", async () => {
    const json =
      '{\n\t"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"},\n\t"data": {"a": "\\ud83d\\ude80 \\\\ud83d \\/ \u2028"}\n}';
    expect(await built(await published({ "c.json": json }))).toEqual([JSON.parse(json)]);
  });

  it.each([
    ["9000: default/web:80\n  true: a\n  1.10: b\n", { 9000: "default/web:80", true: "a", "1.10": "b" }],
    ["a: [--url=http://x/y?z=1, {80: b}]\n", { a: ["--url=http://x/y?z=1", { 80: "b" }] }],
    ["a:\n  -\tb\n\t\n\t# why\n  c: d\n", { a: ["b"], c: "d" }],
    ["a: [b,# why\n    c]\n---\n{}\n---\n\ufeff# joined\n", { a: ["b", "c"] }],
  ])("can build %j once it is published", async (body, spec) => {
    const text = `apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: s}\nspec:\n  ${body}`;
    for (const name of ["s.yaml", "s.yaml.hbs"])
      expect(await built(await published({ [name]: text }))).toMatchObject([{ spec }]);
  });

  const of = (apiVersion, kind, name, fields, namespace) => ({
    ...object(kind, name, fields, { namespace }),
    apiVersion,
  });
  const hook = {
    webhooks: [
      { name: "a.example.com", clientConfig: { service: { name: "gate", namespace: "old" } } },
      { name: "b.example.com", clientConfig: { service: { name: "other", namespace: "elsewhere" } } },
    ],
  };
  const binding = {
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "reader" },
    subjects: [{ kind: "ServiceAccount", name: "robot", namespace: "old" }],
  };
  const annotations = {
    "nginx.ingress.kubernetes.io/auth-secret": "login",
    "nginx.ingress.kubernetes.io/fastcgi-params-configmap": "settings",
  };
  const OBJECTS = [
    ...[
      ["Service", "gate"],
      ["Secret", "login"],
      ["ConfigMap", "settings"],
      ["ServiceAccount", "robot"],
    ].map(([kind, name]) => of("v1", kind, name, {}, "old")),
    of("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "v", hook),
    of("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "m", structuredClone(hook)),
    of("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "policy", {}),
    of("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "b", { spec: { policyName: "policy" } }),
    of("rbac.authorization.k8s.io/v1", "ClusterRole", "reader", {
      rules: [{ resources: ["persistentvolumes"], resourceNames: ["disk"] }],
    }),
    of("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "all", binding),
    of("rbac.authorization.k8s.io/v1", "RoleBinding", "one", structuredClone(binding), "old"),
    of("v1", "PersistentVolume", "disk", { spec: { storageClassName: "fast", azureFile: { secretName: "login" } } }),
    of("storage.k8s.io/v1", "StorageClass", "fast", { parameters: { adminSecretName: "login" } }),
    {
      ...of("networking.k8s.io/v1", "Ingress", "web", {}),
      metadata: { name: "web", namespace: "old", annotations },
    },
    of(
      "serving.knative.dev/v1",
      "Service",
      "lazy",
      { spec: { template: { spec: { containers: [{ env: [{ valueFrom: { secretKeyRef: { name: "login" } } }] }] } } } },
      "old",
    ),
    of("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "size", {}, "old"),
  ];

  it.each([
    [
      { namespace: "new" },
      { image: "set-namespace:v0.4.1", configMap: { namespace: "new" } },
      OBJECTS.filter(({ kind }) => !kind.startsWith("ValidatingAdmissionPolicy")),
    ],
    [
      { namespace: "new" },
      { image: "set-namespace:v0.1", configMap: { namespace: "new" } },
      [of("example.com/v1", "Widget", "w", {})],
    ],
    [
      { namespace: "new" },
      { image: "set-namespace", configMap: { namespace: "new" } },
      [
        of("v1", "ServiceAccount", "robot", {}),
        of("rbac.authorization.k8s.io/v1", "RoleBinding", "one", structuredClone(binding)),
      ],
    ],
    [{ namePrefix: "x-" }, { image: "ensure-name-substring", configMap: { prepend: "x-" } }, OBJECTS],
  ])("follows the same references for %j", async (fields, entry, objects) => {
    expect(await built(await published({ "all.yaml": objects }, [entry]))).toEqual(
      await built({ "all.yaml": objects }, fields),
    );
  });
});
