import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parseBytes } from "../../functions/margo/quantity.ts";
import { CORPUS, describeCorpus } from "../support/corpus.ts";
import { folder } from "../support/files.ts";
import { cluster, renderFiles, topology, workload } from "../support/fleet.ts";
import { describeWith, sh } from "../support/programs.ts";
import { readAll } from "../support/yaml.ts";

const helm = {
  type: "helm",
  id: "on-helm",
  components: [
    {
      name: "db",
      properties: { repository: "oci://charts.example.com/db", revision: "1.0.0+a", wait: false, timeout: "5m" },
    },
    { name: "web", properties: { repository: "oci://charts.example.com/web", revision: "2.0.0" } },
  ],
};
const compose = {
  type: "compose",
  components: [{ name: "stack", properties: { repository: "oci://packages.example.com/stack", revision: "2.0.0" } }],
};
const APPLICATION = {
  apiVersion: "v1",
  id: "com-example-shop",
  metadata: { name: "Shop", version: "1" },
  deploymentProfiles: [helm, compose],
  parameters: {
    poll: {
      value: 30,
      targets: [
        { pointer: "poll.seconds", components: ["web", "db"] },
        { pointer: "POLL", components: ["stack"] },
      ],
    },
    note: { targets: [{ pointer: "note", components: ["web"] }] },
    host: { targets: [{ pointer: "host", components: ["web"] }] },
  },
  configuration: {
    sections: [
      {
        name: "All",
        settings: [
          { parameter: "poll", schema: "range" },
          { parameter: "note", schema: "optional" },
          { parameter: "host", schema: "host" },
        ],
      },
    ],
    schema: [
      { name: "range", dataType: "integer", minValue: 5 },
      { name: "optional", dataType: "string", minLength: 3, allowEmpty: true },
      { name: "host", dataType: "string", regexMatch: "^(a+)+$" },
    ],
  },
};

async function deploy(margo, fields = { inputs: { host: "a" } }, application = APPLICATION) {
  const rendered = await renderFiles({
    "app/margo.yaml": application,
    "app/chart/values.yaml": "a: {{ b }}",
    "fleet.yaml": [cluster("edge", {}, { margo }), topology(workload(fields))],
  });
  return { ...rendered, deployment: rendered.exitCode === 0 ? rendered.read("edge/margo/app.yaml")[0] : undefined };
}

