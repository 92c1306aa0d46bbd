import * as z from "zod";
import { deviceSchema } from "../../functions/margo/device.ts";
import { anyFields, flag, maybe, number, text } from "../../functions/validation/decode.ts";
import {
  gitDirectory,
  gitRef,
  gitUrl,
  objectName,
  resourceSchema,
  secretRefSchema,
  shortName,
  someText,
  timestamp,
} from "./common.ts";

export const AGENTS = ["flux", "config-sync", "argocd"] as const;
export type Agent = (typeof AGENTS)[number];

const repositorySchema = z.strictObject({
  url: gitUrl.describe("Any URL that git takes, or a path from the folder of this file."),
  branch: maybe(
    gitRef.refine((name) => name !== "topovar/state", "Topovar keeps its own state on this branch; choose another"),
  ).describe("The branch; main by default."),
  directory: maybe(gitDirectory).describe(
    "The cluster's folder; the root by default. Clusters may share a repository, but not a folder.",
  ),
  secretRef: maybe(secretRefSchema).describe("The controller's credentials. The CLI uses git's own."),
});

const healthSchema = z
  .strictObject({
    agent: z
      .enum([...AGENTS, "margo"])
      .describe("The sync agent that runs on the cluster, or margo for a device's own reports."),
    name: maybe(objectName).describe(
      "The name of its Kustomization, RootSync or Application; by default the one that connect prints.",
    ),
    namespace: maybe(shortName).describe("That object's namespace; the agent's own by default."),
    kubeconfig: maybe(
      z
        .strictObject({
          context: maybe(someText).describe("For the CLI: a context in its kubeconfig."),
          secretRef: maybe(
            secretRefSchema.extend({
              key: maybe(someText).describe(
                "The key that holds the kubeconfig; value, value.yaml or kubeconfig by default.",
              ),
            }),
          ).describe("For the controller: a Secret that holds a kubeconfig."),
        })
        .refine(({ context, secretRef }) => context || secretRef, "give a context or a secretRef"),
    ).describe("How to reach the cluster. Every agent but margo needs it."),
  })
  .refine(({ agent, kubeconfig }) => agent === "margo" || kubeconfig, {
    path: ["kubeconfig"],
    message: "this is missing; say how to reach the cluster",
  })
  .refine(
    ({ agent, name, namespace, kubeconfig }) => agent !== "margo" || !(name ?? namespace ?? kubeconfig),
    "a Margo device reports by itself; give agent alone",
  );

const margoSchema = deviceSchema.extend({
  clientId: maybe(
    text(
      z
        .string()
        .max(200)
        .regex(/^[\w.-]+$/, "use letters, digits and ._-"),
    ),
  ).describe(
    "The id in the certificate with which it calls topovar serve; the cluster's name by default. A gateway's children share one.",
  ),
  minManifestVersion: maybe(
    number(
      z
        .int()
        .min(1)
        .max(2 ** 52),
    ),
  ).describe("The lowest manifestVersion that topovar serve may give it, for when its repository has been made anew."),
});

export type HealthSpec = z.infer<typeof healthSchema>;

export const siteReportSchema = z.object({
  commit: text().describe("The commit that the site runs."),
  healthy: flag.describe("Whether it is healthy on that commit."),
  time: maybe(timestamp).describe("Since when that has been so. A soak counts from here."),
});

const specSchema = z.strictObject({
  repository: maybe(repositorySchema).describe("Where the cluster's variants are published."),
  formerNames: maybe(z.array(objectName)).describe(
    "Its earlier names, oldest first. It keeps their output, and the Margo ids that come from the first.",
  ),
  facts: maybe(anyFields).describe("Anything that templates and expressions should know about the cluster."),
  margo: maybe(margoSchema).describe("The cluster as a Margo device."),
  health: maybe(healthSchema).describe(
    "Where rollouts read the cluster's health. Without it, they read status.report.",
  ),
  freeze: maybe(
    z.strictObject({
      reason: someText.describe("Why, for whoever wonders."),
      until: maybe(timestamp).describe("When the freeze ends by itself; never by default."),
    }),
  ).describe("Keeps the cluster's repository as it is, without blocking its wave."),
});

export const clusterSchema = resourceSchema(
  "Cluster",
  maybe(specSchema).describe("The cluster's repository, facts and abilities."),
)
  .extend({ status: maybe(z.object({ report: maybe(siteReportSchema) })) })
  .describe("A Kubernetes cluster or a standalone device, and the git repository that it pulls from.");

export type ClusterSpec = z.infer<typeof specSchema>;
export type SiteReport = z.infer<typeof siteReportSchema>;
