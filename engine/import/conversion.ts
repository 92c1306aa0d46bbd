import { dirname, posix, relative, resolve } from "node:path";
import type { Fields } from "../../functions/yaml/value.ts";
import { remoteOf } from "../../repositories/git/remote.ts";
import { ensure } from "../../support/collections.ts";
import { fault, type Problem, problem } from "../../support/problem.ts";
import { resource, type Sparse } from "../authoring/documents.ts";
import { asName, type Field, type Foreign } from "./sources.ts";

export const PORCH = "config.porch.kpt.dev";

/** Nephio's functions that ask its controllers for addresses and VLANs, which Topovar does not allocate. */
const SPECIALIZERS = ["nfdeploy-fn", "interface-fn", "dnn-fn", "nad-fn"];

export interface ClusterDraft {
  labels: Fields;
  spec: { [key: string]: Sparse };
}

/** The fleet that an import is putting together. */
export class Conversion {
  readonly all: readonly Foreign[];
  readonly clusters = new Map<string, ClusterDraft>();
  readonly topologies = new Map<string, Fields>();
  readonly classes = new Map<string, Fields>();
  readonly notes: Problem[] = [];
  readonly #outDir: string;
  /** One note serves for all. */
  #specializersAt: Field["origin"] | undefined;

  /** What each Cluster is called in the files that are imported. */
  readonly #clusterNames = new Map<string, string>();

  constructor(all: readonly Foreign[], outDir: string) {
    this.all = all;
    this.#outDir = outDir;
  }

  ofKind(group: string, kind: string): Foreign[] {
    return this.all.filter((each) => each.group === group && each.kind === kind);
  }

  cluster(name: string): ClusterDraft {
    const key = asName(name, /[^a-z0-9.]+/g);
    const first = ensure(this.#clusterNames, key, () => name);
    if (first !== name) throw fault(`"${first}" and "${name}" would both become the Cluster ${key}; rename one`);
    return ensure(this.clusters, key, () => ({ labels: {}, spec: {} }));
  }

  drop(field: Field, reason: string): undefined {
    this.notes.push(...field.drop(reason));
  }

  addTopology(name: string, workloads: readonly Sparse[]): void {
    if (workloads.length === 0) return;
    let unique = asName(name);
    for (let number = 2; this.topologies.has(unique); number++) unique = `${asName(name)}-${number}`;
    this.topologies.set(unique, resource("Topology", { name: unique }, { workloads }));
  }

  /** A Porch Repository's place in git. Credentials in its URL are left behind. */
  gitOf(
    name: string | undefined,
  ): { url: string; branch?: string; directory?: string; secretRef?: Sparse } | undefined {
    const git = this.ofKind(PORCH, "Repository")
      .find((each) => each.name === name)
      ?.spec.at("git");
    const written = git?.text("repo");
    if (!git || !written) return undefined;
    const { url, host, credentials } = remoteOf(written, dirname(git.origin.file));
    if (credentials.username)
      this.notes.push(problem("not carried over: the credentials in this URL", git.at("repo").origin));
    const secret = git.text("secretRef", "name");
    return {
      url: host === "" && !/^(?:\/|file:\/\/\/)/.test(written) ? relative(resolve(this.#outDir), url) : url,
      branch: git.text("branch"),
      directory: git.text("directory")?.replace(/^\/+|\/+$/g, "") || undefined,
      secretRef: secret && { name: secret },
    };
  }

  /** The blueprint for a package revision. Porch tags a published revision `<package>/v<number>`. */
  blueprintOf(upstream: Field, [repositoryKey, packageKey]: readonly [string, string]): Sparse {
    const git = this.gitOf(upstream.text(repositoryKey));
    if (!git) return undefined;
    const directory = posix.join(git.directory ?? "", upstream.text(packageKey) ?? "");
    const branch = git.branch ?? "main";
    const [revision, workspace] = [upstream.text("revision"), upstream.text("workspaceName")];
    const wanted = revision && revision !== "0" ? revision : (workspace ?? branch);
    const version = /^v?(\d+)$/.exec(wanted)?.[1];
    if (!version && ![branch, "main", "-1"].includes(wanted)) {
      this.notes.push(
        problem(
          `not carried over: no tag is known for "${wanted}", so the blueprint follows ${branch}`,
          upstream.origin,
        ),
      );
    }
    return {
      git: { repo: git.url, directory, ref: version ? `${directory}/v${version}` : branch, secretRef: git.secretRef },
    };
  }

  skipSpecializers({ origin }: Field): string[] {
    this.#specializersAt ??= origin;
    this.notes.push(
      problem(
        `not carried over: address and VLAN allocation; ${SPECIALIZERS.join(", ")} are skipped wherever a WorkloadCluster is injected`,
        this.#specializersAt,
      ),
    );
    return SPECIALIZERS;
  }
}

/** In Kubernetes an empty selector matches everything. */
export function selectorOf(selector: Field): Sparse {
  const [matchLabels, matchExpressions] = [
    selector.fields("matchLabels"),
    selector.items("matchExpressions").map((each) => each.fields()),
  ];
  if (Object.keys(matchLabels).length + matchExpressions.length === 0) return { all: true };
  return {
    matchLabels: Object.keys(matchLabels).length > 0 ? matchLabels : undefined,
    matchExpressions: matchExpressions.length > 0 ? matchExpressions : undefined,
  };
}