describe("an ApplicationDeployment", () => {
  // Cluster repositories hold this id, and a new one would reinstall the application.
  const id = "81093236-8797-5689-9341-f1e524eb989c";

  it("is written in each format's own way", async () => {
    const early = (await deploy({})).deployment;
    expect(early).toMatchObject({
      apiVersion: "application.margo.org/v1alpha1",
      metadata: { name: "app", annotations: { id, applicationId: "com-example-shop" } },
    });
    expect(early.spec.deploymentProfile).toMatchObject({
      type: "helm.v3",
      components: [{ name: "db", properties: { wait: "false" } }, { name: "web" }],
    });
    expect(early.spec.parameters).toEqual({
      poll: { value: "30", targets: [{ pointer: "poll.seconds", components: ["web", "db"] }] },
      host: { value: "a", targets: [{ pointer: "host", components: ["web"] }] },
    });

    const typed = (await deploy({ format: "margo.deployment/v1", profiles: ["compose"] }, {})).deployment;
    expect(typed).toMatchObject({
      kind: "ApplicationDeployment",
      metadata: { id, applicationId: "com-example-shop" },
      spec: { deploymentProfile: { type: "docker-compose" } },
    });
    expect(typed.spec.parameters).toEqual({
      poll: { value: 30, targets: [{ pointer: "ENV.POLL", components: ["stack"] }] },
    });

    const current = (await deploy({ format: "v1-rc3" })).deployment;
    expect(Object.keys(current)).toEqual(["id", "metadata", "spec"]);
    expect(current).toMatchObject({ id, metadata: { deviceId: "edge" }, spec: { applicationId: "com-example-shop" } });
    expect(current.spec.deploymentProfile.components[0].properties).toMatchObject({ wait: false, timeout: "5m0s" });
  });

  it("has, in v1-rc3, the declared type of a Helm value, unless Helm would print that as a float", async () => {
    const given = [
      ["boolean", "false", false],
      ["integer", 999_999, 999_999],
      ["integer", 1_000_000, "1000000"],
      ["double", 0.5, 0.5],
      ["double", -2e6, "-2000000"],
      ["array[integer]", [1, 3e6], [1, "3000000"]],
      ["string", true, "true"],
    ];
    const targets = (name) => [{ pointer: name, components: ["web", "stack"] }];
    const application = {
      ...APPLICATION,
      parameters: {
        ...Object.fromEntries(given.map(([, value], at) => [`p${at}`, { value, targets: targets(`p${at}`) }])),
        typedDefault: { value: false, targets: targets("typedDefault") },
      },
      configuration: {
        sections: [{ settings: given.map((_, at) => ({ parameter: `p${at}`, schema: `s${at}` })) }],
        schema: given.map(([dataType], at) => ({ name: `s${at}`, dataType })),
      },
    };
    const valuesOn = async (type) =>
      Object.values(
        (await deploy({ format: "v1-rc3", profiles: [type] }, {}, application)).deployment.spec.parameters,
      ).map(({ value }) => value);
    expect(await valuesOn("helm")).toEqual([...given.map(([, , written]) => written), false]);
    expect((await valuesOn("compose")).flat().filter((value) => typeof value !== "string")).toEqual([]);
  });

  it("reads a margo.yaml that mixes dialects", async () => {
    const text = `apiVersion: margo/v1alpha1
metadata: {id: mixed, name: Mixed, version: 1.0}
deploymentProfiles:
  - type: docker-compose
    components: [{name: c, properties: {packageLocation: "https://example.com/c.tgz", revision: 1.10}}]
    requiredResources: {memory: 1Gi}
parameters:
  a: {value: 1.10, targets: [{pointer: ENV.A, components: [c]}]}`;
    const { spec } = (await deploy({ format: "v1-rc3", profiles: ["compose"] }, {}, text)).deployment;
    expect(spec.deploymentProfile).toMatchObject({
      type: "compose",
      components: [{ properties: { revision: "1.10" } }],
      deviceConstraints: { capacityRequirements: { memory: "1Gi" } },
    });
    expect(spec.parameters.a).toEqual({ value: "1.10", targets: [{ pointer: "A", components: ["c"] }] });
  });

  it("omits a blank optional value, and takes the workload's settings", async () => {
    const margo = {
      profile: "compose",
      id: "00000000-0000-4000-8000-000000000000",
      name: "n-{{cluster.name}}",
      namespace: "apps",
    };
    expect((await deploy({}, { inputs: { host: "a", note: "" } })).deployment.spec.parameters).not.toHaveProperty(
      "note",
    );
    const { metadata, spec } = (await deploy({ profiles: ["helm", "compose"] }, { margo })).deployment;
    expect([metadata, spec.deploymentProfile.type]).toMatchObject([
      { name: "n-edge", namespace: "apps", annotations: { id: margo.id } },
      "docker-compose",
    ]);
  });

  it.each([
    [{}, /input "host" has no value/],
    [{ inputs: { host: "a", poll: 1 } }, /"poll" is 1, but must be at least 5/],
    [{ inputs: { host: "a", note: "x" } }, /at least 3 characters/],
    [{ inputs: { host: `${"a".repeat(5000)}!` } }, /must match/],
    [
      { inputs: { host: "a" }, margo: { profile: "compose" } },
      /no deployment profile fits \(compose: the cluster runs only helm\)/,
    ],
    [{ inputs: { host: "a" }, margo: { profile: "hlem" } }, /did you mean "helm"/],
  ])("is refused for workload %#", async (fields, message) => {
    expect(await deploy({}, fields)).toMatchObject({ exitCode: 2, messages: expect.stringMatching(message) });
  });

  it("names the line of a target without a component", async () => {
    const parameters = { a: { targets: [{ pointer: "a", components: ["wbe"] }] } };
    const { messages } = await deploy({}, {}, { ...APPLICATION, configuration: undefined, parameters });
    expect(messages).toMatch(
      /margo.yaml:\d+: parameters.a.targets\[0\].components: there is no component "wbe"; did you mean "web"/,
    );
  });
});

