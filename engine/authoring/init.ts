import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { GitRunner } from "../../repositories/git/git.ts";
import { ensureBareRepository } from "../../repositories/git/local.ts";
import { fault } from "../../support/problem.ts";
import { editorSchema } from "../../topology/schema/json-schema.ts";
import { shipped } from "./installation.ts";

const SCHEMA = ".schema/topovar.json";
const REPOSITORIES = ".repositories";
const BLUEPRINT = "blueprints/web-service";
const MODELINE = `# yaml-language-server: $schema=${SCHEMA}\n`;

const CLUSTERS = [
  { name: "edge-1", region: "west", cores: 8 },
  { name: "edge-2", region: "west", cores: 16 },
  { name: "edge-3", region: "east", cores: 8 },
];

const TOPOLOGY = `apiVersion: topovar.dev/v1alpha1
kind: Topology
metadata:
  name: main
spec:
  workloads:
    - name: hello
      blueprint: {path: ${BLUEPRINT}}
      clusters: {all: true}
      inputs:
        hostname: "hello.{{cluster.name}}.example.com"
      computed:
        replicas: max(1, cluster.facts.cores / 8)
`;

function clusterText({ name, region, cores }: (typeof CLUSTERS)[number]): string {
  return `apiVersion: topovar.dev/v1alpha1
kind: Cluster
metadata:
  name: ${name}
  labels: {region: ${region}}
spec:
  repository:
    url: ${REPOSITORIES}/${name}.git # a stand-in: put the cluster's own git URL here
  facts: {cores: ${cores}}
`;
}

/** Writes a small fleet that publishes as it stands, to repositories beside it. Returns what it wrote. */
export async function init(directory: string): Promise<string[]> {
  const files = {
    "topology.yaml": MODELINE + TOPOLOGY,
    "clusters.yaml": MODELINE + CLUSTERS.map(clusterText).join("---\n"),
    [SCHEMA]: `${JSON.stringify(editorSchema(), null, 2)}\n`,
    [`${REPOSITORIES}/.gitignore`]: "*\n",
  };
  const written = [...Object.keys(files), BLUEPRINT];
  const taken = written.find((path) => existsSync(join(directory, path)));
  if (taken)
    throw fault("this already exists, and init overwrites nothing; name another folder", {
      file: join(directory, taken),
    });
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }
  cpSync(shipped(BLUEPRINT), join(directory, BLUEPRINT), { recursive: true });
  const git = new GitRunner();
  const repositories = CLUSTERS.map(({ name }) => resolve(directory, REPOSITORIES, `${name}.git`));
  await Promise.all(repositories.map((path) => ensureBareRepository(git, path, "main"))).finally(() => git.close());
  return written;
}
