import type { KubeConfig } from "@kubernetes/client-node";
import pLimit from "p-limit";
import * as z from "zod";
import { parseNode } from "../../functions/yaml/parse.ts";
import { toValue } from "../../functions/yaml/value.ts";
import { fault } from "../../support/problem.ts";
import type { Observation, Unknown } from "../../topology/decide/health.ts";
import type { HealthSpec } from "../../topology/schema/cluster.ts";
import type { Cluster } from "../../topology/schema/resources.ts";
import { Api, newKubeConfig, resourcePath } from "../kubernetes/api.ts";
import { AGENT_KINDS } from "./agents.ts";

const CONCURRENCY = 32;
const TIMEOUT_MS = 10_000;

/** Says what a cluster runs, and how it is doing. Undefined while it is silent. */
export type HealthSource = (cluster: Cluster) => Promise<Observation | Unknown | undefined>;

/** For a site that cannot be reached, and writes `status.report` itself. */
async function reportedHealth({ report }: Cluster): Promise<Observation | undefined> {
  return (
    report && {
      commit: report.commit,
      healthy: report.healthy,
      since: report.time ? Date.parse(report.time) : undefined,
    }
  );
}

/** Finds the way into a cluster. Undefined if the spec offers none that this process can use. */
export type KubeConfigFor = (
  reach: NonNullable<HealthSpec["kubeconfig"]>,
  cluster: Cluster,
) => Promise<KubeConfig | undefined>;

/** Asks a cluster's sync agent where `spec.health` says how, and otherwise takes the site's own report. */
export function healthSource(kubeConfigFor: KubeConfigFor): HealthSource {
  const limit = pLimit(CONCURRENCY);
  return (cluster) => {
    const { health } = cluster.spec;
    if (!health?.kubeconfig || health.agent === "margo") return reportedHealth(cluster);
    const [reach, agent] = [health.kubeconfig, AGENT_KINDS[health.agent]];
    return limit(async () => {
      const config = await kubeConfigFor(reach, cluster);
      if (!config) return reportedHealth(cluster);
      const { name = agent.name, namespace = agent.namespace } = health;
      const api = new Api(config);
      const get = async (apiVersion: string, plural: string): Promise<unknown> => {
        const found = await api.find(resourcePath(apiVersion, plural, namespace, name), {
          signal: AbortSignal.timeout(TIMEOUT_MS),
        });
        if (!found) throw fault(`the cluster has no ${plural} ${namespace}/${name}; see spec.health`);
        return found;
      };
      return agent.observe(get, cluster.spec.repository?.url ?? "").finally(() => api.close());
    });
  };
}

const named = <T extends z.ZodRawShape>(shape: T) => z.array(z.object({ name: z.string(), ...shape })).min(1);
const inline = z.string().optional();

/** Only what is written in the file itself. Every other field runs a command, reads a local file, or may come to. */
const selfContainedSchema = z.object({
  "current-context": inline,
  contexts: named({ context: z.object({ cluster: z.string(), user: z.string() }) }),
  clusters: named({
    cluster: z.strictObject({
      server: z.string(),
      "certificate-authority-data": inline,
      "tls-server-name": inline,
      "insecure-skip-tls-verify": z.boolean().optional(),
      extensions: z.unknown().optional(),
    }),
  }),
  users: named({
    user: z.strictObject({
      token: inline,
      username: inline,
      password: inline,
      "client-certificate-data": inline,
      "client-key-data": inline,
    }),
  }),
});

/** A kubeconfig that someone else wrote. Its text is never quoted. */
export async function untrustedKubeConfig(text: string): Promise<KubeConfig> {
  const node = parseNode(text, "the kubeconfig");
  const { data, error } = selfContainedSchema.safeParse(node && toValue(node));
  if (!data) {
    const refused = error.issues.flatMap((issue) => (issue.code === "unrecognized_keys" ? issue.keys : []));
    throw fault(
      refused.length > 0
        ? `a kubeconfig from a Secret may not run commands or name local files, but has ${refused.join(", ")}`
        : "the Secret does not hold a kubeconfig with a cluster, a user and a context",
    );
  }
  const config = await newKubeConfig();
  config.loadFromString(
    JSON.stringify({ ...data, "current-context": data["current-context"] || data.contexts[0]?.name }),
  );
  return config;
}