describe("device constraints", () => {
  const capabilities = {
    properties: {
      vendor: "v",
      cpus: [
        { cores: 8, architecture: "arm64" },
        { cores: 2, architecture: "amd64" },
      ],
      memory: "1.5Gi",
      peripherals: [
        { type: "gpu", manufacturer: "A" },
        { type: "display", manufacturer: "B" },
      ],
    },
    labels: { zones: ["x", "y"], rack: 4 },
  };
  const property = (...matchExpressions) => ({ propertySelector: { matchExpressions } });
  const label = (key, operator, values) => ({ labelSelector: { matchExpressions: [{ key, operator, values }] } });
  const part = (operator, type, manufacturer) =>
    property({
      key: "/peripherals",
      operator,
      itemSelector: {
        matchExpressions: [
          { key: "/type", operator: "In", values: [type] },
          { key: "/manufacturer", operator: "In", values: [manufacturer] },
        ],
      },
    });

  it.each([
    [{ capacityRequirements: { memory: "1536Mi", cpu: { cores: 8 } } }, true],
    [{ capacityRequirements: { memory: "1537Mi" } }, false],
    [{ capacityRequirements: { cpu: { cores: 4, architectures: ["amd64"] } } }, false],
    [{ capacityRequirements: { storage: "1Gi" } }, false],
    [{ eligibilityRules: [part("ContainsAll", "gpu", "A")] }, true],
    [{ eligibilityRules: [part("ContainsAll", "gpu", "B")] }, false],
    [{ eligibilityRules: [part("ContainsAny", "gpu", "C")] }, true],
    [{ eligibilityRules: [label("zones", "In", ["y"])] }, true],
    [{ eligibilityRules: [label("absent", "NotIn", ["y"])] }, false],
    [{ eligibilityRules: [label("rack", "Gt", [4]), label("rack", "Lt", [5])] }, true],
    [
      { eligibilityRules: [{ ...label("rack", "Exists"), ...property({ key: "/vendor", operator: "DoesNotExist" }) }] },
      false,
    ],
  ])("%j are met: %s", async (deviceConstraints, isMet) => {
    const application = { ...APPLICATION, deploymentProfiles: [{ ...helm, deviceConstraints }, compose] };
    const { deployment } = await deploy({ profiles: ["helm", "compose"], capabilities }, undefined, application);
    expect(deployment.spec.deploymentProfile.type).toBe(isMet ? "helm.v3" : "docker-compose");
  });

  it("say why no profile fits", async () => {
    const application = {
      ...APPLICATION,
      deploymentProfiles: [{ ...helm, deviceConstraints: { capacityRequirements: { memory: "2Gi" } } }, compose],
    };
    expect((await deploy({ capabilities }, undefined, application)).messages).toMatch(
      /on-helm: it needs 2Gi of memory, and the device has 1.5Gi; compose: the cluster runs only helm/,
    );
    expect(["59 Gi", "64.0 GB", "lots"].map(parseBytes)).toEqual([59 * 2 ** 30, 64e9, undefined]);
  });
});

