import * as z from "zod";
import { siteReportSchema } from "../../topology/schema/cluster.ts";

const amount = (description: string) => z.int().describe(description);
const words = (description: string) => z.string().describe(description);

const conditionSchema = z.object({
  type: words("Ready, Reconciling or Stalled."),
  status: z.enum(["True", "False"]).describe("Whether it holds."),
  reason: words("Why, as one stable word."),
  message: words("Why, for a person."),
  observedGeneration: amount("The generation that it is about."),
  lastTransitionTime: words("When its status last changed."),
});

const common = {
  observedGeneration: amount("The generation that this status is about.").optional(),
  conditions: z
    .array(conditionSchema)
    .describe("Ready is always there; Reconciling and Stalled only while they hold.")
    .optional(),
};

export const topologyStatusSchema = z
  .object({
    ...common,
    counts: z
      .object({
        clusters: amount("Clusters that get a workload."),
        variants: amount("Workloads on clusters, in all."),
        published: amount("Variants whose repository holds what is wanted."),
        waiting: amount("Variants that wait for a wave, a grace period or their repository."),
        frozen: amount("Variants with a change for a frozen cluster."),
        held: amount("Variants that need a person's decision."),
        failed: amount("Variants that cannot be rendered or published."),
        edited: amount("Variants with hand edits."),
        problems: amount("Distinct problems, of which only the first are listed."),
      })
      .describe("Exact counts.")
      .optional(),
    problems: z
      .array(
        z.object({
          severity: words("error, held, waiting or warning."),
          message: words("The place, the cause and what to do."),
          workload: words("The workload that has it.").optional(),
          count: amount("How many clusters have it."),
          clusters: z.array(z.string()).describe("The first of them."),
        }),
      )
      .describe("The first problems, each with the clusters that have it.")
      .optional(),
    heldRemovals: z
      .object({
        digest: words("The value for the annotation topovar.dev/approve-removals."),
        count: amount("How many variants would lose something."),
        removals: z.array(z.string()).describe("The first of them."),
      })
      .describe("Removals that need approval.")
      .optional(),
    outputClusters: z
      .array(z.string())
      .describe(
        "With deletionPolicy: Delete, the clusters that may hold its output, each with a digest of its URL and branch.",
      )
      .optional(),
    waves: z
      .array(
        z.object({
          workload: words("The workload that is rolled out."),
          name: words("The wave."),
          state: words("passed, skipped, open, soaking, halted, needs-approval or closed."),
          approval: words("The value for the annotation topovar.dev/approve-wave.").optional(),
          resume: words("The value for the annotation topovar.dev/resume.").optional(),
          soakedAt: words("When its soak ends.").optional(),
          waiting: amount("Clusters without the wanted render."),
          published: amount("Clusters with it."),
          healthy: amount("Of those, the healthy ones."),
          failed: amount("Of those, the ones on which it failed."),
          unknown: amount("Of those, the ones that have not said."),
          frozen: amount("Frozen clusters."),
        }),
      )
      .describe("Each workload's waves.")
      .optional(),
  })
  .describe("What the controller has done with the Topology.");

export const clusterStatusSchema = z
  .object({
    ...common,
    workloads: z
      .array(
        z.object({
          name: words("The workload."),
          topology: words("Its Topology, as namespace/name."),
          state: z
            .enum(["Published", "Waiting", "Frozen", "Held", "Failed"])
            .describe("Whether the repository holds what is wanted."),
          commit: words("The repository's commit when it was last read.").optional(),
        }),
      )
      .describe("The cluster's workloads.")
      .optional(),
    report: siteReportSchema.describe("Written by a site that cannot be reached, for rollouts.").optional(),
  })
  .describe("What is published for the cluster.");

export type Condition = z.infer<typeof conditionSchema>;
export type TopologyStatus = z.infer<typeof topologyStatusSchema>;
export type ClusterStatus = Omit<z.infer<typeof clusterStatusSchema>, "report">;
export const plainStatusSchema = z.object(common).describe("Whether the controller can read it.");