describeWith(["helm"], "margo-to-flux", () => {
  const toFlux = (application, name = "app") =>
    renderFiles({
      "app/margo.yaml": application,
      "fleet.yaml": [
        cluster("edge"),
        topology(
          workload({
            name,
            inputs: application.parameters.host && { host: "a" },
            functions: { after: [{ image: "margo-to-flux" }] },
          }),
        ),
      ],
    });
  const releases = ({ files }) =>
    Object.values(files)
      .flatMap((text) => readAll(text))
      .filter(({ kind }) => kind === "HelmRelease");
  const setting = (pairs) => ({
    ...APPLICATION,
    configuration: undefined,
    parameters: Object.fromEntries(
      pairs.map(([pointer, value], at) => [`p${at}`, { value, targets: [{ pointer, components: ["web"] }] }]),
    ),
  });

  it("carries over order, wait and timeout", async () => {
    const rendered = await toFlux(APPLICATION);
    expect(releases(rendered).map(({ spec }) => spec)).toMatchObject([
      {
        releaseName: "app-db",
        targetNamespace: "app",
        timeout: "5m",
        install: { disableWait: true },
        upgrade: { disableWait: true },
        values: { poll: { seconds: 30 } },
      },
      { chartRef: { kind: "OCIRepository", name: "app-web" }, dependsOn: [{ name: "app-db" }] },
    ]);
    expect(rendered.read("edge/kubernetes/app/flux-app-db.yaml")[0].spec).toMatchObject({
      url: "oci://charts.example.com/db",
      ref: { tag: "1.0.0_a" },
    });
  });

  it("brings a large whole number to a chart intact", async () => {
    const numbers = ["999999", "10000000", "-1000000", "123456789012"];
    const [, { spec }] = releases(await toFlux(setting(numbers.map((text, at) => [`n[${at}]`, text]))));
    const chart = folder({
      "Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n",
      "templates/v.yaml": 'printed: "{{ range .Values.n }}{{ . }} {{ end }}"\n',
      "values.yaml": spec.values,
    });
    expect(sh("helm", ["template", chart])).toContain(`"${numbers.join(" ")} "`);
  });

  it.each(["1d", "300"])("refuses the timeout %s, as Flux would", async (timeout) => {
    const application = JSON.parse(JSON.stringify(APPLICATION).replace('"5m"', `"${timeout}"`));
    expect(await toFlux(application)).toMatchObject({
      exitCode: 2,
      messages: expect.stringMatching(/Flux takes a duration/),
    });
  });

  it.each([
    ["", /this file is empty/],
    [
      JSON.stringify({
        ...APPLICATION,
        deploymentProfiles: [{ ...APPLICATION.deploymentProfiles[0], type: "HELM" }, ...APPLICATION.deploymentProfiles],
      }),
      /did you mean "helm"/,
    ],
  ])("is not reached from a margo.yaml that says nothing, or misspells a type %#", async (text, message) => {
    const rendered = await renderFiles({
      "app/margo.yaml": text,
      "fleet.yaml": [cluster("edge"), topology(workload())],
    });
    expect(rendered).toMatchObject({ exitCode: 2, messages: expect.stringMatching(message) });
  });

  it("gives the values that helm --set does", async () => {
    const texts = [
      "12",
      "-3",
      "+4",
      "0",
      "007",
      "-007",
      "1.5",
      "1e3",
      "TRUE",
      "no",
      "a b",
      "a=b",
      "99999999999999999999",
      "1_000",
    ];
    const pairs = [
      ...texts.map((text, at) => [`typed.v${at}`, text]),
      ["dots.a\\.b/c", "x"],
      ["list[2].name", "y"],
      ["list[0]", "z"],
      ["grid[0][1]", "1"],
      ["odd\\[0\\]\\=\\,", "w"],
    ];
    const chart = folder({
      "Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n",
      "templates/v.yaml": "values: {{ toJson .Values }}\n",
    });
    const fromSet = sh("helm", [
      "template",
      chart,
      ...pairs.flatMap(([pointer, value]) => ["--set", `${pointer}=${value}`]),
    ]);
    const { values } = releases(await toFlux(setting(pairs)))[1].spec;
    expect(values).toEqual(readAll(fromSet)[0].values);
    expect(sh("helm", ["template", chart, "--values", "-"], { input: JSON.stringify(values) })).toBe(fromSet);
  });

  it("refuses pointers that overlap, and keeps names short and distinct", async () => {
    expect(
      (
        await toFlux(
          setting([
            ["a", "1"],
            ["a.b", "2"],
          ]),
        )
      ).messages,
    ).toMatch(/pointer "a.b" of parameter p1 overlaps/);
    const named = async (name, component) => {
      const deploymentProfiles = [{ type: "helm", components: [{ ...helm.components[1], name: component }] }];
      return releases(await toFlux({ ...setting([]), deploymentProfiles }, name))[0].metadata.name;
    };
    const names = [
      await named("a-b", "c"),
      await named("a", "b-c"),
      await named("a", `${"x".repeat(60)}1`),
      await named("a", `${"x".repeat(60)}2`),
    ];
    expect([new Set(names).size, Math.max(...names.map(({ length }) => length))]).toEqual([4, 53]);
  });
});

describeCorpus("the Margo specification's examples", () => {
  const text = (path) => readFileSync(join(CORPUS, "margo", path), "utf8");
  const descriptions = {
    "spec-2024": "margo-digitron.yaml",
    "spec-current/valid": "ApplicationDescription-digitron.yaml",
  };

  it.each(Object.keys(descriptions).flatMap((dialect) => ["helm", "compose"].map((type) => [dialect, type])))(
    "%s, %s",
    async (dialect, type) => {
      const [expected] = readAll(text(`${dialect}/ApplicationDeployment-${type}.yaml`));
      const { name, namespace, annotations } = expected.metadata;
      const inputs = Object.fromEntries(
        Object.entries(expected.spec.parameters).map(([key, { value }]) => [key, value]),
      );
      const device = { profiles: [type], ...(dialect !== "spec-2024" && { format: "v1-rc3", deviceId: "edge-01" }) };
      if (dialect !== "spec-2024" && type === "compose")
        for (const key of ["wait", "timeout"]) delete expected.spec.deploymentProfile.components[0].properties[key];
      const { deployment } = await deploy(
        device,
        { inputs, margo: { name, namespace, id: expected.id ?? annotations.id } },
        text(`${dialect}/${descriptions[dialect]}`),
      );
      // The example writes these numbers as text, which Margo's reference agent would hand to Helm as text.
      if (dialect !== "spec-2024" && type === "helm")
        for (const key of ["pollFrequency", "cpuLimit", "memoryLimit"])
          expected.spec.parameters[key].value = Number(inputs[key]);
      expect(deployment).toEqual(expected);
    },
  );

  it.each([
    [
      "spec-current/valid/DeviceCapabilities-host.json",
      "spec-current/valid/ApplicationDescription-digitron.yaml",
      /has no value/,
    ],
    ["spec-2024/DeviceCapability.json", "spec-current/valid/ApplicationDescription-digitron.yaml", /has no value/],
    [
      "spec-current/valid/DeviceCapabilities-host.json",
      "spec-intermediate/valid-ApplicationDescription-requiredResources.yaml",
      /it needs \/peripherals ContainsAll \[\/type In \[display\]\]/,
    ],
    [
      "spec-current/valid/DeviceCapabilities-gateway-nonhosting.json",
      "spec-current/valid/ApplicationDescription-digitron.yaml",
      /it needs a CPU with 1.5 amd64 cores/,
    ],
    [
      "spec-2024/DeviceCapability.json",
      "spec-intermediate/invalid-ApplicationDescription-bad-kind.yaml",
      /margo.yaml:5: kind/,
    ],
  ])("%s with %s", async (device, application, message) => {
    expect((await deploy({ capabilities: JSON.parse(text(device)) }, {}, text(application))).messages).toMatch(message);
  });
});
